package streams

import (
	"maps"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
)

// firstEpoch is that of the empty target at which members wait for the first real one.
const firstEpoch = 1

// advance begins a new epoch if the members or the basis have changed, and computes the target if that is due.
func (g *Group) advance(s *coordinator.Step, membersChanged bool) {
	settings, next := g.settings(s), basis{validated: notValidated}
	if next.standbys = settings.Standbys; g.topology != nil {
		l := g.look(s.Image)
		if next.hash = l.hash; l.obstacle == nil {
			next.validated = g.topology.epoch
		}
	}
	if membersChanged || next != g.basis {
		g.write(s, epochKind, "", encodeEpoch(max(g.epoch.number, g.target.number, firstEpoch)+1, next))
	}
	if g.AdvanceAt(time.Time{}); g.IsEmpty() {
		g.stopper, g.gatherUntil = "", time.Time{}
		return
	}
	if !g.target.stored {
		g.write(s, targetEpochKind, "", codec.Epoch(firstEpoch, 0))
	}
	switch {
	case g.target.number >= g.epoch.number:
	case g.gatherUntil.After(s.Now):
		g.AdvanceAt(g.gatherUntil)
	case !g.Postpone(s, g.target.at, settings.AssignmentInterval):
		g.computeTarget(s)
	}
}

// computeTarget assigns nothing while the topics are not in order, and nothing to a member with an older topology.
func (g *Group) computeTarget(s *coordinator.Step) {
	var jobs []job
	if g.layout.obstacle == nil {
		for _, p := range g.topology.parts {
			for partition := range g.topology.width(p.SubtopologyID, g.layout.sizes) {
				jobs = append(jobs, job{task{p.SubtopologyID, partition}, len(p.StateChangelogTopics) > 0})
			}
		}
	}
	able, targets := slices.DeleteFunc(g.Sorted(), g.isStale), map[*member]holding{}
	for i, share := range assignTasks(jobs, able, g.basis.standbys) {
		targets[able[i]] = share
	}
	for _, m := range g.Sorted() {
		if m.target == nil || !m.target.hasDutiesOf(targets[m]) {
			g.write(s, targetKind, m.id, encodeTarget(targets[m]))
		}
	}
	g.write(s, targetEpochKind, "", codec.Epoch(g.epoch.number, s.Now.UnixMilli()))
}

func (g *Group) isStale(m *member) bool { return m.profile.topologyEpoch < g.topology.epoch }

// reconcile moves a member towards its target, and reports whether its assigned tasks changed.
func (g *Group) reconcile(s *coordinator.Step, m *member, claim holding) bool {
	was := m.current
	if was.isAt(g.target.number) || mayHold(claim, was.revoking) {
		return false
	}
	next := current{epoch: was.epoch, previous: was.previous, assigned: holding{}, revoking: holding{}}
	for d, since := range was.assigned {
		if m.target.has(d) {
			next.assigned[d] = since
		} else {
			next.revoking[d] = since
		}
	}
	if m.Excuse(); mayHold(claim, next.revoking) {
		g.demand(s, m)
	} else {
		g.grant(m, &next)
	}
	changed := !maps.Equal(next.assigned, was.assigned)
	if changed || next.epoch != was.epoch || next.waiting != was.waiting || len(was.revoking) > 0 {
		g.write(s, currentKind, m.id, next.encode())
	}
	return changed
}

// grant takes a member that has nothing to revoke to the target's epoch, with those of its duties that are free.
func (g *Group) grant(m *member, next *current) {
	if next.revoking = nil; next.epoch != g.target.number {
		next.epoch, next.previous = g.target.number, next.epoch
	}
	for d := range m.target {
		blocks := func(other *member) bool {
			return other != m && (other.process() == m.process() || d.role == active && (other.current.assigned.has(d) || other.current.revoking.has(d)))
		}
		switch {
		case next.assigned.has(d):
		case slices.ContainsFunc(g.holders[d.task], blocks):
			next.waiting = true
		default:
			next.assigned[d] = next.epoch
		}
	}
}
