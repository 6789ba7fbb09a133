package classic

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

// readCommonPart decodes what every version of the consumer protocol begins with.
func readCommonPart(into interface{ ReadFrom([]byte) error }, encoded []byte) bool {
	const versionBytes = 2
	return len(encoded) >= versionBytes && into.ReadFrom(slices.Concat(make([]byte, versionBytes), encoded[versionBytes:])) == nil
}

func (g *Group) readSubscriptions() {
	if g.subscribed = nil; g.protocolType != ConsumerProtocolType {
		return
	}
	subscribed := map[string]bool{}
	for _, m := range g.members.list {
		var subscription kmsg.ConsumerMemberMetadata
		if !readCommonPart(&subscription, m.metadata(g.protocol)) {
			return
		}
		for _, topic := range subscription.Topics {
			subscribed[topic] = true
		}
	}
	g.subscribed = subscribed
}

// hasUnassigned reports whether a subscribed topic is known to have more partitions than the members hold.
func (g *Group) hasUnassigned(image *metadata.Image) bool {
	held := map[string]int{}
	for _, m := range g.members.list {
		var assignment kmsg.ConsumerMemberAssignment
		if len(m.Assignment) > 0 && !readCommonPart(&assignment, m.Assignment) {
			return false
		}
		for _, topic := range assignment.Topics {
			held[topic.Topic] += len(topic.Partitions)
		}
	}
	for name := range g.subscribed {
		if topic := image.Topic(name); topic != nil && held[name] < len(topic.Partitions) {
			return true
		}
	}
	return false
}
