package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/connect"
)

func (s *sink) behind() bool {
	for _, p := range s.owned {
		if p.next != p.committed {
			return true
		}
	}
	return false
}

// commit flushes, and returns only the sink's error or a lasting refusal. Offsets that the group did not take go with the next commit.
func (s *sink) commit() error {
	defer func() { s.committedAt = time.Now() }()
	if !s.behind() {
		return nil
	}
	if err := s.plugin.Flush(s.alive); err != nil {
		return err
	}
	var held map[connect.TopicPartition]int64
	if holder, ok := s.plugin.(connect.Holder); ok {
		held = holder.Held()
	}
	durable := map[string]map[int32]kgo.EpochOffset{}
	for tp, p := range s.owned {
		at := p.next
		if first, ok := held[tp]; ok {
			at = min(at, first)
		}
		if at < 0 || at == p.committed {
			continue
		}
		if durable[tp.Topic] == nil {
			durable[tp.Topic] = map[int32]kgo.EpochOffset{}
		}
		durable[tp.Topic][tp.Partition] = kgo.EpochOffset{Epoch: -1, Offset: at}
	}
	err := s.commitOffsets(durable)
	if errors.Is(err, kerr.GroupAuthorizationFailed) || errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("committing the offsets of the group %s: %w", groupOf(s.bound, s.settings), err)
	} else if err != nil {
		s.logger.Warn("committing offsets failed; the next commit has them too", "error", s.text(err))
	}
	return nil
}

func (s *sink) commitOffsets(offsets map[string]map[int32]kgo.EpochOffset) (failure error) {
	ctx, cancel := context.WithTimeout(s.alive, s.r.worker.OffsetFlushTimeout)
	defer cancel()
	s.consumer.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, err error) {
		if failure = err; err != nil {
			return
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				failure = cmp.Or(failure, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	})
	if failure != nil {
		return failure
	}
	for topic, partitions := range offsets {
		for partition, at := range partitions {
			s.owned[connect.TopicPartition{Topic: topic, Partition: partition}].committed = at.Offset
		}
	}
	return nil
}
