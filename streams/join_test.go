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

// joinModel states the results of one task's records from their whole history, with no state.
type joinModel struct {
	kind                 string
	before, after, grace int64
	records              []joinRecord
}

func (m joinModel) greatest(end int, counts func(joinRecord) bool) (ms int64) {
	for _, r := range m.records[:end] {
		if counts(r) {
			ms = max(ms, r.Ms)
		}
	}
	return ms
}

func (m joinModel) now(i int) int64 { return m.greatest(i+1, func(joinRecord) bool { return true }) }

// pair reports whether a record joins a later one.
func (m joinModel) pair(first, second int) bool {
	a, b := m.records[first], m.records[second]
	gap := b.Ms - a.Ms
	if a.Side == 1 {
		gap = -gap
	}
	newest := m.greatest(second, func(r joinRecord) bool { return r.valid() && r.Side == a.Side })
	return a.valid() && b.valid() && a.Side != b.Side && a.Key == b.Key && -m.before <= gap && gap <= m.after &&
		newest-a.Ms < max(m.before+m.after+m.grace, 1)
}

// givenUpAt returns the record with which one is found to have no partner, or -1.
func (m joinModel) givenUpAt(i int) int {
	r := m.records[i]
	if r.Value == joinNull || m.kind == "inner" || m.kind == "left" && r.Side == 1 {
		return -1
	}
	for earlier := range i {
		if m.pair(earlier, i) {
			return -1
		}
	}
	end := r.Ms + [2]int64{m.after, m.before}[r.Side]
	if r.Key == joinNull || end < m.now(i) {
		return i
	}
	for later := i + 1; later < len(m.records); later++ {
		if next := m.records[later]; next.valid() && next.Ms == m.now(later) && next.Ms > end+m.grace {
			return later
		}
		if m.pair(i, later) {
			break
		}
	}
	return -1
}

// last returns what the last record gives.
func (m joinModel) last() (results []string) {
	last := len(m.records) - 1
	for i, r := range m.records {
		values := [2]string{joinNull, joinNull}
		if values[r.Side] = r.Value; m.givenUpAt(i) == last {
			results = append(results, joinResult(r.Key, values[0]+"+"+values[1], r.Ms))
		}
		if other := m.records[last]; m.pair(i, last) {
			values[other.Side] = other.Value
			results = append(results, joinResult(r.Key, values[0]+"+"+values[1], max(r.Ms, other.Ms)))
		}
	}
	return results
}

func TestJoinOfStreamsMatchesModel(t *testing.T) {
	for _, kind := range joinKinds {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			m := joinModel{kind: kind, before: rapid.Int64Range(-3, 8).Draw(t, "before"), grace: rapid.Int64Range(0, 12).Draw(t, "grace")}
			m.after = rapid.Int64Range(max(-m.before, -3), 8).Draw(t, "after")
			partitions, self := rapid.Int32Range(1, 3).Draw(t, "partitions"), rapid.IntRange(0, 3).Draw(t, "self") == 3
			// Null keys need a known partition too.
			left, right := joinLeft, joinRight
			left.Partition = func(key, _ string, n int32) int32 { return task.PartitionOf([]byte(key), n) }
			right.Partition = left.Partition
			top := streams.NewTopology()
			l, r := streams.NewStream(top, left), streams.NewStream(top, right)
			if self {
				r = l
			}
			const ms = time.Millisecond
			joinStreamsBy(kind, l, r, streams.JoinWindow{Before: time.Duration(m.before) * ms, After: time.Duration(m.after) * ms, Grace: time.Duration(m.grace) * ms}).To(joinOut)
			d := drawJoinDriver(t, top, streamstest.WithPartitions(partitions))
			in, out := joinInputs{streamstest.Input(d, left), streamstest.Input(d, right)}, streamstest.Output(d, joinOut)
			history := map[int32][]joinRecord{}
			for _, record := range drawJoinRecords(t) {
				sides := []int{record.Side}
				if self {
					record.Side, sides = 0, []int{0, 1}
				}
				record.send(in)
				var want []string
				for _, record.Side = range sides {
					p := left.Partition(record.Key, "", partitions)
					history[p] = append(history[p], record)
					m.records = history[p]
					want = append(want, m.last()...)
				}
				wantJoinResults(t, slices.Sorted(slices.Values(joinResults(out))), slices.Sorted(slices.Values(want))...)
				disturbJoin(t, d)
			}
		}))
	}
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
