package streams_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// lastRows prints the table that a topic's updates lead to.
func lastRows[V any](d *streamstest.Driver, topic streams.Topic[[]byte, V], withTime bool) map[string]string {
	rows := map[string]string{}
	for _, r := range streamstest.Output(d, topic).Records() {
		if rows[string(r.Key)] = fmt.Sprint(r.Value); r.NullValue {
			delete(rows, string(r.Key))
		} else if withTime {
			rows[string(r.Key)] += fmt.Sprint("@", r.Time.UnixMilli())
		}
	}
	return rows
}

func TestAggregationsMatchTheBatchModel(t *testing.T) {
	lists := streams.NewTopic("lists", serde.Bytes(), serde.JSON[[]int64]())
	cogrouped := streams.NewTopic("cogrouped", lists.Key, lists.Value)
	for seed := range uint64(80) {
		rng := rand.New(rand.NewPCG(seed, 3))
		topology := streams.NewTopology()
		streams.UseSerde(topology, lists.Value)
		s := streams.NewStream(topology, idTopic("in"))
		same, moved := streams.GroupByKey(s), streams.GroupBy(s, func(key []byte, _ int64) []byte { return key })
		moved.Count("count").To(idTopic("counts"))
		same.Reduce("reduce", func(a, b int64) int64 { return 3*a + b }).To(idTopic("reduced"))
		// Each fifth id deletes the row, and the next starts from Init.
		streams.Aggregate(moved, "list", streams.Aggregator[int64, []int64]{
			Init: func() []int64 { return []int64{-1} },
			Add: func(ids []int64, id int64) []int64 {
				if id%5 == 0 {
					return nil
				}
				return append(ids, id)
			},
		}).To(lists)
		texts := streams.GroupByKey(streams.MapValues(s.Filter(func(_ []byte, id int64) bool { return id > 0 }), func(_ []byte, id int64) string { return strings.Repeat("x", int(id)) }))
		streams.Cogroup("cogroup", streams.Combiner[[]int64]{}, streams.Input(moved, collectIDs.Add),
			streams.Input(texts, func(ids []int64, text string) []int64 { return collectIDs.Add(ids, -int64(len(text))) })).To(cogrouped)

		d, byKey := startAggregation(t, topology, 1+rng.Int32N(3), seed%2 == 0), map[string][]timedRecord{}
		for _, r := range disorderedRecords(rng) {
			streamstest.Input(d, idTopic("in")).SendRecord(r.record())
			if commitOrRestartSometimes(rng, d); r.key != "" && r.id != 0 {
				byKey[r.key] = append(byKey[r.key], r)
			}
		}
		d.Commit()
		counts, reduced, listed, both := map[string]string{}, map[string]string{}, map[string]string{}, map[string]string{}
		for key, records := range byKey {
			var sum, latest, listTime int64
			var signed []int64
			list := []int64{-1}
			for _, r := range records {
				sum, latest, signed = 3*sum+r.id, max(latest, r.ms), append(signed, r.id, -r.id)
				if list, listTime = append(list, r.id), max(listTime, r.ms); r.id%5 == 0 {
					list, listTime = []int64{-1}, 0
				}
			}
			slices.Sort(signed)
			counts[key], reduced[key], both[key] = fmt.Sprint(len(records), "@", latest), fmt.Sprint(sum, "@", latest), fmt.Sprint(signed, "@", latest)
			if len(list) > 1 {
				listed[key] = fmt.Sprint(list, "@", listTime)
			}
		}
		requireSameRows(t, fmt.Sprint("Count, seed ", seed), lastRows(d, idTopic("counts"), true), counts)
		requireSameRows(t, fmt.Sprint("Reduce, seed ", seed), lastRows(d, idTopic("reduced"), true), reduced)
		requireSameRows(t, fmt.Sprint("Aggregate, seed ", seed), lastRows(d, lists, true), listed)
		requireSameRows(t, fmt.Sprint("Cogroup, seed ", seed), lastRows(d, cogrouped, true), both)
	}
}

func TestGroupedTablesMatchTheBatchModel(t *testing.T) {
	members := streams.NewTopic("members", serde.Bytes(), serde.JSON[[]int64]())
	groupOf := func(_ []byte, id int64) ([]byte, int64) { return [][]byte{[]byte("x"), []byte("y"), {}, nil}[id%4], id }
	for seed := range uint64(80) {
		rng := rand.New(rand.NewPCG(seed, 4))
		topology := streams.NewTopology()
		streams.UseSerde(topology, members.Value)
		grouped := streams.GroupTable(streams.NewTable(topology, idTopic("in"), "rows"), groupOf)
		grouped.Count("count").To(idTopic("counts"))
		streams.Aggregate(grouped, "members", collectIDs).To(members)

		d, rows := startAggregation(t, topology, 1+rng.Int32N(3), seed%2 == 0), map[string]int64{}
		for _, r := range disorderedRecords(rng) {
			streamstest.Input(d, idTopic("in")).SendRecord(r.record())
			commitOrRestartSometimes(rng, d)
			rows[r.key] = r.id
		}
		d.Commit()
		groups, wantMembers, wantCounts := map[string][]int64{}, map[string]string{}, map[string]string{}
		for key, id := range rows {
			if group, _ := groupOf(nil, id); key != "" && id != 0 && group != nil {
				groups[string(group)] = append(groups[string(group)], id)
			}
		}
		counts := lastRows(d, idTopic("counts"), false)
		for group := range counts {
			wantCounts[group] = "0"
		}
		for group, ids := range groups {
			wantMembers[group], wantCounts[group] = fmt.Sprint(slices.Sorted(slices.Values(ids))), fmt.Sprint(len(ids))
		}
		requireSameRows(t, fmt.Sprint("Count, seed ", seed), counts, wantCounts)
		requireSameRows(t, fmt.Sprint("Aggregate, seed ", seed), lastRows(d, members, false), wantMembers)
	}
}

func TestRowThatStaysInItsGroupIsOneUpdate(t *testing.T) {
	topology := streams.NewTopology()
	streams.GroupTable(streams.NewTable(topology, idTopic("in"), "rows"), func(_ []byte, id int64) ([]byte, int64) {
		return fmt.Append(nil, id/10), id
	}).Count("count").To(idTopic("counts"))
	d := streamstest.New(t, topology)
	for _, r := range []timedRecord{{key: "a", id: 11, ms: 5}, {key: "a", id: 12, ms: 3}, {key: "a", id: 21, ms: 4}, {key: "a", ms: 9}} {
		streamstest.Input(d, idTopic("in")).SendRecord(r.record())
	}
	var got []string
	for _, r := range streamstest.Output(d, idTopic("counts")).Records() {
		got = append(got, fmt.Sprintf("%s=%d@%d", r.Key, r.Value, r.Time.UnixMilli()))
	}
	if want := []string{"1=1@5", "1=1@5", "1=0@5", "2=1@4", "2=0@9"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestCountNeedsNoValueSerdeAndDropsNullsBeforeItsRepartition(t *testing.T) {
	type unwritten struct{}
	topology := streams.NewTopology()
	streams.GroupByKey(streams.Map(streams.NewStream(topology, idTopic("in")), func(key []byte, id int64) ([]byte, *unwritten) {
		return key, []*unwritten{nil, {}}[id]
	})).Count("count").To(idTopic("counts"))
	d := streamstest.New(t, topology)
	d.Hold()
	in := streamstest.Input(d, idTopic("in"))
	in.Send(nil, 1)
	in.Send([]byte("a"), 0)
	if drops := d.Drops(); len(d.Held()) != 0 || len(drops) != 2 || drops[0].Reason != "null_key" || drops[1].Reason != "null_value" {
		t.Fatalf("held %v and dropped %v", d.Held(), drops)
	}
	d.Release()
	in.Send([]byte("a"), 1)
	requireSameRows(t, "counts", lastRows(d, idTopic("counts"), false), map[string]string{"a": "1"})
}

func TestFaultsOfAggregations(t *testing.T) {
	type stream = streams.Stream[[]byte, int64]
	add := func(a, b int64) int64 { return a + b }
	windowed := func(s stream, w streams.Windows) streams.Grouped[streams.Windowed[[]byte], int64] {
		return streams.Window(streams.GroupByKey(s), w)
	}
	ofTable := func(s stream) streams.Grouped[[]byte, int64] {
		return streams.GroupTable(s.Table("rows"), func(key []byte, id int64) ([]byte, int64) { return key, id })
	}
	second, sum := streams.Tumbling(time.Second), streams.Aggregator[int64, int64]{Add: add}
	for want, build := range map[string]func(stream){
		"make its windows with": func(s stream) { windowed(s, streams.Windows{}).Count("n") },
		"must not be negative":  func(s stream) { windowed(s, second.Grace(-1)).Count("n") },
		"cannot advance by 0s":  func(s stream) { windowed(s, streams.Tumbling(0)).Count("n") },
		"cannot advance by 2s":  func(s stream) { windowed(s, streams.Hopping(time.Second, 2*time.Second)).Count("n") },
		"more than 10000":       func(s stream) { windowed(s, streams.Hopping(time.Hour, time.Millisecond)).Count("n") },
		"have windows already":  func(s stream) { streams.Window(windowed(s, second), second).Count("n") },
		"not a grouped table":   func(s stream) { streams.Window(ofTable(s), second).Count("n") },
		"needs a Merge":         func(s stream) { streams.Aggregate(windowed(s, streams.Session(time.Second)), "n", sum) },
		"needs a Subtract":      func(s stream) { streams.Aggregate(ofTable(s), "n", sum) },
		"needs an Add":          func(s stream) { streams.Aggregate(streams.GroupByKey(s), "n", streams.Aggregator[int64, int64]{}) },
		"use Aggregate":         func(s stream) { ofTable(s).Reduce("n", add) },
		"is a grouped table":    func(s stream) { streams.Cogroup("n", streams.Combiner[int64]{}, streams.Input(ofTable(s), add)) },
		"the same windows": func(s stream) {
			streams.Cogroup("n", streams.Combiner[int64]{}, streams.Input(windowed(s, second), add), streams.Input(windowed(s, second.Grace(time.Second)), add))
		},
		"cannot tell when windows close": func(s stream) { streams.UntilClosed(windowed(s, second).Count("n").Stream().Table("copy"), "final") },
		"uint8, which has no serde": func(s stream) {
			streams.Window(streams.GroupBy(s, func([]byte, int64) uint8 { return 0 }), second).Count("n")
		},
	} {
		topology := streams.NewTopology()
		build(streams.NewStream(topology, idTopic("in")))
		if err := topology.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a fault with %q", err, want)
		}
	}
}
