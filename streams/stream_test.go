package streams_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

type (
	plainStream = streams.Stream[string, string]
	plainRecord = streams.Record[string, string]
)

func plainTopic(name string) streams.Topic[string, string] {
	return streams.NewTopic(name, serde.String(), serde.String())
}

var plainIn, plainOut = plainTopic("in"), plainTopic("out")

// sendPlain sends records that are written as key=value@milliseconds, with ~ for a null.
func sendPlain(d *streamstest.Driver, topic streams.Topic[string, string], records ...string) {
	in := streamstest.Input(d, topic)
	for _, text := range records {
		text, at, _ := strings.Cut(text, "@")
		key, value, _ := strings.Cut(text, "=")
		ms, _ := time.ParseDuration(at + "ms")
		in.SendRecord(plainRecord{Key: key, Value: value, NullKey: key == "~", NullValue: value == "~", Time: time.UnixMilli(ms.Milliseconds())})
	}
}

// wantPlain expects records as sendPlain takes them. A time of 0 is left out.
func wantPlain(t *testing.T, out *streamstest.Out[string, string], want ...string) {
	t.Helper()
	var got []string
	for _, r := range out.Records() {
		if r.NullKey {
			r.Key = "~"
		}
		if r.NullValue {
			r.Value = "~"
		}
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%s=%s@%d", r.Key, r.Value, r.Time.UnixMilli()), "@0"))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func wantErrorWith(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("want an error with %q, got: %v", part, err)
		}
	}
}

func TestStatelessSteps(t *testing.T) {
	isA := func(k, _ string) bool { return k == "a" }
	for name, c := range map[string]struct {
		step func(plainStream) plainStream
		want string
	}{
		"filter": {func(s plainStream) plainStream { return s.Filter(func(k, _ string) bool { return k != "a" }) }, "~=z@1 b=~@2 ="},
		"map": {func(s plainStream) plainStream {
			return streams.Map(s, func(k, v string) (string, string) { return v, k })
		}, "xy=a@3 z=@1 =b@2 ="},
		"map values": {func(s plainStream) plainStream {
			return streams.MapValues(s, func(k, v string) string { return k + v })
		}, "a=axy@3 ~=z@1 b=b@2 ="},
		"select key": {func(s plainStream) plainStream {
			return streams.SelectKey(s, func(k, _ string) string { return k + "!" })
		}, "a!=xy@3 !=z@1 b!=~@2 !="},
		"flat map values": {func(s plainStream) plainStream {
			return streams.FlatMapValues(s, func(_, v string) iter.Seq[string] { return strings.SplitSeq(v, "") })
		}, "a=x@3 a=y@3 ~=z@1"},
		"flat map": {func(s plainStream) plainStream {
			return streams.FlatMap(s, func(k, v string) iter.Seq2[string, string] {
				if k != "a" {
					return nil
				}
				return func(yield func(string, string) bool) { _ = yield(k, v) && yield(v, k) }
			})
		}, "a=xy@3 xy=a@3"},
		"branch and merge": {func(s plainStream) plainStream {
			a, rest := s.Branch(isA)
			return rest.Merge(streams.MapValues(a, func(_, _ string) string { return "A" }))
		}, "a=A@3 ~=z@1 b=~@2 ="},
		"merge with itself": {func(s plainStream) plainStream { return s.Filter(isA).Merge(s) }, "a=xy@3 a=xy@3 ~=z@1 b=~@2 ="},
		"repartition":       {func(s plainStream) plainStream { return s.Repartition("again", 5) }, "a=xy@3 ~=z@1 b=~@2 ="},
	} {
		t.Run(name, func(t *testing.T) {
			top := streams.NewTopology()
			c.step(streams.NewStream(top, plainIn)).To(plainOut)
			d := streamstest.New(t, top, streamstest.WithPartitions(2))
			sendPlain(d, plainIn, "a=xy@3", "~=z@1", "b=~@2", "=")
			wantPlain(t, streamstest.Output(d, plainOut), strings.Fields(c.want)...)
		})
	}
}

func TestNullableTellsNullFromEmpty(t *testing.T) {
	nullable := func(name string) streams.Topic[string, *string] {
		return streams.NewTopic(name, serde.String(), serde.Nullable(serde.String()))
	}
	top := streams.NewTopology()
	streams.MapValues(streams.NewStream(top, nullable("in")), func(_ string, v *string) *string {
		if v == nil {
			return new("was null")
		}
		return nil
	}).To(nullable("out"))
	d := streamstest.New(t, top)
	sendPlain(d, plainIn, "a=~", "b=")
	wantPlain(t, streamstest.Output(d, plainOut), "a=was null", "b=~")
}

func TestAFaultCostsOnlyItsRecord(t *testing.T) {
	errBad, top := errors.New("bad"), streams.NewTopology()
	checked := streams.NewStream(top, plainIn).Peek(func(_ context.Context, r plainRecord) error {
		if r.Value == "panic" {
			panic("oh dear")
		}
		return nil
	})
	placed := plainOut
	placed.Partition = func(_, v string, _ int32) int32 { return int32(len(v) - 2) }
	streams.TryMapValues(checked, func(_ context.Context, _, v string) (string, error) {
		if v == "error" {
			return "", errBad
		}
		return v, nil
	}).To(placed)
	d := streamstest.New(t, top, streamstest.WithFaults())
	sendPlain(d, plainIn, "a=panic", "b=error", "c=astray", "d=ok")
	wantPlain(t, streamstest.Output(d, plainOut), "d=ok")
	all := errors.Join(d.Faults()...)
	wantErrorWith(t, all, "offset 0 of in[0]: panic: oh dear", "offset 1 of in[0]: bad", "no partition 4")
	if !errors.Is(all, errBad) {
		t.Error("a fault does not wrap its cause")
	}
}

func TestEventTimeAndHeadersOutliveARepartition(t *testing.T) {
	timed, top := plainIn, streams.NewTopology()
	timed.Time = func(r plainRecord) time.Time { return time.UnixMilli(int64(len(r.Value))) }
	streams.NewStream(top, timed).Repartition("again", 0).To(plainOut)
	d := streamstest.New(t, top)
	streamstest.Input(d, timed).SendRecord(plainRecord{Key: "k", Value: "four", Headers: []streams.Header{{Key: "trace"}}})
	if r := streamstest.Output(d, plainOut).Records()[0]; r.Time.UnixMilli() != 4 || len(r.Headers) != 1 || r.Headers[0].Key != "trace" {
		t.Errorf("got %+v", r)
	}
}

func TestTableUpdates(t *testing.T) {
	for name, c := range map[string]struct {
		opts []streamstest.Option
		want string
	}{
		"every update": {want: "a=XX@1 a=~@2 b=YY@4 b=~@5 c=ZZ@6 c=WW@3"},
		"cached":       {[]streamstest.Option{streamstest.WithCache()}, "c=WW@3"},
	} {
		t.Run(name, func(t *testing.T) {
			top := streams.NewTopology()
			long := streams.NewTable(top, plainIn, "rows").Filter(func(_, v string) bool { return len(v) > 1 })
			streams.MapTable(long, func(_, v string) string { return strings.ToUpper(v) }).To(plainOut)
			d := streamstest.New(t, top, c.opts...)
			sendPlain(d, plainIn, "a=xx@1", "a=x@2", "a=y@3", "b=yy@4", "b=~@5", "~=dropped", "c=zz@6", "c=ww@3")
			d.Restart()
			out := streamstest.Output(d, plainOut)
			wantPlain(t, out, strings.Fields(c.want)...)
			// The deletion is passed on only if the row was restored.
			sendPlain(d, plainIn, "c=w@7")
			d.Commit()
			wantPlain(t, out, "c=~@7")
		})
	}
}

func TestTopologyFaultsComeTogether(t *testing.T) {
	type unknown struct{}
	top := streams.NewTopology()
	in := streams.NewStream(top, plainIn)
	streams.NewStream(top, plainIn).Merge(streams.NewStream(streams.NewTopology(), plainOut))
	in.To(streams.Topic[string, string]{Name: "bare"})
	in.Table("twice")
	in.Table("twice")
	in.Table("a/b")
	in.Repartition("minus", -1)
	streams.MapValues(in, func(_, _ string) unknown { return unknown{} }).Table("unwritable")
	wantErrorWith(t, top.Check(), "in is read twice", "another topology", `"bare" needs`, `"twice" is used twice`, `"a/b" must be`,
		"-1 partitions", "table unwritable must encode a streams_test.unknown")
	if text, chart := top.String(), top.Mermaid(); !strings.Contains(text, "read twice") || !strings.Contains(chart, "read twice") {
		t.Errorf("a faulty topology prints as\n%s%s", text, chart)
	}
}

func TestUseSerdeMayComeLast(t *testing.T) {
	top := streams.NewTopology()
	streams.MapValues(streams.NewStream(top, plainIn), func(_, v string) []string { return strings.Fields(v) }).Table("words")
	streams.UseSerde(top, serde.JSON[[]string]())
	if err := top.Check(); err != nil {
		t.Error(err)
	}
}
