// Package roster keeps the time for the protocols in which the coordinator
// assigns: it removes members that have gone silent or fallen behind, and says
// when a target is due. None of that is stored, so a load begins every time-out anew.
package roster

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// MaxKeyBytes bounds the ids in one key of every member, since a step may rewrite or remove them all.
const MaxKeyBytes = 8 << 20

// ErrKeyBytes refuses a member that would take its group past MaxKeyBytes.
var ErrKeyBytes = kafkaerr.New(kerr.GroupMaxSizeReached, "the members' ids, each with the group's, may take at most %d bytes", MaxKeyBytes)

// Session holds the deadlines of the member that embeds it.
type Session struct {
	expires time.Time
	// actBy is set while the member has to follow a rebalance.
	actBy time.Time
}

func (n *Session) session() *Session { return n }

// Excuse ends the member's rebalance time-out.
func (n *Session) Excuse() { n.actBy = time.Time{} }

// Member is a pointer to a structure that embeds a Session.
type Member interface{ session() *Session }

// Protocol is what a roster needs of its group.
type Protocol[M Member] struct {
	Group string
	// Members is the group's own map, by id.
	Members map[string]M
	// Erase removes a member's records, and so the member.
	Erase func(*coordinator.Step, M)
	// Advance begins a new epoch if anything has changed, and computes the target if that is due.
	Advance func(s *coordinator.Step, membersChanged bool)
}

// Roster is the deadlines of one group.
type Roster[M Member] struct {
	of Protocol[M]
	// expireAt is no later than the first deadline of a member. advanceAt is when the target needs a look.
	expireAt, advanceAt time.Time
}

// New returns a roster without deadlines.
func New[M Member](of Protocol[M]) Roster[M] { return Roster[M]{of: of} }

// Size returns the number of members.
func (r *Roster[M]) Size() int { return len(r.of.Members) }

// IsEmpty reports whether the group has no members.
func (r *Roster[M]) IsEmpty() bool { return len(r.of.Members) == 0 }

func (r *Roster[M]) ids() []string { return slices.Sorted(maps.Keys(r.of.Members)) }

// Sorted returns the members in order of id.
func (r *Roster[M]) Sorted() []M {
	members := make([]M, 0, r.Size())
	for _, id := range r.ids() {
		members = append(members, r.of.Members[id])
	}
	return members
}

// Renew begins a member's session anew.
func (r *Roster[M]) Renew(s *coordinator.Step, m M, timeout time.Duration) {
	m.session().expires = r.wakeAt(s.Now.Add(timeout))
}

// Demand starts a member's rebalance time-out, unless that is running.
func (r *Roster[M]) Demand(s *coordinator.Step, m M, timeout time.Duration) {
	if n := m.session(); n.actBy.IsZero() {
		n.actBy = r.wakeAt(s.Now.Add(timeout))
	}
}

func (r *Roster[M]) wakeAt(deadline time.Time) time.Time {
	r.expireAt = coordinator.Earlier(r.expireAt, deadline)
	return deadline
}

// Remove takes a member out. The group must advance afterwards.
func (r *Roster[M]) Remove(s *coordinator.Step, id, reason string) {
	s.Logger.Info("a member is out of its group", "group", r.of.Group, "member", id, "reason", reason)
	r.of.Erase(s, r.of.Members[id])
}

// AdvanceAt has a Tick advance the group at a time, or at none if that is zero.
func (r *Roster[M]) AdvanceAt(due time.Time) { r.advanceAt = due }

// NextAdvance returns the time that AdvanceAt was last given.
func (r *Roster[M]) NextAdvance() time.Time { return r.advanceAt }

// Postpone reports whether a new target must wait for an interval since the last, and has a Tick see to it if so.
func (r *Roster[M]) Postpone(s *coordinator.Step, last time.Time, interval time.Duration) bool {
	// A target from the future is that of a coordinator whose clock was ahead.
	due := last.Add(interval)
	if !due.After(s.Now) || last.After(s.Now) {
		return false
	}
	r.advanceAt = due
	return true
}

// Resume ends a replay. restart gives a member new time-outs, or reports false if it lacks a record, and must go.
func (r *Roster[M]) Resume(s *coordinator.Step, lacksEpoch, targetIsDue bool, restart func(M) bool) {
	mended := lacksEpoch
	for _, m := range r.Sorted() {
		if !restart(m) {
			r.of.Erase(s, m)
			mended = true
		}
	}
	if mended {
		r.of.Advance(s, true)
	} else if targetIsDue && !r.IsEmpty() {
		r.advanceAt = s.Now
	}
}

// Deadline returns a time by which Tick is due, or the zero time.
func (r *Roster[M]) Deadline() time.Time { return coordinator.Earlier(r.expireAt, r.advanceAt) }

// Tick acts on the deadlines that have passed.
func (r *Roster[M]) Tick(s *coordinator.Step) {
	passed := func(deadline time.Time) bool { return !deadline.IsZero() && !deadline.After(s.Now) }
	before := r.Size()
	if passed(r.expireAt) {
		r.expireAt = time.Time{}
		for _, id := range r.ids() {
			switch n := r.of.Members[id].session(); {
			case passed(n.expires):
				r.Remove(s, id, "its session timed out")
			case passed(n.actBy):
				r.Remove(s, id, "it did not follow a rebalance in time")
			default:
				r.wakeAt(coordinator.Earlier(n.expires, n.actBy))
			}
		}
	}
	if r.Size() < before || passed(r.advanceAt) {
		r.of.Advance(s, r.Size() < before)
	}
}
