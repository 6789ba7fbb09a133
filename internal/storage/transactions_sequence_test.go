package storage

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestSequencesOfTransactions(t *testing.T) {
	started(t, "a postponed batch does not overtake the first under v2", func(t testing.TB, n *node) {
		n.fill(1)
		second := transactional(1, 0, 1)
		n.log.Postpone(second, time.Now())
		wantError(t, n.offer(second, true), kerr.OutOfOrderSequenceNumber)
		must(t, n.offer(transactional(1, 0, 0), true))
		must(t, n.offer(second, true))
	})
	started(t, "a restart keeps the sequence of a producer that a cut left only a marker", func(t testing.TB, n *node) {
		must(t, n.offer(transactional(1, 0, 0), false))
		n.decide(1, true)
		for range 3 {
			n.add(build(nil, truncateLookBackBytes/2, time.Now().UnixMilli()))
			n.rollNow()
		}
		end := n.log.Offsets().End
		for sequence := range int32(5) {
			must(t, n.offer(transactional(1, 0, 1+sequence), false))
		}
		must(t, n.log.Truncate(end))
		n.stop()
		n.start()
		equal(t, "the last sequence", n.log.Producers()[0].LastSequence, 0)
		wantError(t, n.offer(transactional(1, 0, 2), false), kerr.OutOfOrderSequenceNumber)
		must(t, n.offer(transactional(1, 0, 1), false))
	})
}
