package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

const (
	// queueBatchBytes is the default of Java's producer. Brokers hand out whole batches unless told to be strict.
	queueBatchBytes = 16 << 10
	// joinTime allows for a few heartbeats, which is how members learn of their partitions.
	joinTime = 15 * time.Second
)

// QueueConfig describes a run against a share group.
type QueueConfig struct {
	// NewClient opens a client of the cluster with these further options.
	NewClient func(...kgo.Opt) (*kgo.Client, error)
	// Topic has no records. Group is new, and set to start from the earliest offset.
	Topic, Group string

	// RecordBytes is the size of each value, at least MinRecordBytes.
	RecordBytes int
	Records     int64
	// Keys is the number of keys, which the records take in turn. Zero gives null keys.
	Keys int64
	// Ordered fails the run if a record is begun before the one ahead of it with its key is done.
	Ordered bool

	Consumers int
	// Work is how long a consumer waits over each record.
	Work time.Duration
	// MaxRecords is what a consumer asks for at once. Unless Strict, it may get the rest of a batch too.
	MaxRecords int
	Strict     bool

	Timeout time.Duration
	// Progress is called several times a second, from one goroutine.
	Progress func(Progress)
}

// QueueResult is what a run against a share group measured.
type QueueResult struct {
	Records     int64 `json:"records"`
	RecordBytes int   `json:"record_bytes"`
	// Began is when all consumers had joined. Consume lasts from then until every acknowledgement was confirmed.
	Began       time.Time  `json:"began"`
	Consume     Throughput `json:"consume"`
	Redelivered int64      `json:"redelivered"`
	// IdealRate is the records a second of consumers that never wait. It and ShareOfIdeal are zero without Work.
	IdealRate    float64 `json:"ideal_records_per_second"`
	ShareOfIdeal float64 `json:"share_of_ideal"`
}

// queueRun is the state that the goroutines of one run share.
type queueRun struct {
	QueueConfig
	// finished has a bit for each record.
	finished []atomic.Uint64

	written, joined, done, redelivered atomic.Int64
	// began is set before allJoined closes.
	began     time.Time
	allJoined chan struct{}
}

// RunQueue fills a topic, and then times a share group that accepts all of it. Cancelling ctx abandons the run.
func RunQueue(ctx context.Context, config QueueConfig) (QueueResult, error) {
	r := &queueRun{QueueConfig: config, finished: make([]atomic.Uint64, config.Records/64+1), allJoined: make(chan struct{})}
	watched, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	group, ctx := errgroup.WithContext(watched)
	group.Go(func() error { return r.watch(ctx) })
	var ended time.Time
	group.Go(func() (err error) {
		if err = r.fill(ctx); err != nil {
			return fmt.Errorf("write to topic %q: %w", r.Topic, err)
		}
		ended, err = r.drain(ctx, stopWatching)
		return err
	})
	if err := group.Wait(); err != nil {
		return QueueResult{}, err
	}
	result := QueueResult{
		Records: r.Records, RecordBytes: r.RecordBytes, Began: r.began,
		Consume: newThroughput(r.Records, r.RecordBytes, ended.Sub(r.began)), Redelivered: r.redelivered.Load(),
	}
	if r.Work > 0 {
		result.IdealRate = float64(r.Consumers) / r.Work.Seconds()
		result.ShareOfIdeal = result.Consume.RecordsPerSecond / result.IdealRate
	}
	return result, nil
}

// fill writes the records, each of whose values starts with its number.
func (r *queueRun) fill(ctx context.Context) error {
	client, err := r.NewClient(
		kgo.DefaultProduceTopic(r.Topic), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MaxBufferedBytes(max(bufferBytes, 2*r.RecordBytes)),
		kgo.ProducerBatchMaxBytes(int32(max(queueBatchBytes, r.RecordBytes+batchOverheadBytes))),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acknowledge := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
			return
		}
		r.written.Add(1)
	}
	payloads := newPayloads(r.RecordBytes)
	for n := int64(0); n < r.Records && ctx.Err() == nil; n++ {
		record := &kgo.Record{Value: make([]byte, r.RecordBytes)}
		payloads.fill(record.Value, 0)
		binary.BigEndian.PutUint64(record.Value, uint64(n))
		if r.Keys > 0 {
			record.Key = strconv.AppendInt(nil, n%r.Keys, 10)
		}
		client.Produce(ctx, record, acknowledge)
	}
	_ = client.Flush(ctx) // It fails only when ctx ends, whose cause says more.
	return context.Cause(ctx)
}

// watch reports progress until ctx ends, and fails if the run stalls.
func (r *queueRun) watch(ctx context.Context) error {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	started := time.Now()
	clock := stallClock{since: started}
	for {
		var now time.Time
		select {
		case <-ctx.Done():
			return nil
		case now = <-ticker.C:
		}
		written, joined, done := r.written.Load(), r.joined.Load(), r.done.Load()
		at, limit := Progress{Phase: PhaseProduce, Records: written, Elapsed: now.Sub(started)}, r.Timeout+joinTime
		select {
		case <-r.allJoined:
			at, limit = Progress{Phase: PhaseConsume, Records: done, Elapsed: now.Sub(r.began)}, r.Timeout+r.Work
		default:
		}
		at.Fraction = float64(at.Records) / float64(r.Records)
		r.Progress(at)
		if count := written + joined + done; clock.stalledFor(now, count, count+1) >= limit {
			return fmt.Errorf("%w for %s, with %d of %d records written, %d of %d consumers joined and %d records done",
				ErrStalled, limit, written, r.Records, joined, r.Consumers, done)
		}
	}
}
