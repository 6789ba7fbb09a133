package run

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A round lasts about maxRound, since commits, fetches and rebalances wait for its end.
const maxRound, minTurn = 20 * time.Millisecond, time.Millisecond

// work gives a turn to all that have something to do, and reports whether any had.
func (s *session) work() (busy bool, err error) {
	if busy, err = s.followGlobals(); err != nil {
		return false, err
	}
	now := time.Now()
	var due []*unit
	for _, u := range s.units {
		if err := u.feed(now); err != nil {
			return false, err
		}
		if u.due(now) {
			due = append(due, u)
		}
	}
	s.fetcher.Pump(s.ctx)
	if len(due) == 0 {
		return busy, nil
	}
	// Those that a slow round left out go first.
	slices.SortStableFunc(due, func(a, b *unit) int { return cmp.Compare(a.lastRound, b.lastRound) })
	turn := max(maxRound*time.Duration(min(s.cfg.Workers, len(due)))/time.Duration(len(due)), minTurn)
	s.round++
	return true, inParallel(s.cfg.Workers, due, func(u *unit) error {
		if u != due[0] && time.Since(now) > 2*maxRound {
			return nil
		}
		u.lastRound = s.round
		return u.turn(turn)
	})
}

// inParallel returns the gravest error, once all that it has begun has ended.
func inParallel[T any](workers int, items []T, do func(T) error) error {
	var next atomic.Int64
	errs := make([]error, len(items))
	work := func() {
		for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
			if errs[i] = do(items[i]); errs[i] != nil {
				next.Store(int64(len(items)))
			}
		}
	}
	var others sync.WaitGroup
	for range min(workers, len(items)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && isFatal(err) }); i >= 0 {
		return errs[i]
	}
	return cmp.Or(errs...)
}
