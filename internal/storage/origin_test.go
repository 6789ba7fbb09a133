package storage

import (
	"fmt"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

// exported leaves the log with 6 offsets, and returns the state at 3: producer 1
// has written sequences 0 and 1, and producer 2 has a transaction open from offset 1.
func (n *node) exported() State {
	n.t.Helper()
	n.topic.SegmentBytes = 3 * plainBytes
	n.start()
	n.add(sequenced(1, 0))
	n.enlist(2)
	n.add(sequenced(1, 1))
	n.decide(2, true)
	n.fill(2)
	e, err := n.log.Export(n.t.Context(), ExportRequest{Limit: 6, Batch: func(record.Batch) {}, Bytes: func([]byte) {}})
	must(n.t, err)
	defer e.Span.Close()
	equal(n.t, "end of the export", e.Next, 3)
	n.sync()
	return e.State
}

func (n *node) wantRestored(start int64) {
	n.t.Helper()
	epoch, end := n.log.Last()
	equal(n.t, "last epoch and end", fmt.Sprint(epoch, end), fmt.Sprint(1, start))
	n.log.BeginEpoch(n.epoch)
	done, err := n.log.Append(sequenced(1, 1), time.Now())
	must(n.t, err)
	equal(n.t, "a retry from before the start", fmt.Sprint(done.Duplicate, done.BaseOffset), "true 2")
	open, _ := n.log.OpenTransactions()
	equal(n.t, "open transactions", open, 1)
}

func TestARestoredLogKeepsItsState(t *testing.T) {
	for _, ending := range endings {
		scenario(t, ending.name, func(t testing.TB, n *node) {
			state := n.exported()
			restart := func() {
				ending.end(n)
				n.start()
			}
			must(t, n.log.Restore(10, 1, state))
			n.wantRestored(10)
			restart()
			n.wantRestored(10)

			// These push the old batches out of the window, and the marker into a later segment.
			for sequence := range int32(6) {
				n.add(sequenced(1, 2+sequence))
			}
			n.wantStable(16, 10)
			n.decide(2, false)
			n.sync()
			n.log.SaveHighWatermark(17)
			pass(time.Second)
			ending.end(n)
			must(t, n.mount().RemoveAll(n.file(checkpointName)))
			n.start()
			n.wantAborted(10, 17, Aborted{2, 1, 16})
			n.wantStable(17, 17)

			n.log.SaveHighWatermark(17)
			must(t, n.log.Truncate(11))
			n.wantStable(11, 10)
			n.log.BeginEpoch(n.epoch)
			equal(t, "a retry after a cut is a duplicate", n.add(sequenced(1, 1)).Duplicate, true)
			n.decide(2, false)
			n.wantAborted(10, 12, Aborted{2, 1, 11})
			must(t, n.log.Truncate(10))
			n.wantRestored(10)
			restart()
			n.wantRestored(10)

			must(t, n.log.Reset(10))
			restart()
			equal(t, "producers after a reset", len(n.log.Producers()), 0)
		})
	}
}

func TestTheOriginGoesWithTheFirstSegment(t *testing.T) {
	simulate(t, 1, func(n *node) {
		state := n.exported()
		must(n.t, n.log.Restore(10, 1, state))
		n.log.BeginEpoch(n.epoch)
		n.decide(2, true)
		n.fill(5)
		must(n.t, n.log.MoveStart(14))
		pass(time.Second)
		equal(n.t, "origin files", len(n.names(n.file(""), originName)), 0)
		n.cutPower()
		n.start()
		equal(n.t, "a retry is a duplicate", n.add(sequenced(1, 1)).Duplicate, true)
	})
}

func TestACrashDuringARestore(t *testing.T) {
	for _, start := range []int64{0, 3, 10} {
		for step, finished := 1, false; !finished; step++ {
			for seed := range uint64(4) {
				simulate(t, seed, func(n *node) {
					state := n.exported()
					pass(time.Second)
					n.sim.CutPowerAfter(step)
					finished = n.log.Restore(start, 1, state) == nil
					n.cutPower()
					n.start()
					switch offsets := n.log.Offsets(); {
					case finished || offsets.Start == start && offsets.End == start:
						n.wantRestored(start)
					case offsets.Start != 0:
						n.t.Fatalf("after step %d the log is %+v", step, offsets)
					default:
						equal(n.t, "damage reported", len(n.journal.damage()), 0)
					}
				})
			}
		}
	}
}
