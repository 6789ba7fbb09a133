package consumer

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/metadata"
)

// The versions of a classic member's subscription that add a field. Later ones only add more at the end.
const ownedVersion, generationVersion, rackVersion = 1, 2, 3

var (
	errSubscription = errors.New("a member's subscription is malformed or names too many topics")
	errAssignment   = errors.New("a member's assignment is malformed")
	errUserData     = errors.New("a member's assignment holds data of a custom assignor, which would be lost")
)

// embedded is what a classic member puts in its protocol's metadata.
type embedded struct {
	subscription *subscription
	owned        claim
	rack         string
}

func readSubscription(image *metadata.Image, data []byte) (embedded, error) {
	r, out := reader{&codec.Reader{Reader: kbin.Reader{Src: data}}}, embedded{owned: claim{}}
	version, count := r.Int16(), r.ArrayLen()
	if version < 0 || count > maxTopics {
		return out, errSubscription
	}
	var names []string
	r.Repeat(count, func() { names = append(names, r.String()) })
	r.NullableBytes()
	if version >= ownedVersion {
		out.owned = r.namedPartitions(image)
	}
	if version >= generationVersion {
		r.Int32()
	}
	if version >= rackVersion {
		out.rack = codec.OrEmpty(r.NullableString())
	}
	if !r.Ok() {
		return out, errSubscription
	}
	out.subscription = newSubscription(names, "")
	return out, nil
}

func readAssignment(image *metadata.Image, data []byte) (claim, error) {
	if len(data) == 0 {
		return claim{}, nil
	}
	r := reader{&codec.Reader{Reader: kbin.Reader{Src: data}}}
	version, assigned, userData := r.Int16(), r.namedPartitions(image), r.NullableBytes()
	switch {
	case version < 0 || !r.Ok():
		return nil, errAssignment
	case len(userData) > 0:
		return nil, errUserData
	}
	return assigned, nil
}

// namedPartitions leaves out those that do not exist.
func (r *reader) namedPartitions(image *metadata.Image) claim {
	out := claim{}
	r.Repeat(r.ArrayLen(), func() {
		topic := image.Topic(r.String())
		var indexes []int32
		r.Repeat(r.ArrayLen(), func() {
			if index := r.Int32(); topic.Partition(index) != nil {
				indexes = append(indexes, index)
			}
		})
		if len(indexes) > 0 {
			out = append(out, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.ID, Partitions: indexes})
		}
	})
	return out
}

// embeddedAssignment returns a classic member's partitions, in the version of its subscription.
func embeddedAssignment(image *metadata.Image, m *member) []byte {
	subscription := kbin.Reader{Src: m.profile.classic.protocols[0].Metadata}
	out := kmsg.ConsumerMemberAssignment{Version: min(max(subscription.Int16(), 0), rackVersion)}
	for _, t := range show(image, m.current.assigned.byTopic()).TopicPartitions {
		out.Topics = append(out.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	return out.AppendTo(nil)
}
