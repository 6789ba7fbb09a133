package streams_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/streamstest"
)

type (
	plainTask      = streams.Task[string, string]
	plainProcessor = streams.Processor[string, string]
)

// appending adds each value to its key's, and emits the result.
func appending(store streams.KeyValueStore[string, string]) func(*plainTask) plainProcessor {
	return func(t *plainTask) plainProcessor {
		values := store.Open(t)
		return func(_ context.Context, r plainRecord) error {
			old, _, err := values.Get(r.Key)
			if err != nil {
				return err
			}
			r.Value = old + r.Value
			if err := values.Put(r.Key, r.Value); err != nil {
				return err
			}
			return t.Emit(r)
		}
	}
}

func forwarding(t *plainTask) plainProcessor {
	return func(_ context.Context, r plainRecord) error { return t.Emit(r) }
}

func TestProcessorsShareAStoreAcrossARepartition(t *testing.T) {
	top, other := streams.NewTopology(), plainTopic("other")
	store := streams.NewKeyValueStore[string, string](top, "texts")
	swapped := streams.Map(streams.NewStream(top, other), func(k, v string) (string, string) { return v, k })
	streams.Process(streams.NewStream(top, plainIn), "direct", appending(store), store).To(plainOut)
	streams.Process(swapped, "swapped", appending(store), store).To(plainOut)
	d := streamstest.New(t, top, streamstest.WithPartitions(7), streamstest.WithTopicPartitions("other", 3))
	sendPlain(d, plainIn, "k=a", "j=x")
	sendPlain(d, other, "b=k", "y=j")
	d.Restart()
	sendPlain(d, other, "c=k")
	wantPlain(t, streamstest.Output(d, plainOut), "k=a", "j=x", "k=ab", "j=xy", "k=abc")
}

func TestProcessKeepsNullsAndNeedsNoTopicWithoutState(t *testing.T) {
	top := streams.NewTopology()
	streams.Process(streams.Process(streams.NewStream(top, plainIn), "one", forwarding), "two", forwarding).To(plainOut)
	d := streamstest.New(t, top)
	sendPlain(d, plainIn, "~=v@1", "k=~@2", "=")
	wantPlain(t, streamstest.Output(d, plainOut), "~=v@1", "k=~@2", "=")
	if strings.Contains(top.String(), "repartition") {
		t.Error(top)
	}
}

func TestProcessValuesKeepsKeysAndReadsTables(t *testing.T) {
	top, local, global := streams.NewTopology(), plainTopic("local"), plainTopic("global")
	names := streams.MapTable(streams.NewTable(top, local, "names"), func(_, v string) string { return strings.ToUpper(v) })
	places := streams.NewGlobalTable(top, global, "places")
	described := streams.ProcessValues(streams.NewStream(top, plainIn), "describe", func(t *streams.ValueTask[string]) plainProcessor {
		names, places := names.Open(t), places.Open(t)
		return func(_ context.Context, r plainRecord) error {
			name, found, err := names.Get(r.Key)
			if err != nil || !found {
				return t.EmitWith("nobody", time.UnixMilli(9), nil)
			}
			place, _, err := places.Get(r.Value)
			if err != nil {
				return err
			}
			topic, offset, _ := t.Source()
			return t.Emit(fmt.Sprint(name, "/", place, "/", topic, offset))
		}
	}, names, places)
	described.Table("described").To(plainOut)
	d := streamstest.New(t, top, streamstest.WithPartitions(4), streamstest.WithTopicPartitions("global", 9))
	sendPlain(d, local, "1=ada")
	sendPlain(d, global, "uk=London")
	sendPlain(d, plainIn, "1=uk@5", "2=uk@6")
	wantPlain(t, streamstest.Output(d, plainOut), "1=ADA/London/in0@5", "2=nobody@9")
	if strings.Contains(top.String(), "repartition") {
		t.Error(top)
	}
}

func TestProcessorSchedules(t *testing.T) {
	top, closed := streams.NewTopology(), 0
	streams.Process(streams.NewStream(top, plainIn), "clocks", func(t *plainTask) plainProcessor {
		t.OnClose(func() { closed++ })
		t.Every(10*time.Millisecond, streams.StreamTime, func(context.Context, time.Time) error {
			_, _, ok := t.Source()
			return t.Emit(plainRecord{Key: "stream", Value: fmt.Sprint(ok)})
		})
		cancel := t.Every(time.Minute, streams.WallTime, func(_ context.Context, now time.Time) error {
			return t.Emit(plainRecord{Key: "wall", Value: fmt.Sprint(now.UTC().Minute(), now.Equal(t.Now())), Time: t.StreamTime()})
		})
		return func(_ context.Context, r plainRecord) error {
			if r.Value == "cancel" {
				cancel()
			}
			return nil
		}
	}).To(plainOut)
	d := streamstest.New(t, top)
	out := streamstest.Output(d, plainOut)
	sendPlain(d, plainIn, "k=v@3", "k=v@9", "k=v@25")
	wantPlain(t, out, "stream=false@3", "stream=false@25")
	d.Restart()
	d.Advance(150 * time.Second)
	wantPlain(t, out, "wall=1 true@25", "wall=2 true@25")
	sendPlain(d, plainIn, "k=cancel@1")
	d.Advance(time.Hour)
	wantPlain(t, out, "stream=false@25")
	if closed != 1 {
		t.Errorf("closed %d times", closed)
	}
}

// panicking is a TB whose Fatalf panics with its message.
type panicking struct{ *testing.T }

func (panicking) Fatalf(format string, args ...any) { panic(fmt.Errorf(format, args...)) }

// Each of these is a fault of the program, and so is not skipped as a record's would be.
func TestProcessorMisuse(t *testing.T) {
	type store = streams.KeyValueStore[string, string]
	process := func(build func(*plainTask)) func(*streams.Topology, plainStream, store) {
		return func(_ *streams.Topology, s plainStream, _ store) {
			streams.Process(s, "p", func(t *plainTask) plainProcessor {
				build(t)
				return forwarding(t)
			})
		}
	}
	for want, build := range map[string]func(*streams.Topology, plainStream, store){
		"process p: it opens the store texts, which it was not given": func(_ *streams.Topology, s plainStream, st store) {
			streams.Process(s, "p", appending(st))
		},
		"process late: it opens the store texts": func(_ *streams.Topology, s plainStream, st store) {
			streams.Process(s, "late", func(t *plainTask) plainProcessor {
				return func(ctx context.Context, r plainRecord) error { return appending(st)(t)(ctx, r) }
			})
		},
		"it opens a table": func(top *streams.Topology, s plainStream, st store) {
			table := s.Table("rows")
			process(func(t *plainTask) { table.Open(t) })(top, s, st)
		},
		"may emit only while":     process(func(t *plainTask) { _ = t.Emit(plainRecord{}) }),
		"interval of 1ms or more": process(func(t *plainTask) { t.Every(0, streams.WallTime, nil) }),
		"returned no processor": func(_ *streams.Topology, s plainStream, _ store) {
			streams.Process(s, "p", func(*plainTask) plainProcessor { return nil })
		},
		"not made for this topology": func(_ *streams.Topology, s plainStream, _ store) {
			streams.Process(s, "p", forwarding, nil, store{}, streams.NewKeyValueStore[string, string](streams.NewTopology(), "foreign"))
		},
		"needs its inputs co-partitioned": func(_ *streams.Topology, s plainStream, st store) {
			streams.Process(s, "p", appending(st), st)
			streams.Process(s.Repartition("wider", 2), "q", appending(st), st)
		},
		"the store odd must encode a uint8": func(top *streams.Topology, _ plainStream, _ store) {
			streams.NewKeyValueStore[string, byte](top, "odd")
		},
		"size must be from 1ms to the retention": func(top *streams.Topology, _ plainStream, _ store) {
			streams.NewWindowStore[string, string](top, "w", time.Hour, time.Minute)
		},
		"no key to emit under": func(_ *streams.Topology, s plainStream, _ store) {
			streams.ProcessValues(s, "p", func(t *streams.ValueTask[string]) plainProcessor {
				t.Every(time.Second, streams.StreamTime, func(context.Context, time.Time) error { return t.Emit("v") })
				return func(context.Context, plainRecord) error { return nil }
			})
		},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				err, _ := recover().(error)
				wantErrorWith(t, err, want)
			}()
			top := streams.NewTopology()
			build(top, streams.NewStream(top, plainIn), streams.NewKeyValueStore[string, string](top, "texts"))
			sendPlain(streamstest.New(panicking{t}, top, streamstest.WithFaults()), plainIn, "k=v")
		})
	}
}
