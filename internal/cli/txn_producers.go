package cli

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/admin"
)

// partitionProducers has nil for what the cluster cannot say.
type partitionProducers struct {
	Topic        string              `json:"topic"`
	Partition    int32               `json:"partition"`
	StableOffset *int64              `json:"stable_offset"`
	EndOffset    *int64              `json:"end_offset"`
	Producers    []partitionProducer `json:"producers"`
}

// partitionProducer is an idempotent or transactional producer that a partition
// remembers. It has nil for what does not exist.
type partitionProducer struct {
	ProducerID       int64   `json:"producer_id"`
	Epoch            int16   `json:"producer_epoch"`
	ID               *string `json:"transactional_id"`
	LastSequence     *int32  `json:"last_sequence"`
	LastTimestamp    *int64  `json:"last_timestamp"`
	CoordinatorEpoch *int32  `json:"coordinator_epoch"`
	// StartOffset is that of the first record of its open transaction.
	StartOffset *int64 `json:"start_offset"`
}

func showProducers(ctx context.Context, c *cluster, cmd *cobra.Command, topic string, chosen []int32, asJSON bool) error {
	_, partitions, err := c.Partitions(ctx, []string{topic}, chosen)
	if err != nil {
		return err
	}
	producers, err := c.Producers(ctx, partitions)
	soon, cancel := context.WithTimeout(ctx, admin.ReachTimeout)
	defer cancel()
	ends, endsErr := c.LogEnds(soon, topic)
	ids := transactionalIDs(ctx, c, producers, cmd.ErrOrStderr())

	described := make([]partitionProducers, len(partitions))
	for i, tp := range partitions {
		d := partitionProducers{Topic: tp.Topic, Partition: tp.Partition}
		if d.StableOffset, d.EndOffset = ends.Of(tp); d.StableOffset == nil {
			err = cmp.Or(err, admin.UnknownEndError(tp, endsErr))
		}
		if _, answered := producers[tp]; answered {
			d.Producers = []partitionProducer{}
		}
		for _, p := range producers[tp] {
			d.Producers = append(d.Producers, partitionProducer{
				p.ProducerID, p.ProducerEpoch, ids[p.ProducerID], admin.IfSet(p.LastSequence), admin.IfSet(p.LastTimestamp),
				admin.IfSet(p.CoordinatorEpoch), admin.IfSet(p.CurrentTxnStartOffset),
			})
		}
		described[i] = d
	}
	switch {
	case admin.IsCanceled(ctx):
		return ctx.Err()
	case asJSON:
		return cmp.Or(err, writeJSON(cmd.OutOrStdout(), described))
	default:
		return cmp.Or(err, writeProducers(cmd.OutOrStdout(), described))
	}
}

// transactionalIDs names the producers that a coordinator knows. The names are
// a convenience, so a coordinator in trouble costs only a notice.
func transactionalIDs(ctx context.Context, c *cluster, producers map[admin.TopicPartition][]kadm.DescribedProducer, notices io.Writer) map[int64]*string {
	var wanted []int64
	for _, list := range producers {
		for _, p := range list {
			wanted = append(wanted, p.ProducerID)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, admin.ReachTimeout)
	defer cancel()
	listed, err := c.admin.ListTransactions(ctx, slices.Compact(slices.Sorted(slices.Values(wanted))), nil)
	if err != nil && !admin.IsCanceled(ctx) {
		notef(notices, "klamm: some transactional ids are unknown: %s", escape(admin.BriefCause(admin.FirstShardError(err))))
	}
	ids := make(map[int64]*string, len(listed))
	for id, t := range listed {
		ids[t.ProducerID] = &id
	}
	return ids
}

func writeProducers(w io.Writer, described []partitionProducers) error {
	partitions := newTable("PARTITION", "STABLE", "END")
	producers := newTable("PARTITION", "PRODUCER", "EPOCH", "ID", "LAST-SEQUENCE", "LAST-WRITE", "START-OFFSET")
	for _, d := range described {
		partition := optionalCell(&d.Partition)
		partitions.row(partition, optionalCell(d.StableOffset), optionalCell(d.EndOffset))
		for _, p := range d.Producers {
			producers.row(partition, optionalCell(&p.ProducerID), optionalCell(&p.Epoch), optionalCell(p.ID),
				optionalCell(p.LastSequence), timeCell(p.LastTimestamp), optionalCell(p.StartOffset))
		}
	}
	return writeTables(w, partitions, producers)
}
