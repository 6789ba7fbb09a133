package streams_test

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// joinView is a table that is derived from another, and the same for one value.
type joinView struct {
	table func(joinTable) joinTable
	value func(string) (string, bool)
}

func drawJoinView(t *rapid.T) joinView {
	even := func(_, v string) bool { return v[len(v)-1]%2 == 0 }
	mark := func(_, v string) string { return "m" + v }
	views := []joinView{
		{func(tb joinTable) joinTable { return tb }, func(v string) (string, bool) { return v, true }},
		{func(tb joinTable) joinTable { return tb.Filter(even) }, func(v string) (string, bool) { return v, even("", v) }},
		{func(tb joinTable) joinTable { return streams.MapTable(tb, mark) }, func(v string) (string, bool) { return mark("", v), true }},
	}
	return views[rapid.IntRange(0, len(views)-1).Draw(t, "view")]
}

// rows returns the table that one side's records leave.
func (v joinView) rows(records []joinRecord, side int) map[string]string {
	rows := map[string]string{}
	for _, r := range records {
		if r.Side != side || r.Key == joinNull {
			continue
		}
		delete(rows, r.Key)
		if value, ok := v.value(r.Value); ok && r.Value != joinNull {
			rows[r.Key] = value
		}
	}
	return rows
}

// joinRows joins two whole tables. foreign gives a left row's right key.
func joinRows(kind string, lefts, rights map[string]string, foreign func(key, value string) string) map[string]string {
	rows := map[string]string{}
	if kind == "outer" {
		for key, r := range rights {
			rows[key] = joinNull + "+" + r
		}
	}
	for key, l := range lefts {
		if r, ok := rights[foreign(key, l)]; ok {
			rows[key] = l + "+" + r
		} else if kind != "inner" {
			rows[key] = l + "+" + joinNull
		}
	}
	return rows
}

func joinSameKey(key, _ string) string { return key }

func wantJoinRows(t streamstest.TB, d *streamstest.Driver, want map[string]string) {
	t.Helper()
	d.Commit()
	got := map[string]string{}
	for _, r := range streamstest.Output(d, joinOut).Records() {
		if _, had := got[r.Key]; r.NullValue && !had {
			t.Fatalf("%q is deleted, but had no row", r.Key)
		}
		if got[r.Key] = r.Value; r.NullValue {
			delete(got, r.Key)
		}
	}
	if !maps.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func joinTablesBy[K any](kind, name string, l, r streams.Table[K, string]) streams.Table[K, string] {
	switch kind {
	case "inner":
		return streams.JoinTables(l, r, name, joinInner)
	case "left":
		return streams.LeftJoinTables(l, r, name, joinOptional)
	}
	return streams.OuterJoinTables(l, r, name, joinOuter)
}

func TestJoinOfTablesMatchesModel(t *testing.T) {
	for _, kind := range joinKinds {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			top, lv, rv := streams.NewTopology(), drawJoinView(t), drawJoinView(t)
			tables := [2]joinTable{streams.NewTable(top, joinLeft, "l"), streams.NewTable(top, joinRight, "r")}
			// Both sides may come from one table, and the result may meet that table again.
			right, again := rapid.SampledFrom([]int{1, 1, 0}).Draw(t, "right"), rapid.Bool().Draw(t, "again")
			joined := joinTablesBy(kind, "joined", lv.table(tables[0]), rv.table(tables[right]))
			if again {
				joined = joinTablesBy(kind, "again", rv.table(tables[0]), joined)
			}
			joined.To(joinOut)
			d := drawJoinDriver(t, top, streamstest.WithPartitions(rapid.Int32Range(1, 3).Draw(t, "partitions")))
			in, records := joinInputsOf(d), drawJoinRecords(t)
			for i, r := range records {
				r.send(in)
				disturbJoin(t, d)
				if sent := records[:i+1]; i%7 == 6 || len(sent) == len(records) {
					want := joinRows(kind, lv.rows(sent, 0), rv.rows(sent, right), joinSameKey)
					if again {
						want = joinRows(kind, rv.rows(sent, 0), want, joinSameKey)
					}
					wantJoinRows(t, d, want)
				}
			}
		}))
	}
}

// joinForeign gives the key that a value names before its colon.
func joinForeign(_, value string) string {
	key, _, _ := strings.Cut(strings.TrimPrefix(value, "m"), ":")
	return key
}

// joinForeignBy has right keys of type *string, so that they can be null.
func joinForeignBy(kind string, l joinTable, r streams.Table[*string, string]) joinTable {
	key := func(k, v string) *string {
		if foreign := joinForeign(k, v); foreign != joinNull {
			return &foreign
		}
		return nil
	}
	if kind == "inner" {
		return streams.JoinForeignKey(l, r, "joined", key, joinInner)
	}
	return streams.LeftJoinForeignKey(l, r, "joined", key, joinOptional)
}

func joinForeignTable(top *streams.Topology) streams.Table[*string, string] {
	return streams.NewTable(top, streams.NewTopic(joinRight.Name, serde.Nullable(serde.String()), serde.String()), "r")
}

func TestJoinByForeignKeyMatchesModel(t *testing.T) {
	for _, kind := range joinKinds[:2] {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			top, lv, rv := streams.NewTopology(), drawJoinView(t), drawJoinView(t)
			l, right := streams.NewTable(top, joinLeft, "l"), 1
			switch shape := rapid.IntRange(0, 3).Draw(t, "shape"); {
			case shape < 2:
				rv.value = func(v string) (string, bool) { return v, v != "c:1" }
				joinForeignBy(kind, lv.table(l), joinForeignTable(top).Filter(func(_ *string, v string) bool { return v != "c:1" })).To(joinOut)
			default:
				r := streams.NewTable(top, joinRight, "r")
				if shape == 3 {
					r, right = l, 0
				}
				if kind == "inner" {
					streams.JoinForeignKey(lv.table(l), rv.table(r), "joined", joinForeign, joinInner).To(joinOut)
				} else {
					streams.LeftJoinForeignKey(lv.table(l), rv.table(r), "joined", joinForeign, joinOptional).To(joinOut)
				}
			}
			d := drawJoinDriver(t, top,
				streamstest.WithTopicPartitions("left", rapid.Int32Range(1, 3).Draw(t, "left partitions")),
				streamstest.WithTopicPartitions("right", rapid.Int32Range(1, 5).Draw(t, "right partitions")))
			in, records := joinInputsOf(d), drawJoinRecords(t)
			if right == 1 {
				// A response must find its row also where the key's hash does not.
				placed := joinLeft
				placed.Partition = func(key, _ string, n int32) int32 { return int32(len(key)) % n }
				in[0] = streamstest.Input(d, placed)
			}
			d.Hold()
			for i := range records {
				// There are few values, so rows often return to an earlier one.
				if r := &records[i]; r.Value != joinNull {
					r.Value = rapid.SampledFrom(append(joinKeys[:4:4], joinNull)).Draw(t, "foreign key") + rapid.SampledFrom([]string{":0", ":1"}).Draw(t, "rest")
				}
				records[i].send(in)
				deliverJoinRecords(t, d)
				disturbJoin(t, d)
				if sent := records[:i+1]; i%9 == 8 || len(sent) == len(records) {
					d.Release()
					wantJoinRows(t, d, joinRows(kind, lv.rows(sent, 0), rv.rows(sent, right), joinForeign))
					d.Hold()
				}
			}
		}))
	}
}

func TestJoinOfTablesTimesAndTombstones(t *testing.T) {
	records := []joinRecord{
		{0, "k", "a:1", 10}, {1, "k", "x", 5}, {1, "a", "y", 30}, {0, "k", "a:2", 20}, {1, "a", "z", 15},
		{1, "k", joinNull, 7}, {0, "k", "-:3", 40}, {0, "k", joinNull, 50}, {0, "k", joinNull, 60},
	}
	byKey := func(kind string) func(*streams.Topology, joinTable) joinTable {
		return func(top *streams.Topology, l joinTable) joinTable {
			return joinTablesBy(kind, "joined", l, streams.NewTable(top, joinRight, "r"))
		}
	}
	byForeignKey := func(kind string) func(*streams.Topology, joinTable) joinTable {
		return func(top *streams.Topology, l joinTable) joinTable {
			return joinForeignBy(kind, l, joinForeignTable(top))
		}
	}
	for _, c := range []struct {
		join func(*streams.Topology, joinTable) joinTable
		want string
	}{
		{byKey("inner"), "k=a:1+x@10 k=a:2+x@20 k=-@20"},
		{byKey("left"), "k=a:1+-@10 k=a:1+x@10 k=a:2+x@20 k=a:2+-@20 k=-:3+-@40 k=-@50"},
		{byForeignKey("inner"), "k=a:1+y@30 k=a:2+y@30 k=a:2+z@15 k=-@40"},
		{byForeignKey("left"), "k=a:1+-@10 k=a:1+y@30 k=a:2+y@30 k=a:2+z@15 k=-:3+-@40 k=-@50"},
	} {
		top := streams.NewTopology()
		c.join(top, streams.NewTable(top, joinLeft, "l")).To(joinOut)
		d := streamstest.New(t, top)
		for _, r := range records {
			r.send(joinInputsOf(d))
		}
		wantJoinResults(t, joinResults(streamstest.Output(d, joinOut)), strings.Fields(c.want)...)
	}
}

// A row that comes and goes within one commit is never passed on, so no result may rest on it.
func TestJoinByForeignKeyIgnoresRowsThatTheCacheUndoes(t *testing.T) {
	top := streams.NewTopology()
	joinForeignBy("inner", streams.NewTable(top, joinLeft, "l"), joinForeignTable(top)).To(joinOut)
	d := streamstest.New(t, top, streamstest.WithCache())
	in := joinInputsOf(d)
	d.Hold()
	in[0].Send("k", "a:1")
	d.Commit()
	in[1].Send("a", "x")
	d.Release()
	joinRecord{1, "a", joinNull, 1}.send(in)
	wantJoinRows(t, d, nil)
}
