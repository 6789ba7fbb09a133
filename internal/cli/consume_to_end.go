package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

// readToEnd prints every span, and fails if none moves for the time limit.
func (r *topicReader) readToEnd(ctx context.Context) error {
	maps.DeleteFunc(r.spans, func(_ admin.TopicPartition, s span) bool { return s.next >= s.end })
	r.start(r.spans)

	// The clock restarts after printing, so a slow reader of our output is no stall.
	lastMoved := time.Now()
	for len(r.spans) > 0 {
		moved, err := r.poll(ctx)
		if err != nil {
			return err
		}
		switch {
		case moved || r.skipGaps(ctx):
			lastMoved = time.Now()
		case time.Since(lastMoved) >= r.cluster.timeout:
			return r.stalled()
		}
	}
	return nil
}

func (r *topicReader) stalled() error {
	tp := slices.MinFunc(slices.Collect(maps.Keys(r.spans)), admin.ComparePartitions)
	silence := fmt.Errorf("the broker sent nothing of %s from offset %d, although it ends at %d", tp, r.spans[tp].next, r.spans[tp].end)
	return fmt.Errorf("gave up after %s: %w", r.cluster.timeout, cmp.Or(r.cluster.dials.Failure(), r.setback, silence))
}

// skipGaps moves spans over offsets that hold nothing to print, and reports
// whether any moved. Compaction and aborted transactions leave such offsets. The
// client steps over them without a word, so at the end of a log they look the
// same as a slow broker. Failures are left for the client to meet and report.
func (r *topicReader) skipGaps(ctx context.Context) (moved bool) {
	ctx, cancel := context.WithTimeout(ctx, min(admin.ReachTimeout, r.cluster.timeout))
	defer cancel()
	topics, err := r.cluster.Topics(ctx, r.topics.Names()...)
	if err != nil {
		return false
	}
	for tp, s := range r.spans {
		if p, ok := topics[tp.Topic].Partitions[tp.Partition]; ok && p.Leader >= 0 {
			if next := r.gapEnd(ctx, p.Leader, tp, s.next); next > s.next {
				r.advance(tp, next)
				moved = true
			}
		}
	}
	return moved
}

// gapEnd fetches once at offset, and returns an offset before which there is
// certainly nothing more to print.
func (r *topicReader) gapEnd(ctx context.Context, leader int32, tp admin.TopicPartition, offset int64) int64 {
	records, next, err := r.cluster.FetchOnce(ctx, leader, r.topics[tp.Topic].ID, tp, offset, r.committed)
	if err != nil {
		return offset
	}
	if i := slices.IndexFunc(records, func(record *kgo.Record) bool { return !record.Attrs.IsControl() }); i >= 0 {
		return records[i].Offset
	}
	return next
}
