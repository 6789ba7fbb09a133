// Package bench measures a Kafka-protocol cluster from a client's side.
//
// # Method
//
// A run has two phases. In the first, producers write while one consumer
// follows: that gives the write throughput, the time until a write is
// acknowledged and the time until it is read. In the second, a new consumer
// reads the same records again, so that producers do not set its pace.
//
// With a rate, each record has a time at which it is due, and latency counts
// from then. Counting from the moment of sending would hide a stall, because the
// records that it held back would each look quick.
//
// [RunQueue] measures a share group instead. It fills a topic first, and its clock
// runs from when all members have joined until every acknowledgement is confirmed.
//
// # Contract
//
//   - The topic exists already, and is left with the records in it.
//   - Records of other writers are ignored.
//   - A run yields a result only if every record was acknowledged and read twice.
//   - A run that makes no progress for Config.Timeout fails with ErrStalled.
package bench

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// Config describes a run.
type Config struct {
	// NewClient opens a client of the cluster with these further options.
	NewClient func(...kgo.Opt) (*kgo.Client, error)
	Topic     string
	// Offsets holds the end of each partition before the run.
	Offsets map[int32]int64

	// RecordBytes is the size of each value, at least MinRecordBytes.
	RecordBytes int
	// Producers stop after Records in all or after Duration. One of them is zero.
	Records  int64
	Duration time.Duration
	// Rate is in records a second, over all producers. Zero is no limit.
	Rate int64
	// Producers is the number of clients that write, at least one.
	Producers       int
	ProducerOptions []kgo.Opt

	Timeout time.Duration
	// Progress is called several times a second, from one goroutine.
	Progress func(Progress)
}

// run is the state that the goroutines of one run share.
type run struct {
	Config
	payloads *payloads
	began    time.Time

	sent, acked, followed, reread atomic.Int64
	rereadBegan                   atomic.Pointer[time.Time]
}

// Run measures the cluster. Cancelling ctx abandons the run.
func Run(ctx context.Context, config Config) (Result, error) {
	r := &run{Config: config, payloads: newPayloads(config.RecordBytes)}
	producers := make([]*producer, config.Producers)
	for i := range producers {
		p, err := newProducer(ctx, r, i)
		if err != nil {
			return Result{}, err
		}
		defer p.client.Close()
		producers[i] = p
	}

	r.began = time.Now()
	watched, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	group, ctx := errgroup.WithContext(watched)
	group.Go(func() error { return r.watch(ctx) })
	var result Result
	group.Go(func() (err error) {
		if result, err = r.measure(ctx, producers); err == nil {
			stopWatching()
		}
		return err
	})
	err := group.Wait()
	return result, err
}

func (r *run) measure(ctx context.Context, producers []*producer) (Result, error) {
	endToEnd := newHistogram()
	writing, err := r.writeAndFollow(ctx, producers, endToEnd)
	if err != nil {
		return Result{}, err
	}
	records := r.acked.Load()

	began := time.Now()
	r.rereadBegan.Store(&began)
	err = r.consume(ctx, func(time.Duration) bool { return r.reread.Add(1) < records })
	if err != nil {
		return Result{}, err
	}
	reading := time.Since(began)

	acks := newHistogram()
	for _, p := range producers {
		acks.Merge(p.latencies)
	}
	return Result{
		Records:         records,
		RecordBytes:     r.RecordBytes,
		Produce:         newThroughput(records, r.RecordBytes, writing),
		Consume:         newThroughput(records, r.RecordBytes, reading),
		AckLatency:      newLatency(acks),
		EndToEndLatency: newLatency(endToEnd),
	}, nil
}

// errCaughtUp stops a follower that read everything before the producers ended.
var errCaughtUp = errors.New("all records have been read")

// writeAndFollow runs the first phase, and returns how long the writing took.
func (r *run) writeAndFollow(ctx context.Context, producers []*producer, endToEnd *hdrhistogram.Histogram) (time.Duration, error) {
	// The total is known only once the producers stop. Each side publishes its
	// count before it reads the other's, so at least one sees that they meet.
	var total atomic.Int64
	var writing time.Duration

	phase, ctx := errgroup.WithContext(ctx)
	phase.Go(func() error {
		return r.consume(ctx, func(latency time.Duration) bool {
			recordLatency(endToEnd, latency)
			followed := r.followed.Add(1)
			return total.Load() == 0 || followed < total.Load()
		})
	})
	phase.Go(func() error {
		writers, ctx := errgroup.WithContext(ctx)
		for _, p := range producers {
			writers.Go(func() error { return p.produce(ctx) })
		}
		if err := writers.Wait(); err != nil {
			return fmt.Errorf("write to topic %q: %w", r.Topic, err)
		}
		writing = time.Since(r.began)
		total.Store(r.acked.Load())
		if r.followed.Load() >= total.Load() {
			return errCaughtUp
		}
		return nil
	})
	if err := phase.Wait(); !errors.Is(err, errCaughtUp) && err != nil {
		return 0, err
	}
	return writing, nil
}
