package consumer

import (
	"iter"
	"maps"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// reconcile moves a member as far towards its target as is safe, and reports whether its assigned partitions changed.
func (g *Group) reconcile(s *coordinator.Step, m *member, owned claim, resubscribed bool) bool {
	old := m.current
	stillRevoking := owned.mayOwn(old.revoking)
	if !resubscribed && (stillRevoking || old.isAt(g.target.number)) {
		return false
	}
	next := current{epoch: old.epoch, previous: old.epoch, assigned: holding{}, revoking: old.assigned.with(nil)}
	var missing []partition
	for p := range g.wanted(s, m) {
		if since, held := old.assigned[p]; held {
			next.assigned[p] = since
			delete(next.revoking, p)
		} else {
			missing = append(missing, p)
		}
	}
	if stillRevoking {
		maps.Copy(next.revoking, old.revoking)
	}
	if !owned.mayOwn(next.revoking) {
		next.epoch, next.revoking = g.target.number, nil
		for _, p := range missing {
			if g.othersHold(m, p) {
				next.waiting = true
			} else {
				next.assigned[p] = next.epoch
			}
		}
	}
	changed := !maps.Equal(old.assigned, next.assigned)
	if changed || next.epoch != old.epoch || next.waiting != old.waiting || !maps.Equal(old.revoking, next.revoking) {
		g.write(s, currentKind, m.id, next.encode())
		if m.Excuse(); len(next.revoking) > 0 {
			g.demand(s, m)
		}
	}
	return changed
}

// wanted yields a member's target, but for topics that have been deleted or dropped since that was computed.
func (g *Group) wanted(s *coordinator.Step, m *member) iter.Seq[partition] {
	return func(yield func(partition) bool) {
		for id, indexes := range m.target {
			if topic := s.Image.TopicByID(id); topic == nil || !g.covers(m.profile.subscription, topic.Name) {
				continue
			}
			for _, index := range indexes {
				if !yield(partition{id, index}) {
					return
				}
			}
		}
	}
}

func (g *Group) othersHold(m *member, p partition) bool {
	if m.current.assigned.has(p) || m.current.revoking.has(p) {
		return g.holders[p] > 1
	}
	return g.holders[p] > 0
}

// awaitsOthers reports whether some of a member's target has yet to be released.
func (g *Group) awaitsOthers(s *coordinator.Step, m *member) bool {
	for p := range g.wanted(s, m) {
		if !m.current.assigned.has(p) && g.othersHold(m, p) {
			return true
		}
	}
	return false
}
