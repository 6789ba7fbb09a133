package streams_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

func wantViewed[K, V any](t *testing.T, view *streams.View[K, V], key K, want string) {
	t.Helper()
	if value, found, err := view.Get(key); fmt.Sprintf("%v %t", value, found) != want || err != nil {
		t.Errorf("%v is %v %t (%v), want %s", key, value, found, err, want)
	}
}

func lastError[T any](seq iter.Seq2[T, error]) (last error) {
	for _, err := range seq {
		last = err
	}
	return last
}

func TestViewsSeeCommittedRows(t *testing.T) {
	top := streams.NewTopology()
	rows := streams.NewTable(top, plainIn, "rows")
	lengths := streams.MapTable(rows.Filter(func(_, v string) bool { return v != "hidden" }), func(_, v string) int { return len(v) })
	global := streams.NewGlobalTable(top, plainTopic("global"), "global")
	d := streamstest.New(t, top, streamstest.WithPartitions(5), streamstest.WithCache())
	view, derived := streams.NewView(d, rows), streams.NewView(d, lengths)
	sendPlain(d, plainIn, "a=one", "ab=hidden", "b=three", "c=gone", "c=~")
	sendPlain(d, plainTopic("global"), "x=1", "y=2", "y=~", "~=3")
	wantViewed(t, view, "a", " false")
	d.Commit()
	wantViewed(t, view, "a", "one true")
	wantViewed(t, view, "c", " false")
	wantViewed(t, derived, "b", "5 true")
	wantViewed(t, derived, "ab", "0 false")
	wantViewed(t, streams.NewView(d, global), "x", "1 true")
	counts := fmt.Sprint(len(allEntries(t, view.All())), len(allEntries(t, derived.All())), len(allEntries(t, view.Prefix("a"))),
		len(allEntries(t, view.Range("ab", "b"))), len(allEntries(t, view.Range("b", "a"))), len(allEntries(t, streams.NewView(d, global).All())))
	if counts != "3 2 2 2 0 1" {
		t.Errorf("the iterators yield %s entries", counts)
	}
	for _, err := range view.All() {
		if err != nil {
			t.Error(err)
		}
		break // Going on to the next partition would panic.
	}
}

func TestViewFindsAStoreKeyByTheBytesOfItsTopic(t *testing.T) {
	top, decimal := streams.NewTopology(), streams.NewTopic("in", serde.Decimal(), serde.String())
	store := streams.NewKeyValueStore[int64, int32](top, "partitions")
	streams.Process(streams.NewStream(top, decimal), "p", func(t *plainTask) streams.Processor[int64, string] {
		s := store.Open(t)
		return func(_ context.Context, r streams.Record[int64, string]) error { return s.Put(r.Key, t.Partition()) }
	}, store)
	d := streamstest.New(t, top, streamstest.WithPartitions(16))
	view := streams.NewView(d, store)
	for key := range int64(20) {
		streamstest.Input(d, decimal).Send(key, "")
		partition := task.PartitionOf(fmt.Append(nil, key), 16)
		wantViewed(t, view, key, fmt.Sprint(partition, true))
		wantViewed(t, view.Partition((partition+1)%16), key, "0 false")
	}
}

func TestViewOfWindows(t *testing.T) {
	top := streams.NewTopology()
	windows := streams.Tumbling(10 * time.Millisecond).Retain(30 * time.Millisecond)
	counts := streams.Window(streams.GroupByKey(streams.NewStream(top, plainIn)), windows).Count("counts")
	final := streams.UntilClosed(counts, "final")
	d := streamstest.New(t, top, streamstest.WithPartitions(3))
	sendPlain(d, plainIn, "a=v@1", "ab=v@1", "a=v@11", "a=v@12", "a=v@21", "a=v@31")
	view := streams.NewView(d, counts)
	model := map[timedKey]int64{timedKeyOf("a", 10, 20): 2, timedKeyOf("a", 20, 30): 1}
	found := allEntries(t, streams.WindowsOf(view, "a", time.Time{}, time.UnixMilli(20)))
	if len(found) != 2 || model[found[0].Key] != 2 || model[found[1].Key] != 1 {
		t.Errorf("found %v", found)
	}
	wantViewed(t, view, timedKeyOf("a", 30, 40), "1 true")
	wantViewed(t, view, timedKeyOf("a", 0, 10), "0 false")
	if all := allEntries(t, view.All()); len(all) < 3 {
		t.Errorf("all windows are %v", all)
	}
	wantErrorWith(t, lastError(streams.NewView(d, final).All()), "no store to query")
}

// partialHost has partition 0 of a driver, and gives an error for the others.
func partialHost(d *streamstest.Driver, others error) streams.Host {
	funcs := task.FuncsOf(d)
	table := funcs.Table
	funcs.Table = func(s *graph.Store, partition int32) (state.Reader, error) {
		if partition > 0 {
			return nil, others
		}
		return table(s, partition)
	}
	funcs.Owner = func(_ *graph.Store, partition int32) (task.Owner, error) {
		return task.Owner{Endpoint: fmt.Sprint("host", partition), Local: partition == 0}, nil
	}
	return new(task.NewHost(funcs))
}

func TestViewOfPartitionsElsewhere(t *testing.T) {
	top := streams.NewTopology()
	rows := streams.NewTable(top, plainIn, "rows")
	d := streamstest.New(t, top, streamstest.WithPartitions(2))
	view, local := streams.NewView(partialHost(d, streams.ErrNotHere), rows), 0
	for key := range strings.SplitSeq("abcdefgh", "") {
		sendPlain(d, plainIn, key+"=v")
		owner, ownerErr := view.Owner(key)
		_, found, err := view.Get(key)
		if ownerErr != nil || found != owner.Local || errors.Is(err, streams.ErrNotHere) != (owner.Endpoint == "host1") {
			t.Errorf("%s is on %+v (%v), and found is %t (%v)", key, owner, ownerErr, found, err)
		}
		if found {
			local++
		}
	}
	if all := allEntries(t, view.All()); len(all) != local || local == 0 || local == 8 {
		t.Errorf("%d keys are local, and All yields %v", local, all)
	}
	wantErrorWith(t, lastError(view.Partition(1).All()), streams.ErrNotHere.Error())
	wantErrorWith(t, lastError(view.Partition(2).All()), "no partition 2")
	wantErrorWith(t, lastError(streams.NewView(partialHost(d, streams.ErrNotReady), rows).All()), streams.ErrNotReady.Error())
	wantErrorWith(t, lastError(streams.NewView(d, streams.NewTable(streams.NewTopology(), plainIn, "foreign")).All()), "uses the store foreign")
}
