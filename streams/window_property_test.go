package streams_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// collectIDs changes its aggregates in place, as users' functions may.
var collectIDs = streams.Aggregator[int64, []int64]{
	Add: func(ids []int64, id int64) []int64 { return mergeIDs(ids, []int64{id}) },
	Subtract: func(ids []int64, id int64) []int64 {
		if len(ids) == 1 {
			return nil
		}
		return slices.DeleteFunc(ids, func(other int64) bool { return other == id })
	},
	Merge: mergeIDs,
}

func mergeIDs(a, b []int64) []int64 {
	a = append(a, b...)
	slices.Sort(a)
	return a
}

func idTopic(name string) streams.Topic[[]byte, int64] {
	return streams.NewTopic(name, serde.Bytes(), serde.Int64())
}

func (r timedRecord) record() streams.Record[[]byte, int64] {
	return streams.Record[[]byte, int64]{Key: []byte(r.key), Value: r.id, Time: time.UnixMilli(r.ms), NullKey: r.key == "", NullValue: r.id == 0}
}

// disorderedRecords has keys of which one starts another, nulls, and times that often fall back.
func disorderedRecords(rng *rand.Rand) (records []timedRecord) {
	front, step, disorder := rng.Int64N(2)*100, 2+rng.Int64N(6), 1+rng.Int64N(30)
	for id := range 10 + rng.Int64N(50) {
		front += rng.Int64N(step)
		r := timedRecord{key: []string{"a", "a", "a", "ab", "ab", "b", "c", ""}[rng.IntN(8)], id: id + 1, ms: max(0, front-rng.Int64N(2)*rng.Int64N(disorder))}
		if rng.IntN(10) == 0 {
			r.id = 0
		}
		records = append(records, r)
	}
	return records
}

func startAggregation(t *testing.T, topology *streams.Topology, partitions int32, cache bool) *streamstest.Driver {
	opts := []streamstest.Option{streamstest.WithPartitions(partitions)}
	if cache {
		opts = append(opts, streamstest.WithCache())
	}
	return streamstest.New(t, topology, opts...)
}

func commitOrRestartSometimes(rng *rand.Rand, d *streamstest.Driver) {
	switch rng.IntN(16) {
	case 0:
		d.Restart()
	case 1, 2:
		d.Commit()
	}
}

// windowTrial is one topology and its input.
type windowTrial struct {
	windowModel
	retain           time.Duration
	partitions       int32
	rekeyed, cogroup bool
	records          []timedRecord
}

func newWindowTrial(rng *rand.Rand, kind string) windowTrial {
	m := windowModel{kind: kind, size: rng.Int64N(12), grace: rng.Int64N(2) * rng.Int64N(20)}
	if kind == "tumbling" || kind == "hopping" {
		m.size++
	}
	if m.advance = m.size; kind == "hopping" {
		m.advance = 1 + rng.Int64N(m.size)
	}
	return windowTrial{m, time.Duration(rng.IntN(2)) * 40 * time.Millisecond, 1 + 2*rng.Int32N(2), rng.IntN(2) == 0, rng.IntN(2) == 0, disorderedRecords(rng)}
}

func hasOddLength(ids []int64) bool { return len(ids)%2 == 1 }

// run returns the last update of each window, and the final results of those with an odd number of records.
func (w windowTrial) run(t *testing.T, rng *rand.Rand, cache bool) (updated, final map[windowID]windowContent) {
	topology := streams.NewTopology()
	streams.UseSerde(topology, serde.JSON[[]int64]())
	group := func(name string, rekeyed bool) streams.Grouped[streams.Windowed[[]byte], int64] {
		s := streams.NewStream(topology, idTopic(name))
		if rekeyed {
			s = streams.SelectKey(s, func(key []byte, _ int64) []byte { return key })
		}
		return streams.Window(streams.GroupByKey(s), w.windows().Retain(w.retain))
	}
	var table streams.Table[streams.Windowed[[]byte], []int64]
	inputs := []string{"left"}
	if w.cogroup {
		inputs = append(inputs, "right")
		table = streams.Cogroup("ids", streams.Combiner[[]int64]{Merge: mergeIDs},
			streams.Input(group("left", w.rekeyed), collectIDs.Add), streams.Input(group("right", false), collectIDs.Add))
	} else {
		table = streams.Aggregate(group("left", w.rekeyed), "ids", collectIDs)
	}
	updates := streams.NewTopic("updates", streams.SessionWindowSerde(serde.Bytes()), serde.JSON[[]int64]())
	finals := streams.NewTopic("finals", updates.Key, updates.Value)
	table.To(updates)
	streams.UntilClosed(table.Filter(func(_ streams.Windowed[[]byte], ids []int64) bool { return hasOddLength(ids) }), "final").To(finals)

	d := startAggregation(t, topology, w.partitions, cache)
	for i, r := range w.records {
		streamstest.Input(d, idTopic(inputs[i%len(inputs)])).SendRecord(r.record())
		commitOrRestartSometimes(rng, d)
	}
	d.Commit()
	read := func(topic streams.Topic[streams.Windowed[[]byte], []int64]) map[windowID]windowContent {
		rows := map[windowID]windowContent{}
		for _, r := range streamstest.Output(d, topic).Records() {
			id := windowID{string(r.Key.Key), r.Key.Start.UnixMilli(), r.Key.End.UnixMilli()}
			if _, again := rows[id]; topic.Name == finals.Name && (again || r.NullValue) {
				t.Fatalf("the final result of %v is a repeat or a deletion: %v", id, r.Value)
			}
			if rows[id] = (windowContent{r.Value, r.Time.UnixMilli()}); r.NullValue {
				delete(rows, id)
			}
		}
		return rows
	}
	return read(updates), read(finals)
}

// expect also takes out the records that are late for only some sliding windows, since those have no batch meaning.
func (w *windowTrial) expect() (updated, final map[windowID]windowContent) {
	clocks, byKey := map[int32]int64{}, map[string][]timedRecord{}
	w.records = slices.DeleteFunc(w.records, func(r timedRecord) bool {
		if r.key == "" || r.id == 0 && w.kind == "sliding" {
			return false
		}
		partition := task.PartitionOf([]byte(r.key), w.partitions)
		r.now = max(clocks[partition], r.ms)
		if w.kind == "sliding" && w.isOpen(r.ms+w.size, r.now) && !w.isOpen(r.ms, r.now) {
			return true
		}
		clocks[partition], byKey[r.key] = r.now, append(byKey[r.key], r)
		return false
	})
	updated, final = map[windowID]windowContent{}, map[windowID]windowContent{}
	for _, records := range byKey {
		maps.Copy(updated, w.compute(records))
	}
	for id, c := range updated {
		if hasOddLength(c.ids) && !w.isOpen(id.end, clocks[task.PartitionOf([]byte(id.key), w.partitions)]) {
			final[id] = c
		}
	}
	return updated, final
}

func TestWindowsMatchTheBatchModel(t *testing.T) {
	for _, kind := range []string{"tumbling", "hopping", "sliding", "session"} {
		t.Run(kind, func(t *testing.T) {
			for seed := range uint64(100) {
				rng := rand.New(rand.NewPCG(seed, 1))
				trial := newWindowTrial(rng, kind)
				wantUpdated, wantFinal := trial.expect()
				for _, cache := range []bool{false, true} {
					updated, final := trial.run(t, rng, cache)
					context := fmt.Sprintf("seed %d, cache %v, %+v", seed, cache, trial)
					requireSameRows(t, "the table, "+context, updated, wantUpdated)
					requireSameRows(t, "the final results, "+context, final, wantFinal)
				}
			}
		})
	}
}

func TestPartlyLateRecordsSlideAlikeWithAnyCacheAndRetention(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 2))
		trial := newWindowTrial(rng, "sliding")
		trial.retain = time.Hour
		wantUpdated, wantFinal := trial.run(t, rng, false)
		trial.retain = 0
		updated, final := trial.run(t, rng, seed%2 == 0)
		requireSameRows(t, fmt.Sprint("the table, seed ", seed), updated, wantUpdated)
		requireSameRows(t, fmt.Sprint("the final results, seed ", seed), final, wantFinal)
		for id, c := range updated {
			for _, member := range c.ids {
				if r := trial.records[member-1]; r.key != id.key || r.ms < id.start || r.ms > id.end {
					t.Fatalf("seed %d: %v holds %+v", seed, id, r)
				}
			}
		}
	}
}

func requireSameRows[K comparable, V any](t *testing.T, what string, got, want map[K]V) {
	t.Helper()
	for _, rows := range []map[K]V{got, want} {
		for key := range rows {
			g, has := got[key]
			if w, wanted := want[key]; has != wanted || !reflect.DeepEqual(g, w) {
				t.Fatalf("%s:\nrow %v is %v (there: %v), want %v (there: %v)", what, key, g, has, w, wanted)
			}
		}
	}
}
