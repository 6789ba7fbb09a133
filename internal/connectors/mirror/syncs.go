package mirror

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
)

const (
	syncPeriod = 250 * time.Millisecond
	// maxPendingSyncs is how many offset syncs wait at most. Leaving one out costs only precision.
	maxPendingSyncs = 10000
	// maxPartitions bounds the histories of a checkpoint task.
	maxPartitions = 200000
)

// syncWriter publishes where a task's records went.
type syncWriter struct {
	link    *link
	streams map[connect.TopicPartition]*stream
	lag     int64
	flushes schedule
	pending []*kgo.Record
	// sent has an outcome for each record of the write that is under way, and awaited is how many are to come.
	sent    chan error
	awaited int
}

func (w *syncWriter) written(p connect.TopicPartition, source, target int64) {
	s := w.streams[p]
	if span, ok := s.tracker.written(source, target, w.lag); ok {
		if len(w.pending) < maxPendingSyncs {
			w.pending = append(w.pending, offsetSync{p, span, s.copyID}.record(w.link.syncsTopic))
		} else {
			s.tracker.unsent = 1
		}
	}
}

func (w *syncWriter) due() bool { return w.flushes.due() || len(w.pending) > 0 }

// flush awaits the last write, and starts one of what waits and of each partition's latest span.
func (w *syncWriter) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchPeriod)
	defer cancel()
	if err := w.await(ctx); err != nil {
		return err
	}
	for p, s := range w.streams {
		if span, ok := s.tracker.rest(); ok {
			w.pending = append(w.pending, offsetSync{p, span, s.copyID}.record(w.link.syncsTopic))
		}
	}
	sent := make(chan error, len(w.pending))
	for _, r := range w.pending {
		w.link.syncs.client.TryProduce(context.WithoutCancel(ctx), r, func(_ *kgo.Record, err error) { sent <- err })
	}
	w.sent, w.awaited, w.pending = sent, len(w.pending), nil
	w.flushes.done()
	return nil
}

func (w *syncWriter) await(ctx context.Context) (failure error) {
	for w.awaited > 0 && ctx.Err() == nil {
		select {
		case err := <-w.sent:
			if w.awaited--; err != nil {
				failure = err
			}
		case <-ctx.Done():
		}
	}
	if failure != nil {
		// Only the latest spans are sent again, since older ones would arrive out of order.
		for _, s := range w.streams {
			s.tracker.unsent = s.tracker.current.length
		}
	} else if w.awaited > 0 {
		failure = ctx.Err()
	}
	if failure != nil {
		return w.link.syncs.failed("writing to topic "+w.link.syncsTopic, failure)
	}
	return nil
}

// syncReader follows the offset syncs.
type syncReader struct {
	link      *link
	env       connect.Env
	consumer  *kgo.Client
	histories map[connect.TopicPartition]*history
	// next is the offset to read, and end where the topic ended at the start.
	next, end int64
}

func newSyncReader(ctx context.Context, env connect.Env, l *link) (*syncReader, error) {
	found, err := l.syncs.describe(ctx, l.syncsTopic)
	if err != nil {
		return nil, err
	}
	if !found.Has(l.syncsTopic) {
		return nil, connect.Retry(fmt.Errorf("the %s cluster has no topic %s yet: run a MirrorSourceConnector with the same aliases and offset-syncs.topic.location", l.syncs.side, l.syncsTopic))
	}
	logs, err := l.syncs.logs(ctx, l.syncsTopic)
	if err != nil {
		return nil, err
	}
	log, ok := logs[connect.TopicPartition{Topic: l.syncsTopic}]
	if !ok {
		return nil, connect.Retry(fmt.Errorf("topic %s has no leader on the %s cluster", l.syncsTopic, l.syncs.side))
	}
	r := &syncReader{link: l, env: env, histories: map[connect.TopicPartition]*history{}, next: log.start, end: log.end}
	r.consumer, err = l.syncs.newClient(kgo.FetchMaxBytes(fetchBytes),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{l.syncsTopic: {0: kgo.NewOffset().AtStart()}}))
	return r, err
}

// read takes in what has arrived, or waits a little for it.
func (r *syncReader) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	fetches := r.consumer.PollFetches(ctx)
	for record := range fetches.RecordsAll() {
		r.next = record.Offset + 1
		s, ok := parseOffsetSync(record)
		if !ok {
			r.env.Logger.Warn("skipping a record that is no offset sync", "topic", record.Topic, "offset", record.Offset)
			continue
		}
		if r.histories[s.partition] == nil {
			if !r.link.policy.mirrors(s.partition.Topic) {
				continue
			}
			if len(r.histories) == maxPartitions {
				return fmt.Errorf("topic %s names more than %d partitions; narrow the setting topics", record.Topic, maxPartitions)
			}
			r.histories[s.partition] = &history{}
		}
		r.histories[s.partition].add(s.span, s.copyID)
	}
	for _, e := range fetches.Errors() {
		if !isWaitOver(e.Err) {
			return r.link.syncs.failed("reading topic "+r.link.syncsTopic, e.Err)
		}
	}
	return nil
}
