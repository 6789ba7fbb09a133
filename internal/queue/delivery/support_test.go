package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/deadletter"
	"github.com/klamm-io/klamm/internal/queue/delivery"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/queue/window"
	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// latency is how long each call to the store takes.
const latency = time.Millisecond

// fixture is a partition of a real node, and is its store and its writer of dead letters.
type fixture struct {
	*delivery.Partition
	t *testing.T
	n *tn.Node

	mu                   sync.Mutex
	settings             config.ShareGroup
	epoch                int32
	start                int64
	stored               map[int64]share.Range
	calls                int
	storeErr, lettersErr error
	letters              []deadletter.Letter
}

func run(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("q", 1)
		f := &fixture{t: t, n: n, start: -1, stored: map[int64]share.Range{}, settings: config.ShareGroup{
			LockDuration: 30 * time.Second, DeliveryLimit: 5, MaxLocks: 2000, MayRenew: true, Reset: config.ShareReset{Kind: config.ResetEarliest},
		}}
		f.reopen()
		defer func() { f.Close() }()
		test(t, f)
	})
}

// reopen stands for a change of leader.
func (f *fixture) reopen() {
	if f.Partition != nil {
		f.Close()
	}
	log, err := source.NewReader(f.n.Replicas()).Open(metadata.PartitionKey{Topic: f.n.Image().Topic("q").ID})
	f.wantErr(err, nil)
	f.Partition = delivery.Open(delivery.Config{
		Log: log, Store: f, Letters: f, Logger: slog.New(slog.DiscardHandler),
		Settings: func() (settings config.ShareGroup) {
			f.with(func() { settings = f.settings })
			return settings
		},
	})
}

func (f *fixture) with(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fixture) Read(context.Context, share.Key, int32) (share.State, error) {
	time.Sleep(latency)
	f.mu.Lock()
	defer f.mu.Unlock()
	state := share.State{StateEpoch: f.epoch, Start: f.start}
	for _, offset := range slices.Sorted(maps.Keys(f.stored)) {
		if offset >= f.start {
			state.Ranges = append(state.Ranges, f.stored[offset])
		}
	}
	return state, f.storeErr
}

func (f *fixture) Write(_ context.Context, _ share.Key, update share.Update) error {
	time.Sleep(latency)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.calls++; f.storeErr != nil {
		return f.storeErr
	}
	if update.StateEpoch != f.epoch {
		return kerr.FencedStateEpoch
	}
	f.start = max(f.start, update.Start)
	for _, r := range update.Ranges {
		for offset := r.First; offset <= r.Last; offset++ {
			f.stored[offset] = share.Range{First: offset, Last: offset, Fate: r.Fate, Deliveries: r.Deliveries}
		}
	}
	return nil
}

func (f *fixture) Confirm(ctx context.Context, key share.Key, stateEpoch, _ int32) error {
	return f.Write(ctx, key, share.Update{StateEpoch: stateEpoch, Start: -1})
}

func (f *fixture) Send(_ context.Context, _ string, _ config.ShareGroup, _ *source.Log, letters []deadletter.Letter) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lettersErr == nil {
		f.letters = append(f.letters, letters...)
	}
	return f.lettersErr
}

func (f *fixture) storedStart() (start int64) {
	f.with(func() { start = f.start })
	return start
}

func (f *fixture) storeCalls() (calls int) {
	f.with(func() { calls, f.calls = f.calls, 0 })
	return calls
}

func (f *fixture) wantErr(got, want error) {
	f.t.Helper()
	if !errors.Is(got, want) {
		f.t.Fatalf("got the error %v, want %v", got, want)
	}
}

// produce writes one batch, with a record for each key.
func (f *fixture) produce(keys ...string) {
	f.t.Helper()
	var records []record.Record
	for _, key := range keys {
		records = append(records, record.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key)})
	}
	tn.Code(f.t, "the write", f.n.Client().Produce(tn.Produce("q", 0, -1, tn.Build(record.BuildOptions{}, records...))).ErrorCode, nil)
}

func (f *fixture) want(records int) delivery.Want {
	return delivery.Want{MaxRecords: records, MaxBytes: 1 << 20, Strict: true, Arrived: f.Arrive()}
}

func (f *fixture) acquire(member string, want delivery.Want) ([]delivery.Acquired, error) {
	d, err := f.Acquire(f.t.Context(), delivery.Holder{Member: member}, want)
	d.Payload.Close()
	return d.Acquired, err
}

// takes fetches up to that many records, and expects runs of first, last and deliveries.
func (f *fixture) takes(member string, records int, want string) {
	f.t.Helper()
	acquired, err := f.acquire(member, f.want(records))
	f.wantErr(err, nil)
	tn.Equal(f.t, "what "+member+" acquired", fmt.Sprint(acquired), want)
}

func (f *fixture) send(member string, first, last int64, kind int8) delivery.Receipt {
	return f.Acknowledge(delivery.Holder{Member: member}, []window.Ack{{First: first, Last: last, Types: []int8{kind}}})
}

func (f *fixture) acks(member string, first, last int64, kind int8, want error) {
	f.t.Helper()
	f.wantErr(f.send(member, first, last, kind).Wait(f.t.Context()), want)
}
