package task

import "slices"

// Clock is what a schedule follows.
type Clock int

// The clocks.
const (
	OnStreamTime Clock = iota
	OnWallTime
)

// Schedule calls a function at intervals. Those that it has missed are skipped.
type Schedule struct {
	clock      Clock
	intervalMs int64
	dueMs      int64
	run        func(nowMs int64) error
	cancelled  bool
}

// Every starts a schedule. On stream time it is first due with the first record, and then
// at multiples of the interval. On wall time it is first due one interval from now.
func (t *Task) Every(clock Clock, intervalMs int64, run func(nowMs int64) error) *Schedule {
	s := &Schedule{clock: clock, intervalMs: max(intervalMs, 1), run: run}
	if clock == OnWallTime {
		s.dueMs = t.Now().UnixMilli() + s.intervalMs
	}
	t.schedules = append(t.schedules, s)
	return s
}

// Cancel ends the schedule.
func (s *Schedule) Cancel() { s.cancelled = true }

// Tick runs what is due by wall time.
func (t *Task) Tick() error { return t.punctuate(OnWallTime, t.Now().UnixMilli()) }

// NextTick returns when Tick next has something to do, in milliseconds, if ever.
func (t *Task) NextTick() (dueMs int64, scheduled bool) {
	for _, s := range t.schedules {
		if s.clock == OnWallTime && !s.cancelled && (!scheduled || s.dueMs < dueMs) {
			dueMs, scheduled = s.dueMs, true
		}
	}
	return dueMs, scheduled
}

func (t *Task) punctuate(clock Clock, nowMs int64) error {
	// One that is started meanwhile waits for the next turn.
	for _, s := range t.schedules {
		if s.clock != clock || s.cancelled || nowMs < s.dueMs {
			continue
		}
		s.dueMs += ((nowMs-s.dueMs)/s.intervalMs + 1) * s.intervalMs
		if err := t.Apart(nil, nil, func() error { return s.run(nowMs) }); err != nil {
			return err
		}
	}
	t.schedules = slices.DeleteFunc(t.schedules, func(s *Schedule) bool { return s.cancelled })
	return nil
}
