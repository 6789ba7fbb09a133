package streamstest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

func text(name string) streams.Topic[string, string] {
	return streams.NewTopic(name, serde.String(), serde.String())
}

func expect[K, V any](t *testing.T, out *streamstest.Out[K, V], want ...string) {
	t.Helper()
	var got []string
	for _, r := range out.Records() {
		got = append(got, fmt.Sprintf("%v=%v", r.Key, r.Value))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

// inverted keeps the latest key of each value.
func inverted() *streams.Topology {
	t := streams.NewTopology()
	streams.Map(streams.NewStream(t, text("in")), func(k, v string) (string, string) { return v, k }).Table("latest").To(text("out"))
	return t
}

func TestCacheHoldsUpdatesUntilCommitOrRestart(t *testing.T) {
	d := streamstest.New(t, inverted(), streamstest.WithPartitions(3), streamstest.WithCache())
	in, out := streamstest.Input(d, text("in")), streamstest.Output(d, text("out"))
	in.Send("a", "x")
	in.Send("b", "x")
	expect(t, out)
	d.Commit()
	expect(t, out, "x=b")
	in.Send("c", "x")
	d.Restart()
	expect(t, out, "x=c")
}

func TestHeldRecordsArriveWhenTheTestSays(t *testing.T) {
	d := streamstest.New(t, inverted(), streamstest.WithPartitions(64))
	in, out := streamstest.Input(d, text("in")), streamstest.Output(d, text("out"))
	d.Hold()
	in.Send("a", "x")
	in.Send("b", "y")
	in.Send("c", "x")
	d.Restart()
	expect(t, out)
	held := d.Held()
	if len(held) != 2 || held[0].Topic != "latest-repartition" {
		t.Fatalf("held: %v", held)
	}
	d.Deliver(held[1])
	expect(t, out, "y=b")
	d.Release("latest-repartition")
	expect(t, out, "x=a", "x=c")
}

func TestReleasedInputsMergeByTime(t *testing.T) {
	top := streams.NewTopology()
	streams.NewStream(top, text("a")).Merge(streams.NewStream(top, text("b"))).To(text("out"))
	d := streamstest.New(t, top)
	d.Hold("a", "b")
	streamstest.Input(d, text("a")).SendAt("a", "2", time.UnixMilli(2))
	streamstest.Input(d, text("b")).SendAt("b", "1", time.UnixMilli(1))
	streamstest.Input(d, text("b")).SendAt("b", "3", time.UnixMilli(3))
	d.Release()
	expect(t, streamstest.Output(d, text("out")), "b=1", "a=2", "b=3")
}

func looping(longest int) *streams.Topology {
	t := streams.NewTopology()
	short := streams.NewStream(t, text("loop")).Filter(func(_, v string) bool { return len(v) < longest })
	streams.MapValues(short, func(_, v string) string { return v[:min(len(v), 5)] + "!" }).To(text("loop"))
	return t
}

func TestAnOutputThatIsAnInputIsReadAgain(t *testing.T) {
	d := streamstest.New(t, looping(3))
	streamstest.Input(d, text("loop")).Send("k", "a")
	expect(t, streamstest.Output(d, text("loop")), "k=a!", "k=a!!")
}

func TestFaultsAndDropsAreCollected(t *testing.T) {
	numbers, top := streams.NewTopic("in", serde.String(), serde.Int64()), streams.NewTopology()
	copied := streams.NewTopic("out", serde.String(), serde.Decimal())
	streams.NewTable(top, numbers, "numbers").To(copied)
	d := streamstest.New(t, top, streamstest.WithFaults())
	in := streamstest.Input(d, numbers)
	in.SendRaw([]byte("a"), []byte("short"))
	in.SendRaw(nil, nil)
	in.Send("b", 7)
	expect(t, streamstest.Output(d, copied), "b=7")
	if faults := d.Faults(); len(faults) != 1 || !strings.Contains(faults[0].Error(), "decoding offset 0 of in[0]") || d.Faults() != nil {
		t.Errorf("faults: %v", faults)
	}
	if drops := d.Drops(); !slices.Equal(drops, []streamstest.Drop{{Step: "table numbers", Reason: "null_key"}}) {
		t.Errorf("drops: %v", drops)
	}
}

// failure is a TB whose Fatalf panics with its message.
type failure struct{ *testing.T }

func (failure) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestMisuseFailsTheTest(t *testing.T) {
	type driver = *streamstest.Driver
	for _, c := range []struct {
		want     string
		topology *streams.Topology
		opts     []streamstest.Option
		do       func(driver)
	}{
		{want: "reads no topic", topology: streams.NewTopology()},
		{want: "out cannot have 0 partitions", opts: []streamstest.Option{streamstest.WithTopicPartitions("out", 0)}},
		{want: "names typo", opts: []streamstest.Option{streamstest.WithTopicPartitions("typo", 2)}},
		{want: "does not read out", do: func(d driver) { streamstest.Input(d, text("out")) }},
		{want: "does not write in", do: func(d driver) { streamstest.Output(d, text("in")) }},
		{want: "is an internal topic", do: func(d driver) { streamstest.Input(d, text("latest-repartition")) }},
		{want: "does not read typo", do: func(d driver) { d.Hold("typo") }},
		{want: "no held record", do: func(d driver) { d.Deliver(streamstest.Partition{Topic: "in"}) }},
		{want: "cannot go back", do: func(d driver) { d.Advance(-time.Second) }},
		{want: "before 1970", do: func(d driver) { streamstest.Input(d, text("in")).SendAt("k", "v", time.UnixMilli(-5)) }},
		{want: "without end", topology: looping(100), do: func(d driver) { streamstest.Input(d, text("loop")).Send("k", "v") }},
	} {
		t.Run(c.want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, c.want) {
					t.Errorf("the failure is %q", got)
				}
			}()
			if c.topology == nil {
				c.topology = inverted()
			}
			c.do(streamstest.New(failure{t}, c.topology, c.opts...))
		})
	}
}
