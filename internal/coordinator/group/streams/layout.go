package streams

import (
	"fmt"
	"hash/fnv"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

// The codes of the statuses in the answer to a heartbeat.
const (
	staleTopology int8 = iota
	missingSourceTopics
	incorrectlyPartitioned
	// MissingInternalTopics is the status of an answer that comes with topics to create.
	MissingInternalTopics
	shutdownApplication
	assignmentDelayed
)

type status = kmsg.StreamsGroupHeartbeatResponseStatus

func newStatus(code int8, format string, args ...any) *status {
	return &status{StatusCode: code, StatusDetail: fmt.Sprintf(format, args...)}
}

// layout is a topology held against the topics that exist.
type layout struct {
	// version is that of the last image that it was found to fit, and hash sums up its topics there.
	version uint64
	hash    int64
	// sizes has the partitions that each topic has or should have, as far as is known.
	sizes map[string]int32
	// obstacle is nil if tasks can be assigned.
	obstacle *status
	missing  []kmsg.TopicInfo
}

// look brings the layout up to date. The group must have a topology.
func (g *Group) look(image *metadata.Image) *layout {
	if g.layout != nil && g.layout.version == image.Version {
		return g.layout
	}
	sum := fnv.New64a()
	for _, name := range g.topology.topics {
		if topic := image.Topic(name); topic != nil {
			sum.Write(kbin.AppendInt32(kbin.AppendUuid(nil, topic.ID), int32(len(topic.Partitions))))
		}
	}
	if hash := int64(sum.Sum64()); g.layout == nil || g.layout.hash != hash {
		g.layout, g.directory = &layout{hash: hash}, nil
		g.layout.obstacle = g.layout.plan(g.topology, image)
	}
	g.layout.version = image.Version
	return g.layout
}

func (l *layout) plan(t *topology, image *metadata.Image) *status {
	var absent []string
	sizes := t.spread(func(name string) int32 {
		if topic := image.Topic(name); topic != nil {
			return int32(len(topic.Partitions))
		}
		absent = append(absent, name)
		return 0
	})
	if len(absent) > 0 {
		return newStatus(missingSourceTopics, "these source topics do not exist: %s", Some(absent))
	}
	l.sizes = sizes
	tasks := 0
	for i := range t.parts {
		for _, c := range t.parts[i].CopartitionGroups {
			if obstacle := l.align(&t.parts[i], c); obstacle != nil {
				return obstacle
			}
		}
		tasks += int(t.width(t.parts[i].SubtopologyID, sizes))
	}
	if tasks > maxTasks {
		return newStatus(incorrectlyPartitioned, "the topics make for %d tasks, and a group may have %d", tasks, maxTasks)
	}
	var internal []kmsg.TopicInfo
	for _, p := range t.parts {
		internal = append(internal, p.RepartitionSourceTopics...)
		for _, c := range p.StateChangelogTopics {
			// A table's source topic may serve as its changelog.
			if _, isRead := t.readers[c.Topic]; !isRead {
				internal, sizes[c.Topic] = append(internal, c), max(sizes[c.Topic], t.width(p.SubtopologyID, sizes))
			}
		}
	}
	return l.compare(internal, image)
}

// align gives topics that are joined one size: that of those which have their own, or else the largest.
func (l *layout) align(p *subtopology, c copartition) *status {
	var fixed, flexible []string
	// A stored topology may not have passed our checks.
	for _, i := range c.SourceTopics {
		if i >= 0 && int(i) < len(p.SourceTopics) {
			fixed = append(fixed, p.SourceTopics[i])
		}
	}
	var size int32
	for _, i := range c.RepartitionSourceTopics {
		if i < 0 || int(i) >= len(p.RepartitionSourceTopics) {
			continue
		}
		if r := p.RepartitionSourceTopics[i]; r.NumPartitions > 0 {
			fixed = append(fixed, r.Topic)
		} else {
			flexible, size = append(flexible, r.Topic), max(size, l.sizes[r.Topic])
		}
	}
	for _, name := range fixed {
		if size = l.sizes[fixed[0]]; l.sizes[name] != size {
			return newStatus(incorrectlyPartitioned, "%s has %d partitions and %s has %d, but the topology needs them to have the same", fixed[0], size, name, l.sizes[name])
		}
	}
	for _, name := range flexible {
		l.sizes[name] = size
	}
	return nil
}

// compare holds the internal topics against those that exist.
func (l *layout) compare(internal []kmsg.TopicInfo, image *metadata.Image) *status {
	var missing []kmsg.TopicInfo
	seen := map[string]bool{}
	for _, wanted := range l.sized(internal) {
		switch topic := image.Topic(wanted.Topic); {
		case topic == nil && !seen[wanted.Topic]:
			missing, seen[wanted.Topic] = append(missing, wanted), true
		case topic != nil && len(topic.Partitions) != int(wanted.NumPartitions):
			return newStatus(incorrectlyPartitioned, "the internal topic %s has %d partitions, but the topology needs %d", wanted.Topic, len(topic.Partitions), wanted.NumPartitions)
		}
	}
	if l.missing = missing; len(missing) > 0 {
		return newStatus(MissingInternalTopics, "these internal topics do not exist yet: %s", Some(appendNames(nil, missing)))
	}
	return nil
}

// sized returns topics with their numbers of partitions, where those are known.
func (l *layout) sized(topics []kmsg.TopicInfo) (out []kmsg.TopicInfo) {
	for _, topic := range topics {
		topic.NumPartitions = max(topic.NumPartitions, l.sizes[topic.Topic])
		out = append(out, topic)
	}
	return out
}

// Some joins the first few of some texts, for a status.
func Some(texts []string) string {
	const few = 5
	if len(texts) <= few {
		return strings.Join(texts, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(texts[:few], ", "), len(texts)-few)
}
