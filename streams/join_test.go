package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// In these tests "-" stands for a null, and for a side that is missing.
const joinNull = "-"

type (
	joinStream = streams.Stream[string, string]
	joinTable  = streams.Table[string, string]
	joinInputs = [2]*streamstest.In[string, string]
)

var (
	joinLeft, joinRight, joinOut = joinTopic("left"), joinTopic("right"), joinTopic("out")
	joinKinds                    = []string{"inner", "left", "outer"}
	// One key is empty, and one is the prefix of another.
	joinKeys = []string{"a", "ab", "", "c"}
)

func joinTopic(name string) streams.Topic[string, string] {
	return streams.NewTopic(name, serde.String(), serde.String())
}

func joinInner[K any](_ K, l, r string) string            { return l + "+" + r }
func joinOptional[K any](k K, l string, r *string) string { return joinOuter(k, &l, r) }
func joinOuter[K any](k K, l, r *string) string {
	text := func(s *string) string {
		if s == nil {
			return joinNull
		}
		return *s
	}
	return joinInner(k, text(l), text(r))
}

type joinRecord struct {
	Side       int
	Key, Value string
	Ms         int64
}

func (r joinRecord) valid() bool { return r.Key != joinNull && r.Value != joinNull }

func (r joinRecord) send(in joinInputs) {
	in[r.Side].SendRecord(streams.Record[string, string]{
		Key: r.Key, Value: r.Value, Time: time.UnixMilli(r.Ms), NullKey: r.Key == joinNull, NullValue: r.Value == joinNull,
	})
}

// drawJoinRecords gives records whose times drift upward out of order, each with a value of its own.
func drawJoinRecords(t *rapid.T) (records []joinRecord) {
	var clock int64
	for i := range rapid.IntRange(10, 50).Draw(t, "records") {
		clock += rapid.Int64Range(0, 3).Draw(t, "step")
		r := joinRecord{
			Side: rapid.IntRange(0, 1).Draw(t, "side"), Key: rapid.SampledFrom(append(joinKeys[:4:4], joinNull)).Draw(t, "key"),
			Value: fmt.Sprint(i), Ms: max(clock-rapid.Int64Range(0, 20).Draw(t, "delay"), 0),
		}
		if rapid.IntRange(0, 5).Draw(t, "null") == 5 {
			r.Value = joinNull
		}
		records = append(records, r)
	}
	return records
}

func drawJoinDriver(t *rapid.T, top *streams.Topology, opts ...streamstest.Option) *streamstest.Driver {
	if rapid.Bool().Draw(t, "cache") {
		opts = append(opts, streamstest.WithCache())
	}
	return streamstest.New(t, top, opts...)
}

func disturbJoin(t *rapid.T, d *streamstest.Driver) {
	switch rapid.IntRange(0, 9).Draw(t, "disturbance") {
	case 7, 8:
		d.Commit()
	case 9:
		d.Restart()
	}
}

func joinInputsOf(d *streamstest.Driver) joinInputs {
	return joinInputs{streamstest.Input(d, joinLeft), streamstest.Input(d, joinRight)}
}

func joinResult(key, value string, ms int64) string { return fmt.Sprintf("%s=%s@%d", key, value, ms) }

func joinResults(out *streamstest.Out[string, string]) (results []string) {
	for _, r := range out.Records() {
		if r.NullKey {
			r.Key = joinNull
		}
		if r.NullValue {
			r.Value = joinNull
		}
		results = append(results, joinResult(r.Key, r.Value, r.Time.UnixMilli()))
	}
	return results
}

func wantJoinResults(t streamstest.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func joinStreamsBy(kind string, l, r joinStream, w streams.JoinWindow) joinStream {
	switch kind {
	case "inner":
		return streams.Join(l, r, "joined", w, joinInner)
	case "left":
		return streams.LeftJoin(l, r, "joined", w, joinOptional)
	}
	return streams.OuterJoin(l, r, "joined", w, joinOuter)
}

// With grace for every record, neither order nor partitions matter.
func TestJoinRepartitionsRekeyedStreams(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top, rekeyed := streams.NewTopology(), rapid.IntRange(1, 3).Draw(t, "rekeyed sides")
		// Keys that are not written as the default serde would show a side that is repartitioned in the wrong one.
		topics, sides := [2]streams.Topic[string, string]{joinLeft, joinRight}, [2]joinStream{}
		opts := []streamstest.Option{streamstest.WithPartitions(3)}
		for i := range topics {
			topics[i].Key = serde.JSON[string]()
			if sides[i] = streams.NewStream(top, topics[i]); rekeyed>>i&1 == 1 {
				sides[i] = streams.SelectKey(sides[i], func(key, _ string) string { return key })
				opts = append(opts, streamstest.WithTopicPartitions(topics[i].Name, int32(4+i)))
			}
		}
		joinStreamsBy("inner", sides[0], sides[1], streams.JoinWindow{Before: 5 * time.Millisecond, After: 9 * time.Millisecond, Grace: time.Hour}).To(joinOut)
		d := drawJoinDriver(t, top, opts...)
		in := joinInputs{streamstest.Input(d, topics[0]), streamstest.Input(d, topics[1])}
		records := slices.DeleteFunc(drawJoinRecords(t), func(r joinRecord) bool { return r.Key == joinNull })
		var want []string
		d.Hold()
		for _, l := range records {
			l.send(in)
			deliverJoinRecords(t, d)
			disturbJoin(t, d)
			for _, r := range records {
				if l.valid() && r.valid() && l.Side < r.Side && l.Key == r.Key && r.Ms >= l.Ms-5 && r.Ms <= l.Ms+9 {
					want = append(want, joinResult(l.Key, l.Value+"+"+r.Value, max(l.Ms, r.Ms)))
				}
			}
		}
		d.Release()
		wantJoinResults(t, slices.Sorted(slices.Values(joinResults(streamstest.Output(d, joinOut)))), slices.Sorted(slices.Values(want))...)
	})
}

// deliverJoinRecords lets some held records through, in any order that keeps each partition's.
func deliverJoinRecords(t *rapid.T, d *streamstest.Driver) {
	for range rapid.IntRange(0, 5).Draw(t, "deliveries") {
		if held := d.Held(); len(held) > 0 {
			d.Deliver(held[len(held)-1-rapid.IntRange(0, len(held)-1).Draw(t, "partition")])
		}
	}
}

func TestJoinGivesUpInOrderOfTime(t *testing.T) {
	top := streams.NewTopology()
	joinStreamsBy("outer", streams.NewStream(top, joinLeft), streams.NewStream(top, joinRight), streams.Within(10*time.Millisecond)).To(joinOut)
	d := streamstest.New(t, top)
	in, out := joinInputsOf(d), streamstest.Output(d, joinOut)
	for _, r := range []joinRecord{{0, "a", "1", 4}, {1, "b", "2", 3}, {0, "c", "3", 1}, {1, "d", "4", 6}, {0, "c", "5", 1}, {0, "e", "6", 11}} {
		r.send(in)
	}
	d.Advance(time.Hour)
	wantJoinResults(t, joinResults(out))
	joinRecord{1, "f", "7", 21}.send(in)
	wantJoinResults(t, joinResults(out), "c=3+-@1", "c=5+-@1", "b=-+2@3", "a=1+-@4", "d=-+4@6")
}

func TestJoinFaultsOfTopology(t *testing.T) {
	type opaque struct{}
	for want, build := range map[string]func(l, r joinStream){
		"may be negative": func(l, r joinStream) { joinStreamsBy("inner", l, r, streams.Within(-time.Second)) },
		"used twice":      func(l, r joinStream) { joinStreamsBy("left", l, r.Table("joined").Stream(), streams.Within(0)) },
		"must be 1 to":    func(l, r joinStream) { streams.JoinTable(l, r.Table("r"), "", joinInner) },
		"has no serde": func(l, r joinStream) {
			streams.JoinTables(l.Table("l"), r.Table("r"), "joined", func(_, _, _ string) opaque { return opaque{} })
		},
		"another topology": func(l, _ joinStream) {
			streams.JoinGlobal(l, streams.NewGlobalTable(streams.NewTopology(), joinOut, "g"), func(k, _ string) string { return k }, joinInner)
		},
		"joined needs its inputs co-partitioned":  func(l, r joinStream) { joinStreamsBy("outer", l, r, streams.Within(0)) },
		"lookup needs its inputs co-partitioned":  func(l, r joinStream) { streams.JoinTable(l, r.Table("r"), "lookup", joinInner) },
		"by-keys needs its inputs co-partitioned": func(l, r joinStream) { streams.JoinTables(l.Table("l"), r.Table("r"), "by-keys", joinInner) },
	} {
		top := streams.NewTopology()
		build(streams.NewStream(top, joinLeft), streams.NewStream(top, joinRight))
		plan, err := (*task.Program)(top).Plan()
		if err == nil {
			_, err = plan.Lay(func(topic string) int32 { return int32(len(topic)) })
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
