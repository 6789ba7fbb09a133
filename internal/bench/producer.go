package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// bufferBytes bounds a producer's unacknowledged records. Without a rate the
	// buffer stays full, and the wait in it is most of the latency.
	bufferBytes = 16 << 20
	// batchBytes fits a broker's default max.message.bytes.
	batchBytes         = 1_000_000
	batchOverheadBytes = 1024
)

// producer writes every Producers-th record of the run, starting with its index.
type producer struct {
	run    *run
	index  int
	client *kgo.Client
	// latencies needs no lock: a client calls back for one record at a time.
	latencies *hdrhistogram.Histogram
	// spare recycles records, so that the collector stays out of the figures.
	spare sync.Pool
}

// newProducer connects ahead of the run, to keep that out of the first latencies.
func newProducer(ctx context.Context, r *run, index int) (*producer, error) {
	client, err := r.NewClient(slices.Concat(r.ProducerOptions, []kgo.Opt{
		kgo.DefaultProduceTopic(r.Topic),
		kgo.MaxBufferedBytes(max(bufferBytes, 2*r.RecordBytes)),
		kgo.ProducerBatchMaxBytes(int32(max(batchBytes, r.RecordBytes+batchOverheadBytes))),
	})...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	if err := client.EnsureProduceConnectionIsOpen(ctx, -1); err != nil {
		client.Close()
		return nil, fmt.Errorf("connect a producer: %w", err)
	}
	return &producer{run: r, index: index, client: client, latencies: newHistogram()}, nil
}

// produce writes this producer's share and waits for it to be acknowledged.
func (p *producer) produce(ctx context.Context) error {
	r := p.run
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acknowledge := func(record *kgo.Record, err error) {
		if err != nil {
			fail(err)
			return
		}
		due, _ := r.payloads.due(record.Value)
		recordLatency(p.latencies, time.Since(r.began)-due)
		r.acked.Add(1)
		p.spare.Put(record)
	}

	for n := int64(p.index); ctx.Err() == nil; n += int64(r.Producers) {
		now := time.Since(r.began)
		due, more := r.schedule(n, now)
		if !more {
			break
		}
		if due > now {
			select {
			case <-time.After(due - now):
			case <-ctx.Done():
			}
		}
		record := p.blankRecord()
		r.payloads.fill(record.Value, due)
		r.sent.Add(1)
		p.client.Produce(ctx, record, acknowledge)
	}
	_ = p.client.Flush(ctx) // It fails only when ctx ends, whose cause says more.
	return context.Cause(ctx)
}

func (p *producer) blankRecord() *kgo.Record {
	if record, ok := p.spare.Get().(*kgo.Record); ok {
		*record = kgo.Record{Value: record.Value}
		return record
	}
	return &kgo.Record{Value: make([]byte, p.run.RecordBytes)}
}

// schedule says when the run's nth record is due, and whether it is to be sent
// at all. Both times count from the start of the run.
func (c *Config) schedule(n int64, now time.Duration) (due time.Duration, more bool) {
	due = now
	if c.Rate > 0 {
		due = time.Duration(float64(n) / float64(c.Rate) * float64(time.Second))
	}
	if c.Records > 0 {
		return due, n < c.Records
	}
	// However short the run, it has a record to measure.
	return due, n == 0 || max(due, now) < c.Duration
}
