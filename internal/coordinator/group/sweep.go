package group

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/offsets"
	"github.com/klamm-io/klamm/internal/metadata"
)

// groupsPerSweep bounds one step of a sweep that finds nothing to remove.
const groupsPerSweep = 1000

// sweep is the search for offsets that have expired or whose topic is gone, and for groups that have nothing left.
type sweep struct {
	next time.Time
	// rest holds the groups that the round under way has yet to look at.
	rest []string
	// expiring says whether that round looks for expiry too, which is next due at expireAt.
	expiring bool
	expireAt time.Time
	// again is set if a topic was deleted during the round.
	again bool
}

// TopicsChanged implements coordinator.Machine.
func (sh *Shard) TopicsChanged(s *coordinator.Step, topics []metadata.ID) {
	for _, g := range sh.groups {
		if w, ok := g.protocol().(topicWatcher); ok {
			w.TopicsChanged(s, topics)
			sh.timers.set(g, g.protocol().Deadline())
		}
	}
	if slices.ContainsFunc(topics, func(id metadata.ID) bool { return s.Image.TopicByID(id) == nil }) {
		sh.sweep.next, sh.sweep.again = s.Now, len(sh.sweep.rest) > 0
	}
}

func (sh *Shard) sweepSome(s *coordinator.Step) {
	w, interval := &sh.sweep, s.Settings.Broker().Groups.RetentionCheckInterval
	if len(w.rest) == 0 {
		// Members get a whole interval to find a new coordinator before anything expires.
		w.rest, w.again, w.expiring = sh.ids(), false, !w.expireAt.IsZero() && !w.expireAt.After(s.Now)
		if w.expiring || w.expireAt.IsZero() {
			w.expireAt = s.Now.Add(interval)
		}
	}
	for looked := 0; len(w.rest) > 0; looked++ {
		if g := sh.groups[w.rest[0]]; looked == groupsPerSweep || g != nil && !sh.sweepGroup(s, g) {
			return
		}
		w.rest = w.rest[1:]
	}
	if w.rest = nil; !w.again {
		w.next = w.expireAt
	}
}

// sweepGroup reports whether it has finished with the group.
func (sh *Shard) sweepGroup(s *coordinator.Step, g *group) bool {
	retention := s.Settings.Broker().Groups.Retention
	from, mayExpire := g.protocol().RetainsFrom()
	for _, name := range g.offsets.Topics() {
		topic, unread := s.Image.Topic(name), sh.sweep.expiring && mayExpire && !g.protocol().Subscribes(name)
		isDead := func(c offsets.Commit) bool { return !c.IsOf(topic) || unread && hasExpired(c, from, retention, s.Now) }
		if !g.offsets.HasPending(name) && !g.offsets.Any(name, isDead) {
			continue
		}
		for _, partition := range g.offsets.Partitions(name) {
			if s.ShouldYield() {
				return false
			}
			// A tombstone takes all of a partition's offsets, and some may be for a later topic of the name.
			if c, ok := g.offsets.Get(name, partition); (!ok || isDead(c)) && !g.offsets.IsPending(topic, partition) {
				s.Write(offsets.Tombstone(g.id, name, partition))
			}
		}
	}
	if sh.sweep.expiring && g.offsets.IsEmpty() && g.protocol().IsIdle() {
		return sh.erase(s, g)
	}
	return true
}

// hasExpired counts from the commit even in a group that emptied before it, or
// an offset reset long after the last member left would vanish within minutes.
func hasExpired(c offsets.Commit, from time.Time, retention time.Duration, now time.Time) bool {
	if c.ExpiresAt != 0 {
		return now.UnixMilli() >= c.ExpiresAt
	}
	return now.Sub(time.UnixMilli(c.CommittedAt)) >= retention && (from.IsZero() || now.Sub(from) >= retention)
}

// erase reports whether one step was enough.
func (sh *Shard) erase(s *coordinator.Step, g *group) bool {
	for _, topic := range g.offsets.Topics() {
		for _, partition := range g.offsets.Partitions(topic) {
			if s.IsFull() {
				return false
			}
			s.Write(offsets.Tombstone(g.id, topic, partition))
		}
	}
	g.protocol().Erase(s)
	sh.forget(g)
	return true
}
