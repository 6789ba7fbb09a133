package share

import (
	"cmp"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/metadata"
)

// upkeep says when each chore is due. A shard whose log holds nothing but its snapshots has none.
type upkeep struct{ sweepAt, coldAt, pruneAt time.Time }

// plan follows whatever may have left records to prune.
func (u *upkeep) plan(s *coordinator.Step) {
	settings := &s.Settings.Broker().Shares
	if u.coldAt.IsZero() {
		u.coldAt = s.Now.Add(settings.ColdSnapshotInterval)
	}
	if u.pruneAt.IsZero() {
		u.pruneAt = s.Now.Add(settings.PruneInterval)
	}
}

// Loaded implements coordinator.Machine.
func (sh *shard) Loaded(s *coordinator.Step) {
	if sh.next > 0 {
		sh.sweepAt = s.Now
		sh.plan(s)
	}
}

// TopicsChanged implements coordinator.Machine.
func (sh *shard) TopicsChanged(s *coordinator.Step, topics []metadata.ID) {
	if slices.ContainsFunc(topics, func(id metadata.ID) bool { return s.Image.TopicByID(id) == nil }) {
		sh.sweepAt = s.Now
	}
}

// Deadline implements coordinator.Machine.
func (sh *shard) Deadline() time.Time {
	return coordinator.Earlier(sh.sweepAt, coordinator.Earlier(sh.coldAt, sh.pruneAt))
}

// Tick implements coordinator.Machine. A chore that one step cannot finish stays due.
func (sh *shard) Tick(s *coordinator.Step) {
	isDue := func(at time.Time) bool { return !at.IsZero() && !at.After(s.Now) }
	switch {
	case isDue(sh.sweepAt):
		if sh.each(s, func(e *entry) bool { return s.Image.TopicByID(e.Key.Topic) == nil }, func(e *entry) { sh.remove(s, e) }) {
			sh.sweepAt = time.Time{}
		}
	case isDue(sh.coldAt):
		sh.snapshotCold(s)
	case isDue(sh.pruneAt):
		sh.pruneAt = time.Time{}
		// The last record stays, to tell the next load where the log ends.
		s.Trim(min(sh.oldestNeeded(), sh.next-1))
	}
}

func (sh *shard) snapshotCold(s *coordinator.Step) {
	// Counting from when the round was due keeps it from meeting its own snapshots again.
	cold := sh.coldAt.Add(-s.Settings.Broker().Shares.ColdSnapshotInterval).UnixMilli()
	// A time in the future is from another node's clock, and must not hold the log's start back.
	isCold := func(e *entry) bool { return e.WrittenAt <= cold || e.WrittenAt > s.Now.UnixMilli() }
	if !sh.clearGraves(s) || sh.hasSlack() && !sh.each(s, isCold, func(e *entry) { sh.snapshot(s, e.Stored) }) {
		return
	}
	if sh.coldAt = (time.Time{}); sh.hasSlack() || sh.hasGraves() {
		sh.plan(s)
	}
}

// hasSlack reports whether fresh snapshots would let the log be any shorter.
func (sh *shard) hasSlack() bool { return sh.next-sh.oldestNeeded() > int64(len(sh.entries)) }

func (sh *shard) oldestNeeded() int64 {
	oldest := sh.next
	for _, e := range sh.entries {
		oldest = min(oldest, e.snapshotOffset)
	}
	return oldest
}

// each acts on the chosen entries, oldest snapshot first, and reports whether the step had room for all.
func (sh *shard) each(s *coordinator.Step, choose func(*entry) bool, act func(*entry)) bool {
	var chosen []*entry
	for _, e := range sh.entries {
		if choose(e) {
			chosen = append(chosen, e)
		}
	}
	slices.SortFunc(chosen, func(a, b *entry) int { return cmp.Compare(a.snapshotOffset, b.snapshotOffset) })
	for _, e := range chosen {
		if s.ShouldYield() {
			return false
		}
		act(e)
	}
	return true
}
