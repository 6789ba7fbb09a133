package storage

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

func TestCrashesOfTheCleanerLoseNoValueAndUndoNoDeletion(t *testing.T) {
	forSeedsOfBothDisks(t, 30, func(n *node, rng *rand.Rand) {
		n.topic.Compact, n.topic.Delete = true, false
		n.maxOpenFiles = pick(rng, 1, 2, 8)
		n.topic.SegmentBytes = pick[int64](rng, 300, 1000, 3000)
		n.topic.IndexIntervalBytes = pick[int64](rng, 0, 4096)
		n.topic.MinDirtyRatio = pick(rng, 0, 0.5)
		n.topic.DeleteRetention = pick(rng, 0, 5*time.Second)
		n.broker.Cleaner.Backoff = time.Second
		n.broker.Cleaner.BufferBytes = pick[int64](rng, 200, 1<<20)
		n.broker.Cleaner.BytesPerSecond = pick[float64](rng, 0, 2000)
		w := &cleanedWorld{world: &world{node: n, rng: rng}, trims: rng.IntN(2) == 0}
		n.sim.SetHook(w.strike)
		for range 8 {
			w.arm(1 + rng.IntN(pick(rng, 20, 300)))
			err := n.tryStart()
			if err == nil {
				w.check()
			}
			for range 150 {
				if err == nil && !w.wasStruck() {
					err = w.step()
				}
			}
			w.excuse(err)
			pick(rng, n.kill, n.cutPower)()
		}
		w.arm(0)
		n.start()
		w.check()
		w.checkAllGoes()
		n.stop()
	})
}

// cleanedWorld drives a compacted log through random work and faults.
type cleanedWorld struct {
	*world
	// history is every record that the log may have been given, by offset.
	history           []entry
	committed, synced int64
	trims             bool
}

func (w *cleanedWorld) step() error {
	l, rng := w.log, w.rng
	switch choice := rng.IntN(40); {
	case choice < 26:
		texts := make([]string, 1+rng.IntN(4))
		for i := range texts {
			if texts[i] = fmt.Sprint("k", rng.IntN(pick(rng, 4, 40))); rng.IntN(4) > 0 {
				texts[i] += fmt.Sprint("=", serial.Add(1))
			}
			w.history = append(w.history, entry{int64(len(w.history)), texts[i]})
		}
		_, err := l.Append(keyed(record.BuildOptions{Codec: pick(rng, record.None, record.None, record.Snappy)}, texts...), time.Now())
		return err
	case choice < 31:
		w.committed = l.Offsets().End
		l.Commit(w.committed)
	case choice < 33:
		l.RaiseBound(rng.Int64N(2*w.committed + 1))
	case choice < 34:
		w.synced = min(w.synced, w.committed)
		if err := l.Truncate(w.committed); err != nil {
			return err
		}
		w.history = w.history[:w.committed]
		w.epoch++
		l.BeginEpoch(w.epoch)
	case choice < 35 && w.trims:
		start := l.Offsets().Start
		return l.MoveStart(start + rng.Int64N(max(w.committed-start, 0)/3+1))
	default:
		pass(time.Duration(rng.IntN(3000)) * time.Millisecond)
		w.synced = l.Offsets().Synced
	}
	return nil
}

// lastValues returns what a consumer knows that has read up to an offset.
func lastValues(entries []entry, end int64) map[string]entry {
	values := map[string]entry{}
	for _, e := range entries {
		if key, _, ok := strings.Cut(e.text, "="); e.offset < end && ok {
			values[key] = e
		} else if e.offset < end {
			delete(values, key)
		}
	}
	return values
}

func (w *cleanedWorld) check() {
	pass(0) // A trim that the start took up may yet meet the fault.
	t, end := w.t, w.log.Offsets().End
	if end < w.synced || len(w.journal.damage()) > 0 || len(w.journal.with("is damaged")) > 0 {
		t.Fatalf("the log ends at %d, was synced up to %d, and reports %q", end, w.synced, w.journal.with())
	}
	w.history, w.committed = w.history[:end], min(w.committed, end)
	if w.wasStruck() {
		return
	}
	got := consume(t, w.log)
	if i := slices.IndexFunc(got, func(e entry) bool { return w.history[e.offset] != e }); i >= 0 {
		t.Fatalf("%v was never written", got[i])
	}
	for _, end := range []int64{w.committed, end} {
		if got, want := lastValues(got, end), lastValues(w.history[w.log.Offsets().Start:], end); !maps.Equal(got, want) {
			t.Fatalf("up to offset %d the log gives %v, want %v", end, got, want)
		}
	}
}

// checkAllGoes lets the cleaner finish, after which nothing but the last values is left.
func (w *cleanedWorld) checkAllGoes() {
	w.committed = w.log.Offsets().End
	w.log.Commit(w.committed)
	w.log.CleanTo(w.committed)
	w.log.RaiseBound(w.committed)
	pass(time.Hour)
	w.check()
	equal(w.t, "records left", len(consume(w.t, w.log)), len(lastValues(w.history[w.log.Offsets().Start:], w.committed)))
}
