package consumer

import (
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/metadata"
)

// watch is a group's view of the metadata. It is brought up to date when a member
// is next heard from, which is as soon as any could learn of a change.
type watch struct {
	// fresh is cleared when subscriptions change. version is that of the image.
	fresh   bool
	version uint64
	// racks holds the brokers that have one.
	racks map[int32]string
	// topics holds the subscribed topics that exist, by name, and hash sums up their shapes.
	topics map[string]shape
	hash   int64
	// matchedAt is when all regular expressions were last matched, or zero if that is due.
	matchedAt time.Time
}

// shape is what an assignor may know of a topic.
type shape struct {
	topic *metadata.Topic
	// racks is by partition, and nil if no broker has one.
	racks [][]string
	hash  int64
}

func (g *Group) isBehind(s *coordinator.Step) bool {
	return !g.watch.fresh || g.watch.version != s.Image.Version || g.mustMatchAgain(s)
}

func (g *Group) catchUp(s *coordinator.Step, sees Sight) {
	g.matchRegexes(s, sees)
	w, racks := &g.watch, map[int32]string{}
	for _, b := range s.Image.Brokers() {
		if b.Rack != "" {
			racks[b.ID] = b.Rack
		}
	}
	known := w.topics
	if !maps.Equal(racks, w.racks) {
		known = nil
	}
	w.fresh, w.version, w.racks, w.topics, w.hash = true, s.Image.Version, racks, make(map[string]shape, len(known)), 0
	see := func(name string) {
		topic := s.Image.Topic(name)
		if topic == nil || w.topics[name].topic != nil {
			return
		}
		// Images share the topics that have not changed.
		seen := known[name]
		if seen.topic != topic {
			seen = shapeOf(topic, racks)
		}
		w.topics[name] = seen
		w.hash += seen.hash
	}
	for name := range g.named {
		see(name)
	}
	for _, p := range g.patterns {
		for _, name := range p.topics {
			see(name)
		}
	}
}

func shapeOf(topic *metadata.Topic, racks map[int32]string) shape {
	out, text := shape{topic: topic}, kbin.AppendInt32(kbin.AppendUuid(nil, topic.ID), int32(len(topic.Partitions)))
	if len(racks) > 0 {
		out.racks = make([][]string, len(topic.Partitions))
	}
	for i := range out.racks {
		var of []string
		for _, broker := range topic.Partitions[i].Replicas {
			if rack := racks[broker]; rack != "" && !slices.Contains(of, rack) {
				of = append(of, rack)
			}
		}
		if slices.Sort(of); len(of) > 0 {
			out.racks[i], text = of, codec.AppendTexts(kbin.AppendInt32(text, int32(i)), of)
		}
	}
	hash := fnv.New64a()
	hash.Write(text)
	out.hash = int64(hash.Sum64())
	return out
}

// covers reports whether a subscription includes a topic.
func (g *Group) covers(sub *subscription, topic string) bool {
	_, named := slices.BinarySearch(sub.names, topic)
	return named || g.patterns[sub.regex].has(topic)
}
