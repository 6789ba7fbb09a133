package connectors

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

// maxReadBytes bounds the reading for one page. It is about 200,000 statuses.
const maxReadBytes = 64 << 20

var (
	errNoStatuses = errors.New("it holds other records than the statuses of Connect")
	errTooLong    = fmt.Errorf("it holds more than the %d MiB that the console reads; check that its cleanup.policy is compact, and lower its segment.bytes", maxReadBytes>>20)
)

// reader reads one status topic from its start to where it ended when the reading began.
type reader struct {
	cluster   *admin.Cluster
	admin     *kadm.Client
	leftBytes int
}

// read returns the statuses of the partitions that it read to their ends, beside the
// error if that is not all. Part of a partition would show old states as current.
func (r *reader) read(ctx context.Context, topic string) (statuses, error) {
	details, partitions, err := r.cluster.Partitions(ctx, []string{topic}, nil)
	if err != nil {
		return nil, err
	}
	starts, err := r.cluster.Offsets(ctx, r.admin.ListStartOffsets, partitions)
	if err != nil {
		return nil, err
	}
	ends, err := r.cluster.Offsets(ctx, r.admin.ListEndOffsets, partitions)
	if err != nil {
		return nil, err
	}
	all := statuses{}
	var failure error
	for _, tp := range partitions {
		found, err := r.readPartition(ctx, details[topic], tp, starts[tp], ends[tp])
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("cannot read topic %q: %w", topic, r.cluster.Explain(err)))
		}
		if errors.Is(err, errNoStatuses) {
			break
		}
		maps.Copy(all, found)
	}
	return all, failure
}

func (r *reader) readPartition(ctx context.Context, topic kadm.TopicDetail, tp admin.TopicPartition, start, end int64) (statuses, error) {
	found := statuses{}
	for offset := start; offset < end; {
		if r.leftBytes <= 0 {
			return nil, errTooLong
		}
		records, next, err := r.cluster.FetchOnce(ctx, topic.Partitions[tp.Partition].Leader, topic.ID, tp, offset, false)
		switch {
		case err != nil:
			return nil, err
		case next <= offset: // Compaction has removed the rest.
			return found, nil
		case offset == start && len(records) > 0 && !slices.ContainsFunc(records, isStatus):
			return nil, errNoStatuses
		}
		for _, record := range records {
			r.leftBytes -= admin.DecodedSize(record)
			found.apply(record)
		}
		offset = next
	}
	return found, nil
}

func isStatus(r *kgo.Record) bool { return bytes.HasPrefix(r.Key, []byte(statusPrefix)) }
