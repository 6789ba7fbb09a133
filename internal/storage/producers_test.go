package storage

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/record"
)

func TestSequenceRules(t *testing.T) {
	type send struct {
		id       int64
		epoch    int16
		sequence int32
		records  int
		offset   int64
		err      error
	}
	outOfOrder := kerr.OutOfOrderSequenceNumber
	for name, sends := range map[string][]send{
		"the last five may be retried": {
			{7, 0, 0, 1, 0, nil}, {7, 0, 1, 2, 1, nil}, {7, 0, 3, 1, 3, nil}, {7, 0, 4, 1, 4, nil}, {7, 0, 5, 1, 5, nil}, {7, 0, 6, 1, 6, nil},
			{7, 0, 1, 2, 1, nil}, {7, 0, 6, 1, 6, nil}, {7, 0, 0, 1, 0, outOfOrder}, {7, 0, 7, 1, 7, nil},
		},
		"an overlap is no retry":     {{7, 0, 0, 2, 0, nil}, {7, 0, 0, 1, 0, outOfOrder}, {7, 0, 1, 2, 0, outOfOrder}},
		"a gap is refused":           {{7, 0, 0, 1, 0, nil}, {7, 0, 2, 1, 0, outOfOrder}, {7, 0, 1, 1, 1, nil}},
		"a new log wants sequence 0": {{7, 0, 1, 1, 0, outOfOrder}, {7, 0, 0, 1, 0, nil}},
		"an unknown producer starts anywhere in an old log": {
			{7, 0, 0, 1, 0, nil}, {8, 3, 50, 1, 1, nil}, {8, 3, 52, 1, 0, outOfOrder},
		},
		"a new epoch starts at 0 and fences the old": {
			{7, 0, 0, 1, 0, nil}, {7, 1, 1, 1, 0, outOfOrder}, {7, 1, 0, 1, 1, nil}, {7, 0, 0, 1, 0, kerr.InvalidProducerEpoch},
		},
		"sequences wrap between batches": {{7, 0, 0, 1, 0, nil}, {8, 0, math.MaxInt32, 1, 1, nil}, {8, 0, 0, 1, 2, nil}},
		"sequences wrap inside a batch": {
			{7, 0, 0, 1, 0, nil}, {8, 0, math.MaxInt32, 3, 1, nil}, {8, 0, math.MaxInt32, 3, 1, nil}, {8, 0, 2, 1, 4, nil},
		},
	} {
		for state, between := range map[string]func(n *node){
			"live":     func(*node) {},
			"replayed": func(n *node) { n.kill(); n.start() },
			"restored": func(n *node) { n.checkpoint(); n.cutPower(); n.start() },
		} {
			scenario(t, name+" "+state, func(t testing.TB, n *node) {
				n.start()
				for _, s := range sends {
					end := n.log.Offsets().End
					b := build(&record.Producer{ID: s.id, Epoch: s.epoch, BaseSequence: s.sequence}, 0, make([]int64, s.records)...)
					done, err := n.log.Append(b, time.Now())
					wantError(t, err, s.err)
					equal(t, "offset", done.BaseOffset, s.offset)
					equal(t, "duplicate", done.Duplicate, err == nil && s.offset < end)
					between(n)
				}
			})
		}
	}
}

func TestProducersOutliveTheirBatches(t *testing.T) {
	for _, trimmed := range []bool{false, true} {
		for _, ending := range endings {
			simulate(t, 1, func(n *node) {
				n.topic.SegmentBytes = plainBytes
				n.start()
				if !trimmed {
					n.dir.upkeep.stop()
				}
				n.add(sequenced(7, 0), plain())
				must(n.t, n.log.MoveStart(2))
				for range 2 {
					synctest.Wait()
					ending.end(n)
					n.start()
					equal(n.t, "a retry is a duplicate", n.add(sequenced(7, 0)).Duplicate, true)
				}
				synctest.Wait()
				equal(n.t, "bytes left", n.log.SizeBytes(), 0)
			})
		}
	}
}

func TestProducersExpireByTheBrokersClock(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.add(build(&record.Producer{ID: 7}, 0, time.Now().AddDate(1, 0, 0).UnixMilli()))
		pass(time.Hour)
		n.add(build(&record.Producer{ID: 8, Epoch: 2}, 0, noTimestamp, noTimestamp))
		n.log.ExpireProducers(time.Now().Add(-time.Minute))
		states := n.log.Producers()
		equal(n.t, "producers", len(states), 1)
		equal(n.t, "state", states[0], ProducerState{ID: 8, Epoch: 2, LastSequence: 1, LastTimestamp: noTimestamp, CoordinatorEpoch: -1, OpenOffset: NoOffset})
		equal(n.t, "offset of the expired producer's next batch", n.add(sequenced(7, 9)).BaseOffset, 3)
	})
}

func TestARetryGetsTheOriginalAppendTime(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.LogAppendTime = true
		n.start()
		first := n.add(sequenced(7, 0))
		equal(n.t, "append time", first.AppendTime, time.Now().UnixMilli())
		pass(time.Hour)
		n.kill()
		n.start()
		equal(n.t, "append time of the retry", n.add(sequenced(7, 0)).AppendTime, first.AppendTime)
		n.wantIntact()
	})
}

func TestProducerStateIsBounded(t *testing.T) {
	var ps producers
	for id := range int64(maxProducers + 1) {
		ps.insert(id, &producer{seenMs: id})
	}
	if len(ps) > maxProducers || ps[0] != nil || ps[maxProducers/2] == nil || ps[maxProducers] == nil {
		t.Fatalf("%d producers are left, and they are not the most recent", len(ps))
	}
}
