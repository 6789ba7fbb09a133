package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/connect/internal/topiclog"
	"github.com/klamm-io/klamm/internal/partitioner"
)

const (
	// Past either bound a task waits for acknowledgements before it reads more.
	maxPendingRecords, maxPendingBytes = 16 << 10, 16 << 20
	// The most that a batch adds to its only record, and a header to its key and value.
	batchOverhead, headerOverhead = 100, 10
)

// producer tells the fate of each record that it sends.
type producer struct {
	*kgo.Client
	// answered signals that some receipt has been filled in.
	answered chan struct{}
}

// receipt has its err once done is set. So has the record its partition and offset.
type receipt struct {
	record *kgo.Record
	err    error
	done   atomic.Bool
}

func (t *task) newProducer(defaults []kgo.Opt, fixed ...kgo.Opt) (*producer, error) {
	// The partitioner and its batch size are the Java producer's.
	fixed = append(fixed, kgo.RecordPartitioner(partitioner.New(16<<10, true)),
		kgo.AllowAutoTopicCreation(), kgo.StopProducerOnDataLossDetected())
	defaults = append(defaults, kgo.MaxBufferedRecords(4*maxPendingRecords), kgo.ProducerBatchCompression(kgo.NoCompression()))
	client, err := t.r.dial(t.alive, settings.Producer, t.bound.Config, defaults, fixed...)
	return &producer{client, make(chan struct{}, 1)}, err
}

func (p *producer) send(ctx context.Context, r *kgo.Record, into *receipt) {
	into.record = r
	p.Produce(ctx, r, func(_ *kgo.Record, err error) {
		into.err = err
		into.done.Store(true)
		select {
		case p.answered <- struct{}{}:
		default:
		}
	})
}

// await is for one goroutine at a time.
func (p *producer) await(ctx context.Context, sent *receipt) error {
	for !sent.done.Load() {
		select {
		case <-p.answered:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if r := sent.record; sent.err != nil {
		return fmt.Errorf("writing a record of %d bytes to the topic %s: %w", sizeOf(r), r.Topic, sent.err)
	}
	return nil
}

// fits is asked first since the client's own refusal comes late, when later records have gone ahead.
func (p *producer) fits(r *kgo.Record) error {
	if limit, _ := p.OptValue(kgo.ProducerBatchMaxBytes).(int32); limit > 0 && sizeOf(r)+batchOverhead > int(limit) {
		return fmt.Errorf("a record of %d bytes is too large for requests of %d: raise producer.override.max.request.size and the topic's max.message.bytes", sizeOf(r), limit)
	}
	return nil
}

func sizeOf(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value) + headerOverhead
	}
	return size
}

// doubtError is a failure of the cluster, after which it is safe to start again from the committed offsets.
type doubtError struct{ error }

func (e doubtError) Unwrap() error { return e.error }

// doubt marks a client's error as such, unless it is a refusal that would come again.
func doubt(err error) error {
	refusal, refused := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil:
		return nil
	case !refused && strings.Contains(err.Error(), "invalid record partitioning choice"):
		return fmt.Errorf("the record names a partition that its topic does not have: %w", err)
	case !refused, topiclog.Passing(err), slices.Contains(doubts, refusal):
		return doubtError{err}
	}
	return err
}

var doubts = []*kerr.Error{
	kerr.InvalidProducerEpoch, kerr.ProducerFenced, kerr.InvalidTxnState, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
	kerr.OutOfOrderSequenceNumber, kerr.TransactionAbortable, kerr.OperationNotAttempted, kerr.TransactionCoordinatorFenced, kerr.UnknownServerError,
}
