package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

// fetchWait is how long a broker may hold a fetch that has no records, and how
// long a reader waits for records before it attends to other things.
const fetchWait = 500 * time.Millisecond

// topicReader prints the records of a set of partitions.
type topicReader struct {
	cluster   *cluster
	client    *kgo.Client
	topics    kadm.TopicDetails // As they were at launch.
	spans     map[admin.TopicPartition]span
	committed bool
	printer   *recordPrinter

	// passed is told each offset before which all of a partition has been printed.
	passed func(tp admin.TopicPartition, next kgo.EpochOffset)
	// skipAdvice names the flag that takes an offset to go on from.
	skipAdvice string

	// setback is the latest error that the client is retrying.
	setback error
}

func newTopicReader(c *cluster, topics kadm.TopicDetails, spans map[admin.TopicPartition]span, committed bool, printer *recordPrinter, more ...kgo.Opt) (*topicReader, error) {
	r := &topicReader{cluster: c, topics: topics, spans: spans, committed: committed, printer: printer}
	r.passed, r.skipAdvice = func(admin.TopicPartition, kgo.EpochOffset) {}, "give --from"
	var err error
	r.client, err = c.newClient(append(more,
		kgo.FetchIsolationLevel(admin.IsolationLevel(committed)),
		kgo.FetchMaxWait(fetchWait),
		// Skipping to another offset would lose or repeat records unannounced.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// A transaction marker may be all that tells us that the end has come.
		kgo.KeepControlRecords(),
		// The protocol counts CORRUPT_MESSAGE as retriable, but a retry never mends it.
		kgo.KeepRetryableFetchErrors(),
	)...)
	return r, err
}

func (r *topicReader) close() { r.client.Close() }

// start begins to fetch the spans.
func (r *topicReader) start(spans map[admin.TopicPartition]span) {
	offsets := map[string]map[int32]kgo.Offset{}
	for tp, s := range spans {
		if offsets[tp.Topic] == nil {
			offsets[tp.Topic] = map[int32]kgo.Offset{}
		}
		offsets[tp.Topic][tp.Partition] = kgo.NewOffset().At(s.next)
	}
	r.client.AddConsumePartitions(offsets)
}

// poll waits up to fetchWait, prints what came of each span, and flushes the
// output. It reports whether any span moved.
func (r *topicReader) poll(ctx context.Context) (moved bool, err error) {
	pollCtx, cancel := context.WithTimeout(ctx, fetchWait)
	defer cancel()
	fetches := r.client.PollFetches(pollCtx)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if moved, err = r.printFetches(ctx, fetches); err != nil {
		return false, err
	}
	return moved, r.printer.out.Flush()
}

func (r *topicReader) printFetches(ctx context.Context, fetches kgo.Fetches) (moved bool, err error) {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, p := range topic.Partitions {
				tp := admin.TopicPartition{Topic: topic.Topic, Partition: p.Partition}
				advanced, err := r.print(tp, p.Records)
				if err != nil {
					return false, err
				}
				moved = moved || advanced
				if err := r.judge(ctx, tp, p.Err); err != nil {
					return false, err
				}
			}
		}
	}
	if moved {
		r.setback = nil
	}
	return moved, nil
}

// print prints the records that fall in tp's span, and advances it.
func (r *topicReader) print(tp admin.TopicPartition, records []*kgo.Record) (advanced bool, err error) {
	s, wanted := r.spans[tp]
	if !wanted || len(records) == 0 {
		return false, nil
	}
	for _, record := range records {
		if record.Offset >= s.end {
			break
		}
		if !record.Attrs.IsControl() {
			err = r.printer.print(record)
		}
		r.passed(tp, kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset + 1})
		if err != nil {
			return false, err
		}
		r.spans[tp] = span{record.Offset + 1, s.end}
	}
	r.advance(tp, records[len(records)-1].Offset+1)
	return true, nil
}

// advance moves tp's span to next, and retires it at its end.
func (r *topicReader) advance(tp admin.TopicPartition, next int64) {
	s := r.spans[tp]
	if reached := min(next, s.end); reached > s.next {
		r.passed(tp, kgo.EpochOffset{Epoch: -1, Offset: reached})
	}
	if next < s.end {
		r.spans[tp] = span{next, s.end}
		return
	}
	delete(r.spans, tp)
	// Removing the partition instead would abandon the fetches of all others.
	r.client.PauseFetchPartitions(map[string][]int32{tp.Topic: {tp.Partition}})
}

// judge returns an error if err, from fetching tp, should end the read.
func (r *topicReader) judge(ctx context.Context, tp admin.TopicPartition, err error) error {
	s, wanted := r.spans[tp]
	finished := !wanted && tp.Partition >= 0 // Errors of a whole topic or poll have no partition.
	if err == nil || finished || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return nil
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID) {
		if r.wasDeleted(ctx, tp.Topic) {
			return fmt.Errorf("topic %q was deleted while it was being read", tp.Topic)
		}
	}
	var message string
	switch {
	case errors.Is(err, kerr.OffsetOutOfRange):
		message = "the records there were deleted before they could be read"
	case errors.Is(err, kerr.CorruptMessage):
		message = "the stored records are damaged; to go on past them, " + r.skipAdvice + " the to_offset of the damage report in the node's log"
	}
	described := admin.WithMessage(err, message)
	if wanted {
		described = fmt.Errorf("cannot read %s at offset %d: %w", tp, s.next, described)
	} else if tp.Topic != "" {
		described = fmt.Errorf("cannot read topic %q: %w", tp.Topic, described)
	}
	if kerr.IsRetriable(err) && !errors.Is(err, kerr.CorruptMessage) {
		r.setback = described
		return nil
	}
	return described
}

// wasDeleted tells a deleted topic, even one made again, from a partition that
// its broker has yet to hear of.
func (r *topicReader) wasDeleted(ctx context.Context, topic string) bool {
	ctx, cancel := context.WithTimeout(ctx, admin.ReachTimeout)
	defer cancel()
	now, err := r.cluster.Topics(ctx, topic)
	if err != nil {
		_, missing := errors.AsType[admin.MissingTopicError](err)
		return missing
	}
	return now[topic].ID != r.topics[topic].ID
}
