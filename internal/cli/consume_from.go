package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/internal/admin"
)

func parseOrigin(flag, text string, now time.Time) (admin.Origin, error) {
	if o, ok := admin.ParseOrigin(text, now); ok {
		return o, nil
	}
	return admin.Origin{}, usagef("--%s takes start, end, an offset (42), a count back from the end (-10), "+
		"a time with its zone (2026-01-31T09:30:00Z) or an age (15m, 2h, 7d), not %q", flag, text)
}

// span is the part of a partition that is still to be read.
type span struct {
	next int64
	end  int64 // The offset after the last that existed at launch.
}

// spansFrom finds where to begin and end in each partition. It also lists those
// that end early, at an open transaction.
func spansFrom(ctx context.Context, c *cluster, o admin.Origin, partitions []admin.TopicPartition, committed bool) (spans map[admin.TopicPartition]span, held []admin.TopicPartition, err error) {
	starts, err := c.Offsets(ctx, c.admin.ListStartOffsets, partitions)
	if err != nil {
		return nil, nil, err
	}
	logEnds, err := c.Offsets(ctx, c.admin.ListEndOffsets, partitions)
	if err != nil {
		return nil, nil, err
	}
	ends := logEnds
	if committed {
		if ends, err = c.Offsets(ctx, c.admin.ListCommittedOffsets, partitions); err != nil {
			return nil, nil, err
		}
	}
	if o.Kind == admin.FromTime {
		if starts, err = c.OffsetsAt(ctx, o.Value, partitions); err != nil {
			return nil, nil, err
		}
	}

	spans = make(map[admin.TopicPartition]span, len(partitions))
	for _, tp := range partitions {
		s := span{next: starts[tp], end: ends[tp]}
		switch o.Kind {
		case admin.FromStart, admin.FromTime:
		case admin.FromTail:
			s.next = max(s.next, s.end-o.Value)
		case admin.FromOffset:
			if o.Value < starts[tp] || o.Value > logEnds[tp] {
				return nil, nil, outOfRangeError(o.Value, tp, starts[tp], logEnds[tp], len(partitions) > 1)
			}
			s.next = o.Value
		}
		if spans[tp] = s; s.end < logEnds[tp] {
			held = append(held, tp)
		}
	}
	return spans, held, nil
}

func outOfRangeError(offset int64, tp admin.TopicPartition, start, end int64, several bool) error {
	advice := "--from start reads all that it holds"
	if several {
		advice = "each partition has its own offsets, so choose one with --partition"
	}
	return fmt.Errorf("offset %d is outside %s, which starts at %d and ends at %d; %s", offset, tp, start, end, advice)
}
