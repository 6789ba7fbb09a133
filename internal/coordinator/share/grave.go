package share

import (
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
)

const (
	// graveStart marks a snapshot as a grave: all that a deletion leaves, which is its state epoch.
	// A group that is made again counts its epochs anew, and the grave makes it go on from there.
	graveStart = -2
	// graveLife is far longer than a call to a shard can be on its way.
	graveLife = time.Hour
)

func (e *entry) isGrave() bool { return e != nil && e.Start == graveStart }

// bury deletes state from before the request's epoch. Kafka's request has none, and deletes any.
func (sh *shard) bury(s *coordinator.Step, e *entry, req Request) Result {
	switch now := s.Now.UnixMilli(); {
	case req.StateEpoch <= 0:
		if e != nil {
			sh.remove(s, e)
		}
	case e == nil || e.StateEpoch < req.StateEpoch:
		sh.store(s, &Stored{
			Key: req.Key, Snapshot: true, LeaderEpoch: noEpoch, State: State{StateEpoch: req.StateEpoch, Start: graveStart}, CreatedAt: now, WrittenAt: now,
		})
	case e.StateEpoch > req.StateEpoch && !e.isGrave():
		return fencedState(e, req)
	}
	return Result{}
}

// clearGraves removes the old ones, and reports whether the step had room for all.
func (sh *shard) clearGraves(s *coordinator.Step) bool {
	old := s.Now.Add(-graveLife).UnixMilli()
	return sh.each(s, func(e *entry) bool { return e.isGrave() && e.CreatedAt <= old }, func(e *entry) { sh.remove(s, e) })
}

func (sh *shard) hasGraves() bool {
	for _, e := range sh.entries {
		if e.isGrave() {
			return true
		}
	}
	return false
}
