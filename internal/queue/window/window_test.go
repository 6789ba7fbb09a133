package window

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/queue/source"
)

var plain = config.ShareGroup{LockDuration: time.Minute, DeliveryLimit: 5, MaxLocks: 2000, MayRenew: true}

// endless is a window on a log without end, whose batches have 10 records and 100 bytes.
type endless struct {
	*Window
	tb  testing.TB
	key func(offset int64) uint64
	now time.Duration
}

func newEndless(tb testing.TB, settings config.ShareGroup) *endless {
	return &endless{Window: New(share.State{}, settings, &Totals{}), tb: tb}
}

func (e *endless) acquire(member string, limits Limits) []Acquired {
	for scan, ok := e.Scan(limits.MaxRecords); ok; scan, ok = e.Scan(limits.MaxRecords) {
		b := source.Batch{First: scan.From / 10 * 10, Last: scan.From/10*10 + 9, Bytes: 100}
		for offset := b.First; scan.Keys && offset <= b.Last; offset++ {
			b.Records = append(b.Records, source.Entry{Offset: offset, Key: e.key(offset)})
		}
		e.Admit(scan, []source.Batch{b}, e.now)
	}
	acquired, _ := e.Acquire(Holder{member}, limits, e.now)
	return acquired
}

func (e *endless) take(member string, records int) []Acquired {
	return e.acquire(member, Limits{MaxRecords: records, MaxBytes: math.MaxInt, Strict: true})
}

func (e *endless) ack(member string, kind int8, acquired ...Acquired) {
	e.tb.Helper()
	for _, a := range acquired {
		if err := e.Acknowledge(Holder{member}, []Ack{{a.First, a.Last, []int8{kind}}}, e.now); err != nil {
			e.tb.Fatal(err)
		}
	}
	e.Commit(e.Write(), e.now)
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Fatalf("got %v, want %s", got, want)
	}
}

func TestLimitsOfADelivery(t *testing.T) {
	for want, limits := range map[string]Limits{
		"[{0 19 1}]":           {MaxRecords: 11, MaxBytes: 1000},
		"[{0 10 1}]":           {MaxRecords: 11, MaxBytes: 1000, Strict: true, BatchSize: 1},
		"[{0 19 1} {20 29 1}]": {MaxRecords: 30, MaxBytes: 1000, BatchSize: 15},
		"[{0 29 1}]":           {MaxRecords: 99, MaxBytes: 399},
		"[{0 9 1}]":            {MaxRecords: 99, MaxBytes: 1, AtLeastOne: true},
		"[]":                   {MaxRecords: 99, MaxBytes: 99},
	} {
		expect(t, newEndless(t, plain).acquire("a", limits), want)
	}
}

func TestABadAcknowledgementChangesNothing(t *testing.T) {
	settings := plain
	settings.MayRenew = false
	e := newEndless(t, settings)
	e.take("a", 3)
	e.take("b", 3)
	for _, c := range []struct {
		ack  Ack
		want error
	}{
		{Ack{1, 3, []int8{Accept}}, kerr.InvalidRecordState},
		{Ack{7, 7, []int8{Accept}}, kerr.InvalidRecordState},
		{Ack{1, 1, []int8{Renew}}, kerr.InvalidRecordState},
		{Ack{1, math.MaxInt64, []int8{Accept}}, kerr.InvalidRequest},
		{Ack{1, 1, []int8{9}}, kerr.InvalidRequest},
		{Ack{1, 1, nil}, kerr.InvalidRequest},
		{Ack{1, 1, []int8{Accept, Accept}}, kerr.InvalidRequest},
		{Ack{0, 1, []int8{Accept}}, kerr.InvalidRequest},
		{Ack{2, 1, []int8{Accept}}, kerr.InvalidRequest},
	} {
		if err := e.Acknowledge(Holder{"a"}, []Ack{{0, 0, []int8{Accept}}, c.ack}, 0); !errors.Is(err, c.want) || e.Dirty() {
			t.Errorf("%v: %v, want %v; dirty: %v", c.ack, err, c.want, e.Dirty())
		}
	}
}

func TestAPoisonRecordDoesNotTakeItsBatchWithIt(t *testing.T) {
	const poison = 37
	e := newEndless(t, plain)
	for e.Start() < 100 {
		acquired, kind := e.acquire("a", Limits{MaxRecords: 100, MaxBytes: 1000}), Accept
		for _, a := range acquired {
			if a.First <= poison && poison <= a.Last {
				kind = Release
			}
		}
		e.ack("a", kind, acquired...)
	}
	expect(t, e.totals.Archived, "1")
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	settings := plain
	settings.Backoff, settings.MaxBackoff = time.Second, 3*time.Second
	e := newEndless(t, settings)
	for _, want := range []string{"1s", "2s", "3s", "3s"} {
		e.ack("a", Release, e.take("a", 1)...)
		at, _ := e.Deadline()
		expect(t, at-e.now, want)
		e.now = at
		e.Expire(at)
	}
	expect(t, e.take("a", 5), "[{0 0 5}]")
	expect(t, backoff(&settings, math.MaxInt16), "3s")
}

func TestAStuckRecordStopsAPlainQueue(t *testing.T) {
	e := newEndless(t, plain)
	stuck := e.take("stuck", 1)
	e.ack("a", Accept, e.take("a", 5000)...)
	expect(t, []any{e.take("a", 1), e.totals.Accepted, e.Blocked(Holder{"a"}, true), e.Blocked(Holder{"stuck"}, true)}, "[[] 1999 false true]")
	e.ack("stuck", Accept, stuck...)
	expect(t, e.take("a", 1), "[{2000 2000 1}]")
}

func TestWhatSettlesBehindAStuckRecordCostsNothing(t *testing.T) {
	settings := plain
	settings.Backoff, settings.MaxBackoff = time.Second, time.Second
	e := newEndless(t, settings)
	e.take("stuck", 1)
	for range 200 {
		e.ack("a", Accept, e.take("a", 500)...)
	}
	expect(t, []any{e.Start(), e.totals.Accepted, len(e.runs), e.Backlog(100_020)}, "[0 100000 2 20]")
}

func TestAStuckKeyFillsOnlyTheWindow(t *testing.T) {
	settings := plain
	settings.OrderByKey = true
	e := newEndless(t, settings)
	e.key = func(offset int64) uint64 { return uint64(1 + offset%2*offset) } // every other record has key 1
	e.take("stuck", 1)
	for acquired := e.take("a", 500); len(acquired) > 0; acquired = e.take("a", 500) {
		e.ack("a", Accept, acquired...)
	}
	expect(t, []any{len(e.runs), len(e.newest), e.totals.Accepted}, fmt.Sprint([]any{maxUnsettled, 1, maxUnsettled - 1}))
}

func TestReadCommittedAppliesToWhatWasAlreadyScanned(t *testing.T) {
	e := newEndless(t, plain)
	e.take("a", 1)
	settings := plain
	settings.ReadCommitted = true
	e.Configure(settings)
	scan, _ := e.Scan(1)
	e.Admit(scan, []source.Batch{{First: 0, Last: 9, Skip: true}}, 0)
	expect(t, e.take("b", 1), "[{10 10 1}]")
}

func TestSwitchingOnOrderWaitsForAllWhoHoldAKey(t *testing.T) {
	e := newEndless(t, config.ShareGroup{LockDuration: time.Minute, DeliveryLimit: 5, MaxLocks: 10})
	e.key = func(int64) uint64 { return 1 }
	first, second := e.take("a", 2), e.take("b", 2)
	e.Configure(config.ShareGroup{LockDuration: time.Minute, DeliveryLimit: 5, MaxLocks: 10, OrderByKey: true})
	expect(t, e.take("c", 5), "[]")
	e.ack("b", Accept, second...)
	expect(t, []any{e.take("c", 5), e.Blocked(Holder{"a"}, true)}, "[[] true]")
	e.ack("a", Accept, first...)
	expect(t, e.take("c", 5), "[{4 4 1}]")
}

func TestRecordsThatAreGoneAreNotCountedAsArchived(t *testing.T) {
	e := newEndless(t, plain)
	e.take("a", 1)
	e.Discard(Holder{"a"}, e.take("a", 4))
	expect(t, []any{e.Write().Ranges, e.take("a", 1), e.totals.Archived}, fmt.Sprint([]any{[]share.Range{{First: 1, Last: 4, Fate: share.Archived}}, "[{5 5 1}]", 0}))
}

func TestWhatWasRestoredAsSettledIsNotRead(t *testing.T) {
	w := New(share.State{Start: 5, Ranges: []share.Range{{First: 10, Last: 1e9, Fate: share.Acknowledged}}}, plain, &Totals{})
	scan, _ := w.Scan(100)
	expect(t, []any{scan.From, w.Backlog(1e9 + 3)}, "[5 7]")
	w.Admit(scan, []source.Batch{{First: 0, Last: 19}}, 0)
	acquired, _ := w.Acquire(Holder{"a"}, Limits{MaxRecords: 100}, 0)
	scan, _ = w.Scan(100)
	expect(t, []any{acquired, scan.From}, "[[{5 9 1}] 1000000001]")
}

func TestAHugeBatchIsTakenInParts(t *testing.T) {
	w := New(share.State{}, plain, &Totals{})
	for _, want := range []string{"[{0 9999 1}]", "[{10000 14999 1}]"} {
		scan, _ := w.Scan(1)
		w.Admit(scan, []source.Batch{{Last: 14_999}}, 0)
		acquired, _ := w.Acquire(Holder{"a"}, Limits{MaxRecords: 1}, 0)
		expect(t, acquired, want)
		(&endless{Window: w, tb: t}).ack("a", Accept, acquired...)
	}
}

func BenchmarkOneRecordByKey(b *testing.B) {
	settings := plain
	settings.OrderByKey = true
	e := newEndless(b, settings)
	e.key = func(offset int64) uint64 { return uint64(1 + offset%10_000) }
	var held [50][]Acquired
	for i := 0; b.Loop(); i = (i + 1) % len(held) {
		e.ack("a", Accept, held[i]...)
		held[i] = e.take("a", 1)
	}
}
