package streams_test

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

const span10 = 10 * time.Millisecond

type windowedIDs = streams.Grouped[streams.Windowed[[]byte], int64]

var windowResults = streams.NewTopic("results", streams.SessionWindowSerde(serde.Bytes()), serde.Int64())

func windowTopology(w streams.Windows, build func(windowedIDs)) *streams.Topology {
	topology := streams.NewTopology()
	build(streams.Window(streams.GroupByKey(streams.NewStream(topology, idTopic("in"))), w))
	return topology
}

func sendAtTimes(d *streamstest.Driver, key string, times ...int64) {
	for _, ms := range times {
		streamstest.Input(d, idTopic("in")).SendAt([]byte(key), 1, time.UnixMilli(ms))
	}
}

func requireWindowResults(t *testing.T, d *streamstest.Driver, want ...string) {
	t.Helper()
	var got []string
	for _, r := range streamstest.Output(d, windowResults).Records() {
		value := fmt.Sprint(r.Value)
		if r.NullValue {
			value = "null"
		}
		got = append(got, fmt.Sprintf("%s[%d,%d]=%s@%d", r.Key.Key, r.Key.Start.UnixMilli(), r.Key.End.UnixMilli(), value, r.Time.UnixMilli()))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func sumInWindows(g windowedIDs) {
	g.Reduce("sum", func(a, b int64) int64 { return a + b }).To(windowResults)
}

func TestSessionsAreDeletedWhenTheyMerge(t *testing.T) {
	d := streamstest.New(t, windowTopology(streams.Session(span10).Grace(span10), sumInWindows))
	sendAtTimes(d, "a", 0, 0, 20, 10, 5)
	requireWindowResults(t, d, "a[0,0]=1@0", "a[0,0]=2@0", "a[20,20]=1@20",
		"a[0,0]=null@0", "a[20,20]=null@20", "a[0,20]=4@20", "a[0,20]=null@20", "a[0,20]=5@20")
}

func TestPartlyLateRecordUpdatesOnlyOpenSlidingWindows(t *testing.T) {
	d := streamstest.New(t, windowTopology(streams.Sliding(span10), sumInWindows))
	sendAtTimes(d, "a", 100, 95, 89)
	requireWindowResults(t, d, "a[90,100]=1@100", "a[90,100]=2@100", "a[96,106]=1@100")
	if drops := d.Drops(); len(drops) != 2 || drops[0].Reason != "late" || drops[1].Reason != "late" {
		t.Fatalf("dropped %v, want the window that ends at 95 and the record at 89", drops)
	}
}

func TestSkippedRecordLosesNoSession(t *testing.T) {
	d := streamstest.New(t, windowTopology(streams.Session(span10), func(g windowedIDs) {
		g.Count("n").Stream().Peek(func(_ context.Context, r streams.Record[streams.Windowed[[]byte], int64]) error {
			if r.NullValue {
				return errors.New("no deletions")
			}
			return nil
		}).To(windowResults)
	}), streamstest.WithFaults())
	sendAtTimes(d, "a", 1, math.MaxInt64, 2)
	requireWindowResults(t, d, "a[1,1]=1@1", "a[1,2]=2@2")
	if faults := d.Faults(); len(faults) != 2 {
		t.Fatalf("got %v, want the impossible time and the deletion", faults)
	}
}

func TestFinalResultKeepsItsHeaders(t *testing.T) {
	d := streamstest.New(t, windowTopology(streams.Tumbling(span10), func(g windowedIDs) { streams.UntilClosed(g.Count("n"), "final").To(windowResults) }))
	r := timedRecord{key: "a", id: 1, ms: 3}.record()
	r.Headers = []streams.Header{{Key: "trace", Value: []byte("7")}, {Key: "null"}, {Value: []byte{}}}
	streamstest.Input(d, idTopic("in")).SendRecord(r)
	d.Restart()
	sendAtTimes(d, "b", 10)
	if got := streamstest.Output(d, windowResults).Records(); len(got) != 1 || !reflect.DeepEqual(got[0].Headers, r.Headers) {
		t.Fatalf("got %+v", got)
	}
}

func TestWindowedTablesJoinThoughTheirWindowsCloseBetweenCommits(t *testing.T) {
	for _, cache := range []bool{false, true} {
		d := startAggregation(t, windowTopology(streams.Tumbling(span10), func(g windowedIDs) {
			join := func(_ streams.Windowed[[]byte], l, r int64) int64 { return 100*l + r }
			streams.JoinTables(streams.UntilClosed(g.Count("l"), "final-l"), streams.UntilClosed(g.Count("r"), "final-r").Filter(
				func(streams.Windowed[[]byte], int64) bool { return true }), "both", join).To(windowResults)
		}), 1, cache)
		sendAtTimes(d, "a", 1, 2, 15, 40)
		d.Commit()
		requireWindowResults(t, d, "a[0,10]=202@2", "a[10,20]=101@15")
	}
}

// storedEntries counts those of all stores.
func storedEntries(t *testing.T, topology *streams.Topology, d *streamstest.Driver) (entries int) {
	t.Helper()
	plan, err := (*task.Program)(topology).Plan()
	if err != nil {
		t.Fatal(err)
	}
	for _, store := range plan.Parts[0].Stores {
		table, err := task.FuncsOf(d).Table(store, 0)
		if err == nil {
			err = table.Scan(state.Range{}, func(_, _ []byte) bool { entries++; return true })
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return entries
}

func TestWindowStoresShrinkAsTimePasses(t *testing.T) {
	const keys = 200
	for _, w := range []streams.Windows{streams.Tumbling(span10), streams.Hopping(span10, span10/5), streams.Sliding(span10), streams.Session(span10)} {
		for _, cache := range []bool{false, true} {
			topology := windowTopology(w.Retain(time.Second), func(g windowedIDs) { streams.UntilClosed(g.Count("n"), "final").To(windowResults) })
			d := startAggregation(t, topology, 1, cache)
			for key := range keys {
				sendAtTimes(d, fmt.Sprint(key), 100, 103)
			}
			entriesAt := func(ms int64) int {
				for range 40 {
					sendAtTimes(d, "clock", ms)
					d.Commit()
				}
				return storedEntries(t, topology, d)
			}
			open, retained := entriesAt(103), entriesAt(1000)
			d.Restart()
			// A row has an entry in the index and, while it is open, one in UntilClosed's store.
			if expired := entriesAt(2000); open < 3*keys || retained < 2*keys || retained > open-keys+20 || expired > 16 {
				t.Errorf("%+v, cache %v: %d entries while open, %d while retained, and %d after", w, cache, open, retained, expired)
			}
		}
	}
}

func TestWindowSerdesWriteJavasBytes(t *testing.T) {
	key := streams.Windowed[string]{Key: "k", Start: time.UnixMilli(0x10).UTC(), End: time.UnixMilli(0x1a).UTC()}
	for want, s := range map[string]serde.Serde[streams.Windowed[string]]{
		"6b0000000000000010":                 streams.TimeWindowSerde(serde.String(), span10),
		"6b000000000000001a0000000000000010": streams.SessionWindowSerde(serde.String()),
	} {
		data, err := s.Append(nil, key)
		if err != nil || hex.EncodeToString(data) != want {
			t.Fatalf("wrote %x, %v; want %s", data, err, want)
		}
		if back, err := s.Decode(data); err != nil || back != key {
			t.Errorf("read %v, %v", back, err)
		}
		if _, err := s.Decode(data[2:]); err == nil {
			t.Errorf("read %x, which is too short", data[2:])
		}
	}
}

func TestWindowsArePlacedByTheirKeyAlone(t *testing.T) {
	const partitions = 7
	d := streamstest.New(t, windowTopology(streams.Tumbling(span10), func(g windowedIDs) {
		g.Count("n").Stream().Repartition("again", 0).To(windowResults)
	}), streamstest.WithPartitions(partitions))
	d.Hold()
	sendAtTimes(d, "a", 0, 10, 20, 30, 40)
	if held := d.Held(); len(held) != 1 || held[0].Index != task.PartitionOf([]byte("a"), partitions) {
		t.Fatalf("one key's windows went to %v", held)
	}
	d.Release()
	requireWindowResults(t, d, "a[0,10]=1@0", "a[10,20]=1@10", "a[20,30]=1@20", "a[30,40]=1@30", "a[40,50]=1@40")
}

func TestChangelogsOutliveWindows(t *testing.T) {
	for want, w := range map[time.Duration]streams.Windows{
		11 * time.Second:                    streams.Tumbling(10 * time.Second).Grace(time.Second).Retain(time.Second),
		time.Hour:                           streams.Hopping(time.Minute, time.Second).Retain(time.Hour),
		21*time.Second + 2*time.Millisecond: streams.Sliding(10 * time.Second).Grace(time.Second),
		11*time.Second + time.Millisecond:   streams.Session(10 * time.Second).Grace(time.Second),
	} {
		plan, err := (*task.Program)(windowTopology(w, sumInWindows)).Plan()
		if err != nil {
			t.Fatal(err)
		}
		if got := plan.Parts[0].Stores[0].Retention; got != want {
			t.Errorf("%+v is retained for %v, want %v", w, got, want)
		}
	}
}
