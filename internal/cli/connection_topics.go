package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// creationGrace is how long a topic that is being created may stay unknown to
// the broker that we ask.
const creationGrace = 2 * time.Second

// topics looks up the named topics, all of which must exist.
func (c *cluster) topics(ctx context.Context, names ...string) (kadm.TopicDetails, error) {
	details, err := c.admin.ListTopicsWithInternal(ctx, names...)
	if errors.Is(err, kerr.TopicAuthorizationFailed) && len(names) > 0 {
		return nil, cmp.Or(c.forbiddenTopics(ctx, names), c.explain(err))
	}
	if err != nil {
		return nil, c.explain(err)
	}
	var errs []error
	for _, name := range names {
		errs = append(errs, topicError("look up", name, details[name].Err, ""))
	}
	return details, errors.Join(errs...)
}

// forbiddenTopics names those that the caller may not see, which kadm does not.
func (c *cluster) forbiddenTopics(ctx context.Context, names []string) error {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return c.explain(err)
	}
	for _, t := range resp.Topics {
		if t.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			err = errors.Join(err, topicError("look up", textOf(t.Topic), kerr.TopicAuthorizationFailed, ""))
		}
	}
	return err
}

// awaitTopic waits for a topic that may be new, and returns how many partitions
// it has. With autoCreate, asking is what makes the broker create it.
func (c *cluster) awaitTopic(ctx context.Context, name string, autoCreate bool) (int, error) {
	topic := kmsg.NewMetadataRequestTopic()
	topic.Topic = &name
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = append(req.Topics, topic)
	req.AllowAutoTopicCreation = autoCreate

	began := time.Now()
	var partitions int
	err := retry(ctx, func() error {
		resp, err := req.RequestWith(ctx, c.client)
		if err != nil {
			return c.explain(err)
		}
		if len(resp.Topics) != 1 {
			return fmt.Errorf("the broker described %d topics when asked for %q", len(resp.Topics), name)
		}
		partitions = len(resp.Topics[0].Partitions)
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
		// A broker gives this code both while it creates a topic and when it
		// will not. Only time tells them apart.
		if errors.Is(err, kerr.UnknownTopicOrPartition) && time.Since(began) < min(creationGrace, c.timeout/2) {
			return err
		}
		return topicError("look up", name, err, "")
	})
	return partitions, err
}

// offsetLister is one of kadm's ways to list an offset for every partition.
type offsetLister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// topicPartition names one partition.
type topicPartition struct {
	topic     string
	partition int32
}

func (tp topicPartition) String() string {
	return fmt.Sprintf("partition %d of topic %q", tp.partition, tp.topic)
}

func comparePartitions(a, b topicPartition) int {
	return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
}

// offsets lists an offset for each of the wanted partitions. Trouble with
// other partitions of the same topics does not matter.
func (c *cluster) offsets(ctx context.Context, list offsetLister, wanted []topicPartition) (map[topicPartition]int64, error) {
	topics := make(kadm.TopicsSet)
	for _, tp := range wanted {
		topics.Add(tp.topic, tp.partition)
	}
	offsets := make(map[topicPartition]int64, len(wanted))
	err := retry(ctx, func() error {
		listed, listErr := list(ctx, topics.Topics()...)
		for _, tp := range wanted {
			offset, ok := listed.Lookup(tp.topic, tp.partition)
			switch {
			case !ok && listErr != nil:
				return c.explain(firstShardError(listErr))
			case !ok:
				offset.Err = kerr.UnknownTopicOrPartition
			}
			if offset.Err != nil {
				return fmt.Errorf("cannot list the offsets of %s: %w", tp, withMessage(offset.Err, ""))
			}
			offsets[tp] = offset.Offset
		}
		return nil
	})
	return offsets, err
}

// offsetsAt finds the first record stamped at or after a time, or else the end.
func (c *cluster) offsetsAt(ctx context.Context, unixMilli int64, wanted []topicPartition) (map[topicPartition]int64, error) {
	return c.offsets(ctx, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		return c.admin.ListOffsetsAfterMilli(ctx, unixMilli, topics...)
	}, wanted)
}

// firstShardError picks the cause out of a request that went to several brokers.
func firstShardError(err error) error {
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		return shards.Errs[0].Err
	}
	return err
}

// partitions looks topics up, and lists the chosen partitions of each, or all
// of them if none is chosen.
func (c *cluster) partitions(ctx context.Context, topics []string, chosen []int32) (kadm.TopicDetails, []topicPartition, error) {
	details, err := c.topics(ctx, topics...)
	if err != nil {
		return nil, nil, err
	}
	var partitions []topicPartition
	for _, topic := range topics {
		count := len(details[topic].Partitions)
		if len(chosen) == 0 {
			partitions = append(partitions, partitionsOf(topic, count)...)
		}
		for _, partition := range slices.Compact(slices.Sorted(slices.Values(chosen))) {
			tp := topicPartition{topic, partition}
			if err := checkPartition(tp, count); err != nil {
				return nil, nil, err
			}
			partitions = append(partitions, tp)
		}
	}
	return details, partitions, nil
}

// partitionsOf lists the partitions of a topic that has count of them.
func partitionsOf(topic string, count int) []topicPartition {
	partitions := make([]topicPartition, count)
	for i := range partitions {
		partitions[i] = topicPartition{topic, int32(i)}
	}
	return partitions
}

// checkPartition fails unless a topic with count partitions has this one.
func checkPartition(tp topicPartition, count int) error {
	switch {
	case tp.partition >= 0 && int(tp.partition) < count:
		return nil
	case count == 1:
		return fmt.Errorf("topic %q has no partition %d, only partition 0", tp.topic, tp.partition)
	default:
		return fmt.Errorf("topic %q has no partition %d, only 0 to %d", tp.topic, tp.partition, count-1)
	}
}

// logEnds is where partitions end, for each isolation level.
type logEnds struct{ stable, end kadm.ListedOffsets }

// logEnds returns what it could find out, beside the error if that is not all.
func (c *cluster) logEnds(ctx context.Context, topics ...string) (logEnds, error) {
	// In this order, only an open transaction can put the stable offset below the end.
	end, endErr := c.admin.ListEndOffsets(ctx, topics...)
	stable, stableErr := c.admin.ListCommittedOffsets(ctx, topics...)
	return logEnds{stable, end}, cmp.Or(endErr, end.Error(), stableErr, stable.Error())
}

// of returns nil for what is unknown, and no stable offset without an end.
func (l logEnds) of(tp topicPartition) (stable, end *int64) {
	stable, end = knownOffset(l.stable, tp), knownOffset(l.end, tp)
	if stable == nil || end == nil {
		return nil, end
	}
	return new(min(*stable, *end)), end
}

// lacksTopic reports whether the cluster said that it has no such topic.
func (l logEnds) lacksTopic(topic string) bool {
	const wholeTopic = -1
	listed, _ := l.end.Lookup(topic, wholeTopic)
	return errors.Is(listed.Err, kerr.UnknownTopicOrPartition)
}

func unknownEndError(tp topicPartition, cause error) error {
	return fmt.Errorf("cannot list the offsets of %s: %s", tp, briefCause(unanswered(cause)))
}
