package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/klamm-io/klamm/internal/admin"
)

// describeGroups is MeasureLag, with a notice if the ends of some partitions are unknown.
func describeGroups(ctx context.Context, c *cluster, views []admin.GroupView, notices io.Writer) []admin.GroupDescription {
	descriptions, err := c.MeasureLag(ctx, views)
	if err != nil && !admin.IsCanceled(ctx) {
		notef(notices, "klamm: %s", escape(err.Error()))
	}
	return descriptions
}

// checkCommitted fails if a group cannot go on from its offset in one of the
// partitions. It returns how many of them have an offset.
func (c *cluster) checkCommitted(ctx context.Context, group string, partitions []admin.TopicPartition) (count int, err error) {
	// In this order, members that are at work cannot make an offset look out of range.
	starts, err := c.Offsets(ctx, c.admin.ListStartOffsets, partitions)
	if err != nil {
		return 0, err
	}
	committed, err := c.Committed(ctx, group)
	if err != nil {
		return 0, err
	}
	ends, err := c.Offsets(ctx, c.admin.ListEndOffsets, partitions)
	if err != nil {
		return 0, err
	}
	for _, tp := range partitions {
		offset, ok := committed[tp]
		if !ok {
			continue
		}
		if count++; offset < starts[tp] || offset > ends[tp] {
			return 0, fmt.Errorf("group %q is at offset %d of %s, which starts at %d and ends at %d; "+
				"'klamm group reset %s --shift 0' moves it to the nearest offset that exists", group, offset, tp, starts[tp], ends[tp], group)
		}
	}
	return count, nil
}
