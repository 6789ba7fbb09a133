package streams

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

type (
	subtopology = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology
	copartition = kmsg.StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup
)

// The limits of a topology. The records of every member repeat the ids of its subtopologies.
const (
	maxSubtopologies = 1000
	maxIDBytes       = 64
	maxMentions      = 10_000
	maxTopologyBytes = 1 << 20
	maxTasks         = 100_000
)

// topology is never changed.
type topology struct {
	epoch int32
	// parts is in order of id.
	parts []subtopology
	// inputs has the topics that each subtopology reads, and readers the subtopology that reads each topic.
	inputs  map[string][]string
	readers map[string]string
	topics  []string
}

func newTopology(epoch int32, parts []subtopology) *topology {
	t := &topology{epoch: epoch, parts: slices.Clone(parts), inputs: map[string][]string{}, readers: map[string]string{}, topics: Topics(parts)}
	slices.SortStableFunc(t.parts, func(a, b subtopology) int { return cmp.Compare(a.SubtopologyID, b.SubtopologyID) })
	for _, p := range t.parts {
		// A topic that is named twice would have its partitions listed twice in the directory.
		names := appendNames(slices.Clone(p.SourceTopics), p.RepartitionSourceTopics)
		slices.Sort(names)
		t.inputs[p.SubtopologyID] = slices.Compact(names)
		for _, name := range t.inputs[p.SubtopologyID] {
			t.readers[name] = p.SubtopologyID
		}
	}
	return t
}

// Topics returns each topic of a topology once, in order.
func Topics(parts []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology) (names []string) {
	for _, p := range parts {
		names = append(append(names, p.SourceTopics...), p.RepartitionSinkTopics...)
		names = appendNames(appendNames(names, p.RepartitionSourceTopics), p.StateChangelogTopics)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func appendNames(names []string, topics []kmsg.TopicInfo) []string {
	for _, topic := range topics {
		names = append(names, topic.Topic)
	}
	return names
}

// fault says why no topics could make the topology run, if so.
func (t *topology) fault() string {
	mentions := 0
	for _, p := range t.parts {
		mentions += len(p.SourceTopics) + len(p.RepartitionSinkTopics) + len(p.RepartitionSourceTopics) + len(p.StateChangelogTopics)
	}
	switch {
	case t.epoch < 0:
		return "its epoch is negative"
	case len(t.parts) > maxSubtopologies || mentions > maxMentions || len(t.encode()) > maxTopologyBytes:
		return fmt.Sprintf("it may have at most %d subtopologies, name topics %d times, and take %d bytes", maxSubtopologies, maxMentions, maxTopologyBytes)
	case len(t.inputs) < len(t.parts):
		return "two subtopologies have the same id"
	}
	for _, name := range t.topics {
		if metadata.CheckTopicName(name) != nil || metadata.IsInternalTopic(name) {
			return fmt.Sprintf("%.300q is not a topic that an application may use", name)
		}
	}
	for i := range t.parts {
		if fault := t.faultOf(&t.parts[i]); fault != "" {
			return fmt.Sprintf("subtopology %.100q %s", t.parts[i].SubtopologyID, fault)
		}
	}
	sizes := t.spread(func(string) int32 { return 1 })
	for _, name := range t.topics {
		if _, isRead := t.readers[name]; isRead && sizes[name] == 0 {
			return fmt.Sprintf("the repartition topic %s has no number of partitions, and no source topic leads to it", name)
		}
	}
	return ""
}

func (t *topology) faultOf(p *subtopology) string {
	outside := func(indexes []int16, count int) bool {
		return slices.ContainsFunc(indexes, func(i int16) bool { return i < 0 || int(i) >= count })
	}
	inputs := t.inputs[p.SubtopologyID]
	switch {
	case len(p.SubtopologyID) > maxIDBytes:
		return fmt.Sprintf("has an id of more than %d bytes", maxIDBytes)
	case len(inputs) == 0:
		return "reads no topic"
	case slices.ContainsFunc(inputs, func(name string) bool { return t.readers[name] != p.SubtopologyID }):
		return "reads a topic that another reads too"
	case slices.ContainsFunc(p.StateChangelogTopics, func(c kmsg.TopicInfo) bool { return c.NumPartitions != 0 }):
		return "gives a changelog a number of partitions, which the broker decides"
	case slices.ContainsFunc(p.RepartitionSourceTopics, func(r kmsg.TopicInfo) bool { return r.NumPartitions < 0 }):
		return "gives a repartition topic a negative number of partitions"
	case slices.ContainsFunc(p.CopartitionGroups, func(c copartition) bool {
		return outside(c.SourceTopics, len(p.SourceTopics)) || outside(c.RepartitionSourceTopics, len(p.RepartitionSourceTopics)) || len(c.SourceTopicRegex) > 0
	}):
		return "has a co-partition group with a topic that it does not read"
	}
	return ""
}

// spread sizes the topics that are read. A repartition topic without a size of its own gets that of its widest writer.
func (t *topology) spread(sizeOfSource func(string) int32) map[string]int32 {
	sizes, flexible := map[string]int32{}, map[string]bool{}
	for _, p := range t.parts {
		for _, r := range p.RepartitionSourceTopics {
			sizes[r.Topic], flexible[r.Topic] = r.NumPartitions, r.NumPartitions == 0
		}
		for _, name := range p.SourceTopics {
			sizes[name], flexible[name] = sizeOfSource(name), false
		}
	}
	// Sizes only grow, and only to one that is there already, so this ends in a topology with cycles too.
	for grown := true; grown; {
		grown = false
		for _, p := range t.parts {
			width := t.width(p.SubtopologyID, sizes)
			for _, name := range p.RepartitionSinkTopics {
				if flexible[name] && sizes[name] < width {
					sizes[name], grown = width, true
				}
			}
		}
	}
	return sizes
}

// width returns the number of a subtopology's tasks.
func (t *topology) width(id string, sizes map[string]int32) (tasks int32) {
	for _, name := range t.inputs[id] {
		tasks = max(tasks, sizes[name])
	}
	return tasks
}
