package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// addPartitionState fills in what takes more than a Metadata request. Offsets
// need a leader and reassignments a controller. When either is missing is just
// when someone needs the rest, so each part may fail by itself, and soon.
func addPartitionState(ctx context.Context, c *cluster, descriptions []topicDescription, notices io.Writer) {
	ctx, cancel := context.WithTimeout(ctx, admin.ReachTimeout)
	defer cancel()
	names := make([]string, len(descriptions))
	var tiered []string
	for i, d := range descriptions {
		if names[i] = d.Topic; d.tiered {
			tiered = append(tiered, d.Topic)
		}
	}
	var (
		asking                                  sync.WaitGroup
		localErr, tierErr                       error
		starts, localStarts, lastTiered         kadm.ListedOffsets
		ends                                    admin.LogEnds
		moves                                   map[admin.TopicPartition]move
		eligible                                map[admin.TopicPartition]kmsg.DescribeTopicPartitionsResponseTopicPartition
		startErr, endErr, movesErr, eligibleErr error
	)
	asking.Go(func() { starts, startErr = c.admin.ListStartOffsets(ctx, names...) })
	asking.Go(func() { ends, endErr = c.LogEnds(ctx, names...) })
	asking.Go(func() { moves, movesErr = listMoves(ctx, c.client) })
	asking.Go(func() { eligible, eligibleErr = describePartitions(ctx, c.client, names) })
	if len(tiered) > 0 {
		asking.Go(func() { localStarts, localErr = c.admin.ListLocalLogStartOffsets(ctx, tiered...) })
		asking.Go(func() { lastTiered, tierErr = c.admin.ListLatestRemoteOffsets(ctx, tiered...) })
	}
	asking.Wait()

	offsetsErr := admin.FirstShardError(cmp.Or(startErr, endErr, starts.Error(), localErr, tierErr))
	if errors.Is(offsetsErr, kerr.LeaderNotAvailable) {
		offsetsErr = admin.RefusalError{Code: kerr.LeaderNotAvailable, Message: "their partitions have no leader"}
	} else if unreachable := c.dials.Failure(); offsetsErr != nil && unreachable != nil {
		offsetsErr = errors.New(unreachable.Error()) // In these words, not those of its cause.
	}
	for _, part := range []struct {
		unknown string
		err     error
	}{
		{"some offsets", offsetsErr},
		{"reassignments", movesErr},
		{"eligible replicas", eligibleErr},
	} {
		if part.err != nil && !admin.IsCanceled(ctx) {
			notef(notices, "klamm: %s are unknown: %s", part.unknown, escape(admin.BriefCause(part.err)))
		}
	}
	for _, d := range descriptions {
		for i := range d.Partitions {
			p := &d.Partitions[i]
			tp := admin.TopicPartition{Topic: d.Topic, Partition: p.Partition}
			p.StartOffset = admin.KnownOffset(starts, tp)
			p.StableOffset, p.EndOffset = ends.Of(tp)
			p.LocalStartOffset = admin.KnownOffset(localStarts, tp)
			if last := admin.KnownOffset(lastTiered, tp); last != nil && *last >= 0 {
				p.TierEndOffset = new(*last + 1)
			}
			if movesErr == nil {
				p.Adding, p.Removing = orEmpty(moves[tp].Adding), orEmpty(moves[tp].Removing)
			}
			if state, ok := eligible[tp]; ok {
				p.Eligible, p.LastKnown = orEmpty(state.EligibleLeaderReplicas), orEmpty(state.LastKnownELR)
			}
		}
	}
}

// describePartitions gathers the pages of DescribeTopicPartitions.
func describePartitions(ctx context.Context, broker kmsg.Requestor, names []string) (map[admin.TopicPartition]kmsg.DescribeTopicPartitionsResponseTopicPartition, error) {
	req := kmsg.NewPtrDescribeTopicPartitionsRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	partitions := map[admin.TopicPartition]kmsg.DescribeTopicPartitionsResponseTopicPartition{}
	for {
		resp, err := req.RequestWith(ctx, broker)
		if err != nil {
			return nil, err
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				partitions[admin.TopicPartition{Topic: admin.TextOf(topic.Topic), Partition: p.Partition}] = p
			}
		}
		if resp.NextCursor == nil {
			return partitions, nil
		}
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: resp.NextCursor.Topic, Partition: resp.NextCursor.Partition}
	}
}
