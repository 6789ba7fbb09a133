//go:build integration

package soak

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var groupReads = map[string]string{"classic": classicReads, "consumer": consumerReads}

// startEvents has two producers, a reader of everything, and a group on each protocol.
func (l *load) startEvents() {
	for range 2 {
		l.feed(eventTopic, 5, eventsWritten, func(h *history) *[]entry { return &h.events })
		l.workers.relay(func(ctx context.Context) { l.member(ctx, "classic") })
		l.workers.relay(func(ctx context.Context) {
			l.member(ctx, "consumer", kgo.ServerSideBalancer(), kgo.Balancers(kgo.StickyBalancer()))
		})
	}
	l.tails = append(l.tails, l.follow(eventTopic, func(r *kgo.Record) {
		l.with(func(h *history) { h.eventsRead = append(h.eventsRead, entryOf(r)) })
		l.count(eventsRead)
	}))
}

func (l *load) member(ctx context.Context, group string, protocol ...kgo.Opt) {
	client := l.connect(append(protocol, kgo.ConsumerGroup(group), kgo.ConsumeTopics(eventTopic), kgo.AutoCommitInterval(time.Second))...)
	for ; ctx.Err() == nil; sleep(ctx, beat) {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			l.with(func(h *history) { h.eventsByGroup[group] = append(h.eventsByGroup[group], entryOf(r)) })
			l.count(groupReads[group])
		})
	}
	client.Close()
	l.count(membersLeft)
}

// tail reads a topic from its start under read_committed, in no group.
type tail struct {
	topic string
	next  [partitions]atomic.Int64
}

func (l *load) follow(topic string, got func(*kgo.Record)) *tail {
	t := &tail{topic: topic}
	// Without the markers it could not tell that it has reached the end.
	client := l.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	context.AfterFunc(l.readers.ctx, client.Close)
	l.readers.every(beat, func(ctx context.Context) {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) {
			if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
				l.complain("%v", err)
			}
		})
		fetches.EachRecord(func(r *kgo.Record) {
			if !r.Attrs.IsControl() {
				got(r)
			}
			t.next[r.Partition].Store(r.Offset + 1)
		})
	})
	return t
}

// caughtUp passes once the tail has read to the end, which an open transaction prevents.
func (l *load) caughtUp(t *tail) error {
	ends, err := l.admin.ListEndOffsets(l.t.Context(), t.topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return err
	}
	for p := range int32(partitions) {
		if end, ok := ends.Lookup(t.topic, p); !ok || t.next[p].Load() < end.Offset {
			return fmt.Errorf("the reader of %s-%d is at %d of %d", t.topic, p, t.next[p].Load(), end.Offset)
		}
	}
	return nil
}

// trimmed passes once retention has dropped the first segment of each partition.
func (l *load) trimmed(topics ...string) error {
	starts, err := l.admin.ListStartOffsets(l.t.Context(), topics...)
	if err := errors.Join(err, starts.Error()); err != nil {
		return err
	}
	for _, topic := range topics {
		for p := range int32(partitions) {
			if start, _ := starts.Lookup(topic, p); start.Offset <= 0 {
				return fmt.Errorf("retention has dropped nothing of %s-%d", topic, p)
			}
		}
	}
	return nil
}
