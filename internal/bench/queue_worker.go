package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// drain runs the consumers, and returns when the last acknowledgement was confirmed.
// It calls over before they leave the group, which is no part of the run.
func (r *queueRun) drain(ctx context.Context, over func()) (ended time.Time, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	polling, stopPolling := context.WithCancel(ctx)
	defer stopPolling()
	var working, leaving sync.WaitGroup
	defer leaving.Wait()
	for range r.Consumers {
		w := &worker{run: r, allDone: stopPolling}
		if w.client, err = r.NewClient(w.options(fail)...); err != nil {
			fail(err)
			break
		}
		defer leaving.Go(w.client.Close)
		working.Go(func() {
			err := w.consume(polling)
			if err == nil {
				err = w.client.FlushAcks(ctx)
			}
			if err != nil {
				fail(err)
			}
		})
	}
	working.Wait()
	if ended, err = time.Now(), context.Cause(ctx); err == nil {
		over()
	}
	return ended, err
}

// worker is one member of the group.
type worker struct {
	run     *queueRun
	client  *kgo.Client
	joined  sync.Once
	allDone func()
}

func (w *worker) options(fail func(error)) []kgo.Opt {
	r := w.run
	options := []kgo.Opt{
		kgo.ShareGroup(r.Group), kgo.ConsumeTopics(r.Topic), kgo.ShareMaxRecords(int32(r.MaxRecords)), kgo.WithHooks(w),
		// The last acknowledgements wait behind a fetch that finds nothing, inside the time measured.
		kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			if err := results.Error(); err != nil {
				fail(fmt.Errorf("acknowledge records of topic %q: %w", r.Topic, err))
			}
		}),
	}
	if r.Strict {
		options = append(options, kgo.ShareMaxRecordsStrict())
	}
	return options
}

// OnBrokerWrite implements kgo.HookBrokerWrite. A member's first fetch is the only sign that it has been given a partition.
func (w *worker) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if r := w.run; key == kmsg.ShareFetch.Int16() {
		w.joined.Do(func() {
			if r.joined.Add(1) == int64(r.Consumers) {
				r.began = time.Now()
				close(r.allJoined)
			}
		})
	}
}

// consume works until ctx ends.
func (w *worker) consume(ctx context.Context) error {
	r := w.run
	for {
		fetches := w.client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		for _, failure := range fetches.Errors() {
			if !kerr.IsRetriable(failure.Err) || errors.Is(failure.Err, kerr.CorruptMessage) {
				return fmt.Errorf("read topic %q as share group %q: %w", r.Topic, r.Group, failure.Err)
			}
		}
		select {
		case <-r.allJoined:
		case <-ctx.Done():
			return nil
		}
		if err := w.process(ctx, fetches); err != nil {
			return err
		}
		w.client.MarkAcks(kgo.AckAccept)
	}
}

func (w *worker) process(ctx context.Context, fetches kgo.Fetches) error {
	// Work counts from the poll, so that timers that fire late do not add up.
	r, due := w.run, time.Now()
	for record := range fetches.RecordsAll() {
		if len(record.Value) != r.RecordBytes || binary.BigEndian.Uint64(record.Value) >= uint64(r.Records) {
			return fmt.Errorf("offset %d of topic %q is not a record of this run", record.Offset, r.Topic)
		}
		n := int64(binary.BigEndian.Uint64(record.Value))
		if ahead := n - r.Keys; r.Ordered && ahead >= 0 && r.finished[ahead/64].Load()&(1<<(ahead%64)) == 0 {
			return fmt.Errorf("offset %d of topic %q came before the record ahead of it with key %s was done", record.Offset, r.Topic, record.Key)
		}
		if r.Work > 0 {
			due = due.Add(r.Work)
			select {
			case <-time.After(time.Until(due)):
			case <-ctx.Done():
				return nil
			}
		}
		if record.DeliveryCount() > 1 {
			r.redelivered.Add(1)
		}
		if bit := uint64(1) << (n % 64); r.finished[n/64].Or(bit)&bit == 0 && r.done.Add(1) == r.Records {
			w.allDone()
		}
	}
	return nil
}
