package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// joinEntries counts the committed entries of the stores whose names start with "joined".
func joinEntries(t *testing.T, d *streamstest.Driver, top *streams.Topology) (entries int) {
	t.Helper()
	d.Commit()
	plan, err := (*task.Program)(top).Plan()
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range plan.Parts {
		for _, store := range part.Stores {
			table, err := task.FuncsOf(d).Table(store, 0)
			if err == nil && strings.HasPrefix(store.Name, "joined") {
				err = table.Scan(state.Range{}, func(_, _ []byte) bool {
					entries++
					return true
				})
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	return entries
}

func joinWindowed(s joinStream, name string, w streams.Windows) streams.Table[streams.Windowed[string], string] {
	return streams.Window(streams.GroupByKey(s), w).Reduce(name, func(a, b string) string { return a + "," + b })
}

func joinWindowsTo(table streams.Table[streams.Windowed[string], string]) {
	streams.SelectKey(table.Stream(), func(w streams.Windowed[string], _ string) string { return fmt.Sprint(w.Key, "/", w.Start.UnixMilli()) }).To(joinOut)
}

func TestJoinStoresShrinkAsTimePasses(t *testing.T) {
	const size = 10 * time.Millisecond
	for name, build := range map[string]func(kind string, l, r joinStream){
		"streams": func(kind string, l, r joinStream) { joinStreamsBy(kind, l, r, streams.Within(size)).To(joinOut) },
		"windowed tables": func(kind string, l, r joinStream) {
			lefts, rights := joinWindowed(l, "l", streams.Tumbling(size)), joinWindowed(r, "r", streams.Tumbling(size))
			joined := joinTablesBy(kind, "joined", lefts, rights).Filter(func(streams.Windowed[string], string) bool { return true })
			joinWindowsTo(joinTablesBy(kind, "joined-again", joined, rights))
		},
	} {
		for _, kind := range joinKinds {
			top := streams.NewTopology()
			build(kind, streams.NewStream(top, joinLeft), streams.NewStream(top, joinRight))
			d := streamstest.New(t, top, streamstest.WithCache())
			in := joinInputsOf(d)
			for i := range 900 {
				joinRecord{i % 2, fmt.Sprint(i * 2 / 3), "v", 5}.send(in)
			}
			full := joinEntries(t, d, top)
			for i := range 200 {
				if (joinRecord{i % 2, "k", "v", int64(100 + i/2*50)}).send(in); i == 5 {
					d.Restart()
				}
				d.Commit()
			}
			if left := joinEntries(t, d, top); full < 600 || left > 12 {
				t.Errorf("the %s join of %s went from %d entries to %d", kind, name, full, left)
			}
		}
	}
}

func TestJoinOfWindowedTablesMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top, kind := streams.NewTopology(), rapid.SampledFrom(joinKinds).Draw(t, "kind")
		// The grace covers the records' disorder, and so also how far one side lags the other.
		w := streams.Tumbling(10 * time.Millisecond).Grace(21 * time.Millisecond)
		lefts, rights := joinWindowed(streams.NewStream(top, joinLeft), "l", w), joinWindowed(streams.NewStream(top, joinRight), "r", w)
		joinWindowsTo(joinTablesBy(kind, "again", joinTablesBy(kind, "joined", lefts, rights), rights))
		d := drawJoinDriver(t, top, streamstest.WithPartitions(rapid.Int32Range(1, 2).Draw(t, "partitions")))
		in, rows := joinInputsOf(d), [2]map[string]string{{}, {}}
		for _, r := range slices.DeleteFunc(drawJoinRecords(t), func(r joinRecord) bool { return !r.valid() }) {
			r.send(in)
			disturbJoin(t, d)
			key := fmt.Sprint(r.Key, "/", r.Ms/10*10)
			rows[r.Side][key] = strings.TrimPrefix(rows[r.Side][key]+","+r.Value, ",")
		}
		wantJoinRows(t, d, joinRows(kind, joinRows(kind, rows[0], rows[1], joinSameKey), rows[1], joinSameKey))
	})
}

func TestJoinKeepsResultWhosePartnerHasExpired(t *testing.T) {
	top, w := streams.NewTopology(), streams.Tumbling(10*time.Millisecond)
	joinWindowsTo(joinTablesBy("inner", "joined", joinWindowed(streams.NewStream(top, joinLeft), "l", w), joinWindowed(streams.NewStream(top, joinRight), "r", w)))
	d := streamstest.New(t, top)
	for _, r := range []joinRecord{{0, "a", "1", 1}, {1, "a", "2", 2}, {1, "a", "3", 100}, {1, "b", "5", 100}, {0, "a", "4", 3}} {
		r.send(joinInputsOf(d))
	}
	wantJoinRows(t, d, map[string]string{"a/0": "1+2"})
}

// A key's windows are all in the partition of the key alone, where subscriptions must find them.
func TestJoinByForeignKeyFindsWindows(t *testing.T) {
	top := streams.NewTopology()
	rights := joinWindowed(streams.NewStream(top, joinRight), "r", streams.Tumbling(time.Second))
	streams.JoinForeignKey(streams.NewTable(top, joinLeft, "l"), rights, "joined", func(_, v string) streams.Windowed[string] {
		return streams.Windowed[string]{Key: v, Start: time.Unix(0, 0), End: time.Unix(1, 0)}
	}, joinInner).To(joinOut)
	d, want := streamstest.New(t, top, streamstest.WithPartitions(2), streamstest.WithTopicPartitions("right", 7)), map[string]string{}
	for _, key := range joinKeys {
		joinRecord{0, "k" + key, key, 1}.send(joinInputsOf(d))
		joinRecord{1, key, "x", 1}.send(joinInputsOf(d))
		want["k"+key] = key + "+x"
	}
	wantJoinRows(t, d, want)
}

func TestJoinByForeignKeyUpdatesAndForgetsManySubscribers(t *testing.T) {
	top, want := streams.NewTopology(), map[string]string{}
	joinForeignBy("inner", streams.NewTable(top, joinLeft, "l"), joinForeignTable(top)).To(joinOut)
	d := streamstest.New(t, top, streamstest.WithCache())
	in := joinInputsOf(d)
	for i := range 3000 {
		in[0].Send(fmt.Sprint(i), "a:0")
		want[fmt.Sprint(i)] = "a:0+x"
	}
	d.Restart()
	in[1].Send("a", "x")
	wantJoinRows(t, d, want)
	for key := range want {
		joinRecord{0, key, joinNull, 1}.send(in)
	}
	if left := joinEntries(t, d, top); left != 0 {
		t.Fatalf("%d entries outlive their rows", left)
	}
}

func TestJoinByForeignKeySizesTopicsAsItsTables(t *testing.T) {
	top := streams.NewTopology()
	rekey := func(topic streams.Topic[string, string]) joinTable {
		return streams.SelectKey(streams.NewStream(top, topic), joinSameKey).Table(topic.Name)
	}
	streams.JoinForeignKey(rekey(joinLeft), rekey(joinRight), "joined", joinForeign, joinInner)
	plan, err := (*task.Program)(top).Plan()
	if err != nil {
		t.Fatal(err)
	}
	layout, err := plan.Lay(func(topic string) int32 { return map[string]int32{"left": 3, "right": 8}[topic] })
	var got []string
	for topic, partitions := range layout.Partitions {
		got = append(got, fmt.Sprint(strings.TrimSuffix(topic.Name, "-repartition"), "=", partitions))
	}
	if slices.Sort(got); err != nil {
		t.Fatal(err)
	}
	wantJoinResults(t, got, "joined-response=3", "joined-subscription=8", "left=3", "left=3", "right=8", "right=8")
}

// The failure of one held result must cost neither the others nor the record that closed their windows.
func TestJoinSkipsOnlyTheFaultyUnmatchedRecord(t *testing.T) {
	top := streams.NewTopology()
	picky := serde.New(func(dst []byte, v string) ([]byte, error) {
		if v == "bad+-" {
			return nil, fmt.Errorf("%s is refused", v)
		}
		return append(dst, v...), nil
	}, serde.String().Decode)
	joined := joinStreamsBy("left", streams.NewStream(top, joinLeft), streams.NewStream(top, joinRight), streams.Within(time.Millisecond))
	joined.To(streams.NewTopic(joinOut.Name, joinOut.Key, picky))
	d := streamstest.New(t, top, streamstest.WithFaults())
	for _, r := range []joinRecord{{0, "a", "bad", 1}, {0, "b", "1", 1}, {0, "c", "2", 9}, {1, "c", "3", 9}} {
		r.send(joinInputsOf(d))
	}
	wantJoinResults(t, joinResults(streamstest.Output(d, joinOut)), "b=1+-@1", "c=2+3@9")
	if faults := d.Faults(); len(faults) != 1 {
		t.Fatalf("got the faults %v, want one", faults)
	}
}

func TestJoinOfFinalWindows(t *testing.T) {
	for _, opts := range [][]streamstest.Option{nil, {streamstest.WithCache()}} {
		top, w := streams.NewTopology(), streams.Tumbling(10*time.Millisecond).Retain(time.Second)
		final := func(topic streams.Topic[string, string]) streams.Table[streams.Windowed[string], string] {
			return streams.UntilClosed(joinWindowed(streams.NewStream(top, topic), topic.Name, w), topic.Name+"-final")
		}
		joinWindowsTo(joinTablesBy("inner", "joined", final(joinLeft), final(joinRight)))
		d := streamstest.New(t, top, opts...)
		for _, r := range []joinRecord{{0, "a", "1", 1}, {1, "a", "2", 2}, {0, "a", "3", 20}, {1, "a", "4", 3}, {1, "a", "5", 20}} {
			r.send(joinInputsOf(d))
		}
		wantJoinRows(t, d, map[string]string{"a/0": "1+2,4"})
	}
}
