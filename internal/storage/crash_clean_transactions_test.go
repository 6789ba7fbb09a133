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

func newLedger(n *node, rng *rand.Rand) *ledger {
	n.topic.Compact, n.topic.Delete = true, false
	n.maxOpenFiles = pick(rng, 2, 8)
	n.topic.SegmentBytes = pick[int64](rng, 300, 1000, 3000)
	n.topic.MinDirtyRatio = pick(rng, 0, 0.5)
	n.topic.DeleteRetention = pick(rng, 0, 5*time.Second)
	n.broker.Cleaner.Backoff = time.Second
	n.broker.Cleaner.BufferBytes = pick[int64](rng, 200, 1<<20)
	n.broker.Cleaner.BytesPerSecond = pick[float64](rng, 0, 2000)
	return &ledger{world: &world{node: n, rng: rng}, raisesEpochs: rng.IntN(2) == 0}
}

// ledger writes random transactions, and knows what a read_committed consumer is to make of them.
type ledger struct {
	*world
	// history has what was written at each offset.
	history      []ledgerLine
	raisesEpochs bool
}

// ledgerLine is a record or a marker. A plain record's producer is 0.
type ledgerLine struct {
	text           string
	producer       int64
	epoch          int16
	marker, commit bool
}

const ledgerProducers = 3

func (w *ledger) epochOf(id int64) int16 {
	for _, line := range slices.Backward(w.history) {
		if line.producer == id {
			return line.epoch
		}
	}
	return 0
}

func (w *ledger) write(l *Log) error {
	id := w.rng.Int64N(ledgerProducers + 1)
	if id > 0 && w.rng.IntN(5) < 2 {
		return w.end(l, id)
	}
	texts, epoch := make([]string, 1+w.rng.IntN(3)), w.epochOf(id)
	for i := range texts {
		if texts[i] = fmt.Sprint("k", w.rng.IntN(pick(w.rng, 4, 20))); w.rng.IntN(4) > 0 {
			texts[i] += fmt.Sprint("=", serial.Add(1))
		}
		w.history = append(w.history, ledgerLine{text: texts[i], producer: id, epoch: epoch})
	}
	if id > 0 {
		return sendKeyed(l, id, epoch, texts...)
	}
	_, err := l.Append(keyed(record.BuildOptions{}, texts...), time.Now())
	return err
}

func (w *ledger) end(l *Log, id int64) error {
	m := record.Marker{ProducerID: id, Epoch: w.epochOf(id), Commit: w.rng.IntN(2) == 0}
	if w.raisesEpochs {
		m.Epoch++
	}
	w.history = append(w.history, ledgerLine{producer: id, epoch: m.Epoch, marker: true, commit: m.Commit})
	_, err := l.AppendMarker(m, w.raisesEpochs, time.Now())
	return err
}

// visible returns the committed records from start up to the last stable offset of a log that ends at end.
func (w *ledger) visible(start, end int64) (entries []entry, stable int64) {
	stable, next := end, map[int64]ledgerLine{0: {commit: true}}
	for offset, line := range slices.Backward(w.history[:end]) {
		switch outcome, ended := next[line.producer]; {
		case line.marker:
			next[line.producer] = line
		case !ended:
			stable = int64(offset)
		case outcome.commit && int64(offset) >= start:
			entries = append(entries, entry{int64(offset), line.text})
		}
	}
	slices.Reverse(entries)
	return entries, max(stable, start)
}

// verify holds a log that has the whole history against it.
func (w *ledger) verify(l *Log) (got []entry) {
	t, offsets := w.t, l.Offsets()
	want, stable := w.visible(offsets.Start, offsets.End)
	equal(t, "the last stable offset", l.LastStable(offsets.End), stable)
	got = consumeStable(t, l, stable, pick(w.rng, 0, 300, 5000), pick(w.rng, 0, 2, 100))
	if i := slices.IndexFunc(got, func(e entry) bool { return !slices.Contains(want, e) }); i >= 0 {
		t.Fatalf("%v was never committed: %s", got[i], layout(t, l))
	}
	if got, want := lastValues(got, stable), lastValues(want, stable); !maps.Equal(got, want) {
		t.Fatalf("the log gives %v, want %v: %s", got, want, layout(t, l))
	}
	return got
}

func (w *ledger) endAll(l *Log) {
	for id := range int64(ledgerProducers) {
		must(w.t, w.end(l, id+1))
	}
}

// verifyAllGoes lets the cleaner finish, which leaves the last values, at most a marker for each, and each producer's last.
func (w *ledger) verifyAllGoes(l *Log) {
	end := l.Offsets().End
	l.SaveHighWatermark(end)
	l.Commit(end)
	l.CleanTo(end)
	l.RaiseBound(end)
	pass(time.Hour)
	got, left := w.verify(l), layout(w.t, l)
	equal(w.t, "records left", len(got), len(lastValues(got, end)))
	if strings.Contains(left, "*") || strings.Count(left, ":") > len(got)+ledgerProducers || strings.Count(left, "[]") > ledgerProducers {
		w.t.Fatalf("too much is left: %s", left)
	}
}

func TestCleaningsAndCrashesChangeNothingThatWasCommitted(t *testing.T) {
	forSeedsOfBothDisks(t, 20, func(n *node, rng *rand.Rand) {
		w, trims := newLedger(n, rng), rng.IntN(3) == 0
		var committed int64
		step := func(l *Log) error {
			switch choice := rng.IntN(40); {
			case choice < 28:
				return w.write(l)
			case choice < 32:
				committed = l.Offsets().End
				l.SaveHighWatermark(committed)
				l.Commit(l.LastStable(committed))
			case choice < 34:
				l.RaiseBound(rng.Int64N(2*committed + 1))
			case choice < 35:
				if err := l.Truncate(committed); err != nil {
					return err
				}
				w.history = w.history[:committed]
				w.epoch++
				l.BeginEpoch(w.epoch)
			case choice < 36 && trims:
				start := l.Offsets().Start
				return l.MoveStart(start + rng.Int64N(max(committed-start, 0)/pick[int64](rng, 1, 3)+1))
			default:
				pass(time.Duration(rng.IntN(3000)) * time.Millisecond)
			}
			return nil
		}
		started := func() {
			pass(0)
			end := n.log.Offsets().End
			if w.history, committed = w.history[:end], min(committed, end); !w.wasStruck() {
				w.verify(n.log)
			}
		}
		n.sim.SetHook(w.strike)
		for range 8 {
			w.arm(1 + rng.IntN(pick(rng, 20, 400)))
			err := n.tryStart()
			if err == nil {
				started()
			}
			for i := 0; i < 150 && err == nil && !w.wasStruck(); i++ {
				err = step(n.log)
			}
			w.excuse(err)
			pick(rng, n.kill, n.cutPower)()
		}
		w.arm(0)
		n.start()
		started()
		w.endAll(n.log)
		w.verifyAllGoes(n.log)
		n.stop()
	})
}

// Three replicas clean as they please and copy from each other, under the rule for the bound that package replica keeps.
func TestAnyMixOfCleanedReplicasReadsTheSame(t *testing.T) {
	forSeedsOfBothDisks(t, 20, func(n *node, rng *rand.Rand) {
		w := newLedger(n, rng)
		n.ids = []PartitionID{partition("a", 1), partition("b", 1), partition("c", 1)}
		n.start()
		leader := n.logs[0]
		catchUp := func(l *Log, fetches int) {
			for ; fetches > 0 && l.Offsets().End < leader.Offsets().End; fetches-- {
				must(t, copySome(l, leader, pick(rng, 0, 200, 2000)))
			}
		}
		// The bound moves on all at once, so that each copy shares it with every leader.
		var bound int64
		for range 600 {
			switch l, choice := pick(rng, n.logs...), rng.IntN(60); {
			case choice < 26:
				must(t, w.write(leader))
			case choice < 36:
				catchUp(l, pick(rng, 1, 3, 1000))
			case choice < 46:
				l.SaveHighWatermark(l.Offsets().End)
				l.Commit(l.LastStable(l.Offsets().End))
			case choice < 49:
				bound = max(bound, min(n.logs[0].Compaction().Cleaned, n.logs[1].Compaction().Cleaned, n.logs[2].Compaction().Cleaned))
				for _, l := range n.logs {
					must(t, l.SetBound(bound))
				}
			case choice < 50 && l != leader && rng.IntN(2) == 0:
				must(t, l.Reset(0))
				must(t, l.SetBound(bound))
			case choice < 52 && l != leader:
				// A repair cuts anywhere, and the cleaner may look before the log's owner has heard.
				must(t, l.Truncate(rng.Int64N(l.Offsets().End+1)))
			case choice < 55 && l.Offsets().End == leader.Offsets().End:
				w.verify(l)
				leader = l
				n.epoch++
				l.BeginEpoch(n.epoch)
			default:
				pass(time.Duration(rng.IntN(4000)) * time.Millisecond)
			}
		}
		w.endAll(leader)
		for _, l := range n.logs {
			catchUp(l, len(w.history))
			w.verify(l)
		}
		for _, l := range n.logs {
			w.verifyAllGoes(l)
		}
	})
}
