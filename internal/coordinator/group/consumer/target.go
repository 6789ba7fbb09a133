package consumer

import (
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// firstEpoch is that of a group that has never had a member.
const firstEpoch = 1

// advance begins a new epoch if the members have changed or their topics have, and computes the target if that is due.
func (g *Group) advance(s *coordinator.Step, membersChanged bool) {
	g.advanceFor(s, membersChanged, nil)
}

// advanceFor is advance in a heartbeat, whose sender's sight lets regular expressions be matched. sees is nil otherwise.
func (g *Group) advanceFor(s *coordinator.Step, membersChanged bool, sees Sight) {
	if g.isBehind(s) {
		// Members may have gained a topic that others already had, which leaves the hash as it was.
		written := s.Written()
		g.catchUp(s, sees)
		membersChanged = membersChanged || s.Written() > written
	}
	if membersChanged || g.watch.hash != g.epoch.hash {
		g.write(s, epochKind, "", codec.Epoch(max(g.epoch.number, g.target.number)+1, g.watch.hash))
	}
	if g.AdvanceAt(time.Time{}); g.IsEmpty() || g.target.number >= g.epoch.number {
		return
	}
	if !g.Postpone(s, g.target.at, g.settings(s).AssignmentInterval) {
		g.computeTarget(s)
	}
}

// assignor returns the one that most members ask for. A tie goes by the order in the settings.
func (g *Group) assignor(s *coordinator.Step) (winner string) {
	for _, name := range s.Settings.Broker().Groups.Consumer.Assignors {
		if winner == "" || g.votes[name] > g.votes[winner] {
			winner = name
		}
	}
	return winner
}

func (g *Group) computeTarget(s *coordinator.Step) {
	assignor, ok := assign.ByName(g.assignor(s))
	if !ok {
		s.Logger.Error("a group cannot be assigned, because its assignor does not exist", "group", g.id, "assignor", g.assignor(s))
		return
	}
	topics, position := g.watch.assignable()
	members, indexes := g.Sorted(), make(map[*subscription][]int, len(g.subscriptions))
	for _, sub := range g.subscriptions {
		indexes[sub] = g.positions(sub, position)
	}
	input := make([]assign.Member, len(members))
	for i, m := range members {
		input[i] = assign.Member{ID: m.id, Instance: codec.OrEmpty(m.profile.instance), Rack: m.profile.rack, Topics: indexes[m.profile.subscription], Current: m.target}
	}
	for i, target := range assignor(topics, input) {
		if m := members[i]; m.target == nil || !m.target.Equal(target) {
			g.write(s, targetKind, m.id, encodeTarget(target))
		}
	}
	g.write(s, targetEpochKind, "", codec.Epoch(g.epoch.number, s.Now.UnixMilli()))
}

// assignable returns the topics in order of name, and the position of each name.
func (w *watch) assignable() ([]assign.Topic, map[string]int) {
	topics, position := make([]assign.Topic, len(w.topics)), make(map[string]int, len(w.topics))
	for i, name := range slices.Sorted(maps.Keys(w.topics)) {
		seen := w.topics[name]
		topics[i], position[name] = assign.Topic{ID: seen.topic.ID, Name: name, Partitions: int32(len(seen.topic.Partitions))}, i
		if seen.racks != nil {
			topics[i].Racks = func(index int32) []string { return seen.racks[index] }
		}
	}
	return topics, position
}

func (g *Group) positions(sub *subscription, position map[string]int) (out []int) {
	names := sub.names
	if p := g.patterns[sub.regex]; p != nil {
		names = slices.Concat(names, p.topics)
	}
	for _, name := range names {
		if i, exists := position[name]; exists {
			out = append(out, i)
		}
	}
	slices.Sort(out)
	return slices.Compact(out)
}
