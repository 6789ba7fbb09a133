package sim_test

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
)

// strikeAtDecision takes a coordinator away between a transaction's decision and the end of its markers.
func (w *pipeline) strikeAtDecision() {
	if w.rng.IntN(2) == 0 {
		w.slowReplication()
	}
	if w.rng.IntN(2) == 0 {
		defer w.markerPercent.Store(w.markerPercent.Swap(100))
	}
	var s *station
	select {
	case s = <-w.endings:
	case <-time.After(2 * time.Second):
		return
	}
	// Otherwise the decision itself is in doubt: it may be on its way, or on some replicas only.
	decided := w.rng.IntN(4) > 0 && s.awaitDecision()
	if !decided {
		w.sleepUpTo(10 * time.Millisecond)
	}
	var victims []*member
	for _, shard := range pick(w.rng, []sim.Partition{s.shard}, []sim.Partition{s.shard}, []sim.Partition{s.groupShard}, []sim.Partition{s.shard, s.groupShard}) {
		if m := w.replicasOf(w.indexOf(shard))[0]; !slices.Contains(victims, m) {
			victims = append(victims, m)
		}
		if decided {
			w.tally.add(struckAtDecision+shard.Topic, 1)
		}
	}
	epoch := w.leaderEpoch(s.shard) + w.leaderEpoch(s.groupShard)
	for _, m := range victims {
		if w.rng.IntN(3) == 0 {
			// It lives on, and its markers arrive when its successor's are long written.
			w.cut([]*member{m}, bothPlanes, pick(w.rng, bothWays, outward))
		} else {
			w.end(m, pick(w.rng, kill, kill, cutPower, stop))
		}
	}
	if w.rng.IntN(2) == 0 {
		victims[0].start()
	}
	await(w.session+time.Second, func() bool { return w.leaderEpoch(s.shard)+w.leaderEpoch(s.groupShard) > epoch })
	w.sleepUpTo(time.Second)
}

// awaitDecision reports whether the coordinator's log has come to end, for this station, in a committed decision.
func (s *station) awaitDecision() bool {
	const step, limit = time.Millisecond, 100 * time.Millisecond
	index := s.indexOf(s.shard)
	m := s.replicasOf(index)[0]
	n := m.serving()
	if n == nil || s.hosted(n, index) == nil {
		return false
	}
	r := s.hosted(n, index)
	for start, from := time.Now(), r.Status().HighWatermark; time.Since(start) < limit; time.Sleep(step) {
		records, next, err := m.readRecords(r, index, from, r.Status().HighWatermark)
		if from = next; err != nil {
			return false
		}
		for _, record := range slices.Backward(records) {
			var key kmsg.TxnMetadataKey
			var value kmsg.TxnMetadataValue
			if key.ReadFrom(record.Key) == nil && key.TransactionalID == s.id && value.ReadFrom(record.Value) == nil {
				if value.State == kmsg.TransactionStatePrepareCommit || value.State == kmsg.TransactionStatePrepareAbort {
					return true
				}
				break
			}
		}
	}
	return false
}
