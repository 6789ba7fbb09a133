package streams_test

import (
	"cmp"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
)

func kafkaTopic(name string) streams.Topic[string, string] {
	return streams.NewTopic(name, serde.String(), serde.String())
}

// kafkaForeign gives a value one of four keys, or null.
func kafkaForeign(_, value string) []byte {
	if value == "" || value[0]%5 == 4 {
		return nil
	}
	return []byte{'a' + value[0]%5}
}

func kafkaPair(_, l, r string) string { return cmp.Or(l, "-") + cmp.Or(r, "-") }

func kafkaLeftPair(key, l string, r *string) string { return kafkaOuterPair(key, &l, r) }

func kafkaOuterPair(key string, l, r *string) string {
	return kafkaPair(key, *cmp.Or(l, new("")), *cmp.Or(r, new("")))
}

func kafkaDecimal[K any](tb streams.Table[K, int64]) streams.Table[K, string] {
	return streams.MapTable(tb, func(_ K, n int64) string { return strconv.FormatInt(n, 10) })
}

// kafkaTopology builds what a heading of results.txt names.
func kafkaTopology(t *testing.T, spec []string) *streams.Topology {
	top, out := streams.NewTopology(), kafkaTopic("out")
	ms := func(i int) time.Duration { return time.Duration(kafkaNumber(t, spec[i])) * time.Millisecond }
	left, byBytes := streams.NewStream(top, kafkaTopic("left")), streams.NewTopic("right", serde.Bytes(), serde.String())
	outByBytes := streams.NewTopic("out", serde.Bytes(), serde.String())
	right := func() streams.Stream[string, string] { return streams.NewStream(top, kafkaTopic("right")) }
	window := func() streams.JoinWindow { return streams.JoinWindow{Before: ms(2), After: ms(3), Grace: ms(4)} }
	if spec[0] == "aggregate" {
		kafkaAggregation(spec, ms, left, right()).To(out)
		return top
	}
	switch spec[0] + " " + spec[1] {
	case "regroup count":
		kafkaDecimal(kafkaRegroup(left.Merge(right())).Count("count")).To(outByBytes)
	case "regroup sum":
		kafkaDecimal(streams.Aggregate(kafkaRegroup(left.Merge(right())), "sum", streams.Aggregator[string, int64]{
			Add:      func(sum int64, v string) int64 { return sum + int64(v[0]) },
			Subtract: func(sum int64, v string) int64 { return sum - int64(v[0]) },
		})).To(outByBytes)
	case "stream-stream inner":
		streams.Join(left, right(), "join", window(), kafkaPair).To(out)
	case "stream-stream left":
		streams.LeftJoin(left, right(), "join", window(), kafkaLeftPair).To(out)
	case "stream-stream outer":
		streams.OuterJoin(left, right(), "join", window(), kafkaOuterPair).To(out)
	case "stream-table inner":
		streams.JoinTable(left, right().Table("r"), "join", kafkaPair).To(out)
	case "stream-table left":
		streams.LeftJoinTable(left, right().Table("r"), "join", kafkaLeftPair).To(out)
	case "stream-global inner":
		streams.JoinGlobal(left, streams.NewGlobalTable(top, byBytes, "r"), kafkaForeign, kafkaPair).To(out)
	case "stream-global left":
		streams.LeftJoinGlobal(left, streams.NewGlobalTable(top, byBytes, "r"), kafkaForeign, kafkaLeftPair).To(out)
	case "table-table inner":
		streams.JoinTables(left.Table("l"), right().Table("r"), "join", kafkaPair).To(out)
	case "table-table left":
		streams.LeftJoinTables(left.Table("l"), right().Table("r"), "join", kafkaLeftPair).To(out)
	case "table-table outer":
		streams.OuterJoinTables(left.Table("l"), right().Table("r"), "join", kafkaOuterPair).To(out)
	case "foreign-key inner":
		streams.JoinForeignKey(left.Table("l"), streams.NewTable(top, byBytes, "r"), "join", kafkaForeign, kafkaPair).To(out)
	case "foreign-key left":
		streams.LeftJoinForeignKey(left.Table("l"), streams.NewTable(top, byBytes, "r"), "join", kafkaForeign, kafkaLeftPair).To(out)
	default:
		t.Fatalf("no topology is called %q", spec)
	}
	return top
}

func kafkaRegroup(s streams.Stream[string, string]) streams.Grouped[[]byte, string] {
	return streams.GroupTable(s.Table("t"), func(key, value string) ([]byte, string) { return kafkaForeign(key, value), value })
}

func kafkaAggregation(spec []string, ms func(int) time.Duration, left, right streams.Stream[string, string]) streams.Stream[string, string] {
	l, r, both := streams.GroupByKey(left), streams.GroupByKey(right), streams.GroupByKey(left.Merge(right))
	var w streams.Windows
	switch spec[2] {
	case "none":
		return kafkaAggregate(spec[1], l, r, both).Stream()
	case "tumbling":
		w = streams.Tumbling(ms(3))
	case "hopping":
		w = streams.Hopping(ms(3), ms(4))
	case "sliding":
		w = streams.Sliding(ms(3))
	case "session":
		w = streams.Session(ms(3))
	}
	w = w.Grace(ms(5))
	table := kafkaAggregate(spec[1], streams.Window(l, w), streams.Window(r, w), streams.Window(both, w))
	if spec[6] == "closed" {
		table = streams.UntilClosed(table, "closed")
	}
	return streams.SelectKey(table.Stream(), func(k streams.Windowed[string], _ string) string {
		return fmt.Sprintf("%s@%d/%d", k.Key, k.Start.UnixMilli(), k.End.UnixMilli())
	})
}

// kafkaAggregate concatenates, so that a result shows which values went in, and in what order.
func kafkaAggregate[K any](how string, l, r, both streams.Grouped[K, string]) streams.Table[K, string] {
	concat := func(a, b string) string { return a + b }
	add := func(a, v string) string { return a + cmp.Or(v, "_") }
	switch how {
	case "count":
		return kafkaDecimal(both.Count(how))
	case "reduce":
		return both.Reduce(how, concat)
	case "cogroup":
		return streams.Cogroup(how, streams.Combiner[string]{Merge: concat},
			streams.Input(l, add), streams.Input(r, func(a, v string) string { return add(a, v) + "'" }))
	default:
		return streams.Aggregate(both, how, streams.Aggregator[string, string]{Add: add, Merge: concat})
	}
}
