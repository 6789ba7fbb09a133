package share

import (
	"hash/fnv"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/metadata"
)

// firstEpoch is that of a group that has never had a member.
const firstEpoch = 1

// view is what follows from the subscriptions, the ledger and one version of the metadata.
type view struct {
	version uint64
	// ready has the partitions that members name and that have state, and hash sums them up.
	ready assign.Assignment
	hash  int64
}

// look also brings the ledger up to date: it gains the partitions that members name, and loses deleted topics.
func (g *Group) look(s *coordinator.Step) *view {
	if g.view != nil && g.view.version == s.Image.Version {
		return g.view
	}
	v, wanted := &view{version: s.Image.Version, ready: assign.Assignment{}}, assign.Assignment{}
	for name := range g.named {
		if topic := s.Image.Topic(name); topic != nil && !g.ledger.isDeleting(topic.ID) {
			if wanted[topic.ID] = partitionsOf(topic); len(g.ledger.initialized[topic.ID]) > 0 {
				v.ready[topic.ID] = g.ledger.initialized[topic.ID]
			}
		}
	}
	if len(v.ready) > 0 {
		hash := fnv.New64a()
		hash.Write(codec.AppendAssignment(nil, v.ready))
		v.hash = int64(hash.Sum64())
	}
	g.record(s, g.ledger.starting(wanted))
	g.view = v
	return v
}

// TopicsChanged has new partitions initialized before the next heartbeat asks for them, and deleted topics forgotten.
func (g *Group) TopicsChanged(s *coordinator.Step, topics []metadata.ID) {
	matters := func(id metadata.ID) bool {
		topic := s.Image.TopicByID(id)
		if topic == nil {
			return g.ledger.has(id)
		}
		return g.Subscribes(topic.Name) && len(topic.Partitions) > len(g.ledger.initialized[id])
	}
	if slices.ContainsFunc(topics, matters) {
		g.AdvanceAt(s.Now)
	}
}

// beginEpoch returns an epoch above the group's and above another.
func (g *Group) beginEpoch(s *coordinator.Step, above int32) int32 {
	number := max(g.epoch.number, g.target.number, firstEpoch, above) + 1
	g.write(s, epochKind, "", append(kbin.AppendInt64(kbin.AppendInt32(codec.NewValue(), number), g.look(s).hash), codec.NoTags))
	return number
}

// advance begins a new epoch if the members or their partitions have changed, and starts a job and computes the target if they are due.
func (g *Group) advance(s *coordinator.Step, membersChanged bool) {
	if g.AdvanceAt(time.Time{}); membersChanged || g.look(s).hash != g.epoch.extra {
		g.beginEpoch(s, 0)
	}
	retryAt := g.resumeWork(s)
	if g.isTargetDue() && !g.Postpone(s, time.UnixMilli(g.target.extra), g.settings(s).AssignmentInterval) {
		g.computeTarget(s)
	}
	g.AdvanceAt(coordinator.Earlier(g.NextAdvance(), retryAt))
}

func (g *Group) isTargetDue() bool { return !g.IsEmpty() && g.target.number < g.epoch.number }

func (g *Group) computeTarget(s *coordinator.Step) {
	ready, members := g.look(s).ready, g.Sorted()
	readers, current := map[metadata.ID][]int{}, make([]assign.Assignment, len(members))
	for i, m := range members {
		current[i] = m.target
		for _, name := range m.profile.topics {
			if topic := s.Image.Topic(name); topic != nil {
				readers[topic.ID] = append(readers[topic.ID], i)
			}
		}
	}
	for i, target := range assignSimply(ready, readers, current) {
		if m := members[i]; m.target == nil || !m.target.Equal(target) {
			g.write(s, targetKind, m.id, codec.AppendAssignment(codec.NewValue(), target))
		}
	}
	g.write(s, targetEpochKind, "", codec.Epoch(g.epoch.number, s.Now.UnixMilli()))
}
