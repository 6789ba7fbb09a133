package streams_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

func allEntries[K, V any](t *testing.T, seq iter.Seq2[streams.Entry[K, V], error]) (all []streams.Entry[K, V]) {
	t.Helper()
	for e, err := range seq {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, e)
	}
	return all
}

// wantEntries compares an iterator with those entries of a model that pass a test.
func wantEntries[K comparable](
	t *testing.T, seq iter.Seq2[streams.Entry[K, int], error], model map[K]int, order func(K, K) int, keep func(K) bool,
) {
	t.Helper()
	var want []streams.Entry[K, int]
	for _, key := range slices.SortedFunc(maps.Keys(model), order) {
		if keep(key) {
			want = append(want, streams.Entry[K, int]{Key: key, Value: model[key]})
		}
	}
	if got := allEntries(t, seq); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func wantValue[K comparable](t *testing.T, model map[K]int, key K, get func(K) (int, bool, error)) {
	t.Helper()
	want, has := model[key]
	if got, found, err := get(key); got != want || found != has || err != nil {
		t.Fatalf("%v is %d, %t (%v); want %d, %t", key, got, found, err, want, has)
	}
}

// exercise has one of two processors that share a store call step, with a stream time that mostly
// rises, and commits and restarts now and then. It returns after a commit.
func exercise[Opened any](
	t *testing.T, top *streams.Topology, store streams.Store, open func(streams.AnyTask) Opened, step func(o Opened, random *rand.Rand, now int64) error,
) *streamstest.Driver {
	random, topics := rand.New(rand.NewPCG(1, 2)), []streams.Topic[string, string]{plainTopic("a"), plainTopic("b")}
	for _, topic := range topics {
		streams.Process(streams.NewStream(top, topic), topic.Name, func(t *plainTask) plainProcessor {
			opened := open(t)
			return func(context.Context, plainRecord) error { return step(opened, random, t.StreamTime().UnixMilli()) }
		}, store)
	}
	d := streamstest.New(t, top, streamstest.WithCache())
	for i := range 2000 {
		sendPlain(d, topics[random.IntN(2)], fmt.Sprint("k=v@", i/4+random.IntN(5)))
		if n := random.IntN(40); n == 0 {
			d.Restart()
		} else if n < 4 {
			d.Commit()
		}
	}
	d.Commit()
	return d
}

func someKey(random *rand.Rand) string {
	return []string{"", "a", "a\x00", "ab", "b", "\xff", "\xff\xff"}[random.IntN(7)]
}

func TestKeyValueStoreAgainstAMap(t *testing.T) {
	top, model := streams.NewTopology(), map[string]int{}
	store := streams.NewKeyValueStore[string, int](top, "store")
	every := func(string) bool { return true }
	d := exercise(t, top, store, store.Open, func(s *streams.KeyValues[string, int], random *rand.Rand, _ int64) error {
		key, to := someKey(random), someKey(random)
		wantValue(t, model, key, s.Get)
		wantEntries(t, s.Range(key, to), model, strings.Compare, func(k string) bool { return key <= k && k <= to })
		wantEntries(t, s.Prefix(key), model, strings.Compare, func(k string) bool { return strings.HasPrefix(k, key) })
		wantEntries(t, s.Backward().All(), model, func(a, b string) int { return strings.Compare(b, a) }, every)
		if random.IntN(3) == 0 {
			delete(model, key)
			return s.Delete(key)
		}
		model[key] = random.IntN(100)
		return s.Put(key, model[key])
	})
	wantEntries(t, streams.NewView(d, store).All(), model, strings.Compare, every)
}

type timedKey = streams.Windowed[string]

func timedKeyOf(key string, start, end int64) timedKey {
	return timedKey{Key: key, Start: time.UnixMilli(start).UTC(), End: time.UnixMilli(end).UTC()}
}

func byEnd(a, b timedKey) int {
	return cmp.Or(a.End.Compare(b.End), len(a.Key)-len(b.Key), strings.Compare(a.Key, b.Key), a.Start.Compare(b.Start))
}

func byEndBackward(a, b timedKey) int { return byEnd(b, a) }

// wantOnlyLiveRows looks beneath the views: each row has an entry in the index, and there is the clock.
func wantOnlyLiveRows(t *testing.T, d *streamstest.Driver, top *streams.Topology, rows int) {
	t.Helper()
	plan, _ := (*task.Program)(top).Plan()

	table, _ := task.FuncsOf(d).Table(plan.Parts[0].Stores[0], 0)
	stored := 0
	err := table.Scan(state.Range{}, func(_, _ []byte) bool {
		stored++
		return true
	})
	if err != nil || rows == 0 || stored != 2*rows+1 {
		t.Errorf("the store has %d entries for %d rows (%v)", stored, rows, err)
	}
}

func TestWindowStoreAgainstAMap(t *testing.T) {
	const size, retention = 5, 20
	top, model := streams.NewTopology(), map[timedKey]int{}
	store := streams.NewWindowStore[string, int](top, "store", size*time.Millisecond, retention*time.Millisecond)
	d := exercise(t, top, store, store.Open, func(s *streams.WindowValues[string, int], random *rand.Rand, now int64) error {
		expired := func(w timedKey, _ int) bool { return w.Start.UnixMilli() <= now-retention }
		maps.DeleteFunc(model, expired)
		start := max(0, now+5-random.Int64N(30))
		w := timedKeyOf(someKey(random), start, start+size)
		within := func(o timedKey) bool { return !o.Start.Before(w.Start) && !o.Start.After(w.End) }
		wantValue(t, model, w, func(w timedKey) (int, bool, error) { return s.Get(w.Key, w.Start) })
		wantEntries(t, s.Range(w.Key, w.Start, w.End), model, byEnd, func(o timedKey) bool { return o.Key == w.Key && within(o) })
		wantEntries(t, s.Backward().All(w.Start, w.End), model, byEndBackward, within)
		wantEntries(t, s.All(time.Time{}, time.Time{}), model, byEnd, func(timedKey) bool { return true })
		if delete(model, w); random.IntN(4) == 0 {
			return s.Delete(w.Key, w.Start)
		}
		if !expired(w, 0) {
			model[w] = int(now)
		}
		return s.Put(w.Key, w.Start, int(now))
	})
	wantOnlyLiveRows(t, d, top, len(model))
	view := streams.NewView(d, store)
	for w := range model {
		wantValue(t, model, w, view.Get)
		wantEntries(t, streams.WindowsOf(view, w.Key, time.Time{}, w.Start), model, byEnd, func(o timedKey) bool { return o.Key == w.Key && !o.Start.After(w.Start) })
	}
	if drops := d.Drops(); len(drops) == 0 || drops[0].Reason != "late" {
		t.Errorf("the drops are %v", drops)
	}
}

func TestSessionStoreAgainstAMap(t *testing.T) {
	const retention = 15
	top, model := streams.NewTopology(), map[timedKey]int{}
	store := streams.NewSessionStore[string, int](top, "store", retention*time.Millisecond)
	d := exercise(t, top, store, store.Open, func(s *streams.Sessions[string, int], random *rand.Rand, now int64) error {
		expired := func(w timedKey, _ int) bool { return w.End.UnixMilli() <= now-retention }
		maps.DeleteFunc(model, expired)
		start := max(0, now-random.Int64N(25))
		w := timedKeyOf(someKey(random), start, start+random.Int64N(6))
		overlaps := func(o timedKey) bool { return !o.End.Before(w.Start) && !o.Start.After(w.End) }
		wantValue(t, model, w, s.Get)
		wantEntries(t, s.Backward().Range(w.Key, w.Start, w.End), model, byEndBackward, func(o timedKey) bool { return o.Key == w.Key && overlaps(o) })
		wantEntries(t, s.All(w.Start, w.End), model, byEnd, overlaps)
		if delete(model, w); random.IntN(4) == 0 {
			return s.Delete(w)
		}
		if !expired(w, 0) {
			model[w] = int(now)
		}
		return s.Put(w, int(now))
	})
	wantOnlyLiveRows(t, d, top, len(model))
	if all := allEntries(t, streams.NewView(d, store).All()); len(all) != len(model) {
		t.Errorf("the view has %d sessions, want %d", len(all), len(model))
	}
}

func TestStoreNilsAndUnreadableValues(t *testing.T) {
	top := streams.NewTopology()
	streams.UseSerde(top, serde.New(serde.Bytes().Append, func(data []byte) ([]byte, error) {
		if string(data) == "rotten" {
			return nil, fmt.Errorf("it is %s", data)
		}
		return serde.Bytes().Decode(data)
	}))
	store := streams.NewKeyValueStore[[]byte, []byte](top, "store")
	streams.Process(streams.NewStream(top, plainIn), "p", func(pt *plainTask) plainProcessor {
		s, a, b := store.Open(pt), []byte("a"), []byte("b")
		return func(context.Context, plainRecord) error {
			wantErrorWith(t, s.Put(nil, a), "nil key")
			if err := cmp.Or(s.Put(a, []byte{}), s.Put(b, b), s.Put(b, nil)); err != nil {
				return err
			}
			if all := allEntries(t, s.Range(nil, nil)); len(all) != 1 || all[0].Value == nil {
				t.Errorf("the store has %q", all)
			}
			_ = s.Put(b, []byte("rotten"))
			_, _, _ = s.Get(b) // Ignoring the error must not save the task.
			return nil
		}
	}, store)
	defer func() {
		err, _ := recover().(error)
		wantErrorWith(t, err, "reading the store store", "it is rotten")
	}()
	sendPlain(streamstest.New(panicking{t}, top, streamstest.WithFaults()), plainIn, "k=v")
}
