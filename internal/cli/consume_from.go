package cli

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

type originKind int

const (
	fromStart  originKind = iota
	fromOffset            // The value is the offset.
	fromTail              // The value is how many offsets before the end.
	fromTime              // The value is in milliseconds since 1970.
)

// origin is where --from, or --to of a reset, says to begin in each partition.
type origin struct {
	kind  originKind
	value int64
}

// parseOrigin keeps the forms apart: a bare number is always an offset, a
// duration always has a unit, and a time always has a zone.
func parseOrigin(flag, text string, now time.Time) (origin, error) {
	switch text {
	case "start":
		return origin{kind: fromStart}, nil
	case "end":
		return origin{kind: fromTail}, nil
	}
	digits, negative := strings.CutPrefix(text, "-")
	if n, err := strconv.ParseUint(digits, 10, 63); err == nil {
		if negative {
			return origin{fromTail, int64(n)}, nil
		}
		return origin{fromOffset, int64(n)}, nil
	}
	// To ListOffsets, a negative time is a special request.
	if t, err := parseTime(text); err == nil {
		return origin{fromTime, max(t.UnixMilli(), 0)}, nil
	}
	if age, ok := parseAge(strings.TrimSuffix(text, " ago")); ok {
		return origin{fromTime, max(now.Add(-age).UnixMilli(), 0)}, nil
	}
	return origin{}, usagef("--%s takes start, end, an offset (42), a count back from the end (-10), "+
		"a time with its zone (2026-01-31T09:30:00Z) or an age (15m, 2h, 7d), not %q", flag, text)
}

// parseAge reads a Go duration or a whole number of days, without a sign.
func parseAge(text string) (time.Duration, bool) {
	const day = 24 * time.Hour
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(digits, 10, 63)
		return time.Duration(min(days, uint64(math.MaxInt64/day))) * day, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age > 0 && !strings.HasPrefix(text, "+")
}

// span is the part of a partition that is still to be read.
type span struct {
	next int64
	end  int64 // The offset after the last that existed at launch.
}

// spans finds where to begin and end in each partition. It also lists those
// that end early, at an open transaction.
func (o origin) spans(ctx context.Context, c *cluster, partitions []topicPartition, committed bool) (spans map[topicPartition]span, held []topicPartition, err error) {
	starts, err := c.offsets(ctx, c.admin.ListStartOffsets, partitions)
	if err != nil {
		return nil, nil, err
	}
	logEnds, err := c.offsets(ctx, c.admin.ListEndOffsets, partitions)
	if err != nil {
		return nil, nil, err
	}
	ends := logEnds
	if committed {
		if ends, err = c.offsets(ctx, c.admin.ListCommittedOffsets, partitions); err != nil {
			return nil, nil, err
		}
	}
	if o.kind == fromTime {
		if starts, err = c.offsetsAt(ctx, o.value, partitions); err != nil {
			return nil, nil, err
		}
	}

	spans = make(map[topicPartition]span, len(partitions))
	for _, tp := range partitions {
		s := span{next: starts[tp], end: ends[tp]}
		switch o.kind {
		case fromStart, fromTime:
		case fromTail:
			s.next = max(s.next, s.end-o.value)
		case fromOffset:
			if o.value < starts[tp] || o.value > logEnds[tp] {
				return nil, nil, outOfRangeError(o.value, tp, starts[tp], logEnds[tp], len(partitions) > 1)
			}
			s.next = o.value
		}
		if spans[tp] = s; s.end < logEnds[tp] {
			held = append(held, tp)
		}
	}
	return spans, held, nil
}

func outOfRangeError(offset int64, tp topicPartition, start, end int64, several bool) error {
	advice := "--from start reads all that it holds"
	if several {
		advice = "each partition has its own offsets, so choose one with --partition"
	}
	return fmt.Errorf("offset %d is outside %s, which starts at %d and ends at %d; %s", offset, tp, start, end, advice)
}
