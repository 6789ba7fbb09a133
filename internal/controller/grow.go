package controller

import (
	"cmp"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// GrowInternalTopics adds replicas to the internal topics that began in a small
// cluster, up to the goal in their settings, which it removes once it is met. It
// leaves a partition alone while that is being reassigned.
type GrowInternalTopics struct{}

// Decide implements Decision. It returns the number of partitions that gain replicas, by topic.
func (GrowInternalTopics) Decide(s State) ([]*metadata.Record, map[string]int) {
	e, grown := newEdits(s.Image), map[string]int{}
	for _, topic := range growing(s.Image) {
		goal := s.Settings.ReplicaGoal(topic.Configs)
		if !slices.ContainsFunc(topic.Partitions, func(p *metadata.Partition) bool { return p.Reassigning() || len(p.Replicas) < goal }) {
			e.records = append(e.records, withoutGoal(topic))
			continue
		}
		g := newGrower(s.Image, topic)
		for i, p := range topic.Partitions {
			if p.Reassigning() || p.Leader == metadata.NoLeader {
				continue
			}
			d := e.open(topic, int32(i))
			if d.Replicas, d.Adding = g.extend(p.Replicas, goal); len(d.Adding) > 0 {
				e.save(d)
				grown[topic.Name]++
			}
		}
	}
	return e.records, grown
}

// growing returns the internal topics that have a goal.
func growing(image *metadata.Image) (topics []*metadata.Topic) {
	for _, name := range metadata.InternalTopics() {
		if topic := image.Topic(name); topic != nil && hasGoal(topic) && image.Level >= metadata.LevelReplicated {
			topics = append(topics, topic)
		}
	}
	return topics
}

func hasGoal(topic *metadata.Topic) bool { return topic.Configs[config.ReplicaGoalKey] != "" }

func withoutGoal(topic *metadata.Topic) *metadata.Record {
	configs := maps.Clone(topic.Configs)
	delete(configs, config.ReplicaGoalKey)
	return metadata.TopicConfigsRecord(topic.ID, configs)
}

// grower spreads one topic's new replicas.
type grower struct {
	image  *metadata.Image
	active []*metadata.Broker
	// hosted and preferred count each broker's replicas, and those that come first.
	hosted, preferred map[int32]int
	// share is the number of partitions that each active broker should lead at least.
	share int
}

func newGrower(image *metadata.Image, topic *metadata.Topic) *grower {
	g := &grower{image: image, active: newPlacer(image).active, hosted: map[int32]int{}, preferred: map[int32]int{}}
	g.share = len(topic.Partitions) / max(len(g.active), 1)
	for _, p := range topic.Partitions {
		g.preferred[p.Replicas[0]]++
		for _, id := range p.Replicas {
			g.hosted[id]++
		}
	}
	return g
}

// extend returns a partition's replicas with as many more as the goal and the active brokers allow.
func (g *grower) extend(old []int32, goal int) (replicas, added []int32) {
	inRack := map[string]int{}
	for _, id := range old {
		if b := g.image.Broker(id); b != nil {
			inRack[b.Rack]++
		}
	}
	candidates := slices.DeleteFunc(slices.Clone(g.active), func(b *metadata.Broker) bool { return slices.Contains(old, b.ID) })
	for len(old)+len(added) < goal && len(candidates) > 0 {
		next := slices.MinFunc(candidates, func(a, b *metadata.Broker) int {
			return cmp.Or(cmp.Compare(inRack[a.Rack], inRack[b.Rack]), cmp.Compare(g.hosted[a.ID], g.hosted[b.ID]))
		})
		candidates = slices.DeleteFunc(candidates, func(b *metadata.Broker) bool { return b == next })
		added = append(added, next.ID)
		inRack[next.Rack]++
		g.hosted[next.ID]++
	}
	if len(added) == 0 {
		return old, nil
	}
	slices.Sort(added)
	first, heir := old[0], slices.MinFunc(added, func(a, b int32) int { return cmp.Compare(g.preferred[a], g.preferred[b]) })
	if g.preferred[first] <= max(g.share, g.preferred[heir]+1) {
		return slices.Concat(old, added), added
	}
	g.preferred[first]--
	g.preferred[heir]++
	return slices.Concat([]int32{heir}, old, without(added, heir)), added
}
