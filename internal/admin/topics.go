package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicPartition names one partition.
type TopicPartition struct {
	Topic     string
	Partition int32
}

func (tp TopicPartition) String() string {
	return fmt.Sprintf("partition %d of topic %q", tp.Partition, tp.Topic)
}

// ComparePartitions orders by topic, and then by partition.
func ComparePartitions(a, b TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// SortedPartitions returns the keys of m in order.
func SortedPartitions[V any](m map[TopicPartition]V) []TopicPartition {
	return slices.SortedFunc(maps.Keys(m), ComparePartitions)
}

// MissingTopicError does not unwrap to UNKNOWN_TOPIC_OR_PARTITION, which clients
// retry: it is a conclusion.
type MissingTopicError struct{ topic string }

func (e MissingTopicError) Error() string {
	return fmt.Sprintf("topic %q does not exist; 'klamm topic list' shows those that do", e.topic)
}

// TopicError says what a broker refused to do to a topic, and why. It returns
// nil if err is nil.
func TopicError(verb, topic string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return MissingTopicError{topic}
	default:
		return fmt.Errorf("cannot %s topic %q: %w", verb, topic, WithMessage(err, message))
	}
}

// Topics looks up the named topics, all of which must exist.
func (c *Cluster) Topics(ctx context.Context, names ...string) (kadm.TopicDetails, error) {
	details, err := c.admin.ListTopicsWithInternal(ctx, names...)
	if errors.Is(err, kerr.TopicAuthorizationFailed) && len(names) > 0 {
		return nil, cmp.Or(c.forbiddenTopics(ctx, names), c.Explain(err))
	}
	if err != nil {
		return nil, c.Explain(err)
	}
	var errs []error
	for _, name := range names {
		errs = append(errs, TopicError("look up", name, details[name].Err, ""))
	}
	return details, errors.Join(errs...)
}

// forbiddenTopics names those that the caller may not see, which kadm does not.
func (c *Cluster) forbiddenTopics(ctx context.Context, names []string) error {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return c.Explain(err)
	}
	for _, t := range resp.Topics {
		if t.ErrorCode == kerr.TopicAuthorizationFailed.Code {
			err = errors.Join(err, TopicError("look up", TextOf(t.Topic), kerr.TopicAuthorizationFailed, ""))
		}
	}
	return err
}

// Partitions looks topics up, and lists the chosen partitions of each, or all
// of them if none is chosen.
func (c *Cluster) Partitions(ctx context.Context, topics []string, chosen []int32) (kadm.TopicDetails, []TopicPartition, error) {
	details, err := c.Topics(ctx, topics...)
	if err != nil {
		return nil, nil, err
	}
	var partitions []TopicPartition
	for _, topic := range topics {
		count := len(details[topic].Partitions)
		if len(chosen) == 0 {
			partitions = append(partitions, PartitionsOf(topic, count)...)
		}
		for _, partition := range slices.Compact(slices.Sorted(slices.Values(chosen))) {
			tp := TopicPartition{topic, partition}
			if err := CheckPartition(tp, count); err != nil {
				return nil, nil, err
			}
			partitions = append(partitions, tp)
		}
	}
	return details, partitions, nil
}

// EveryPartition lists the partitions that the caller may see, those of internal topics too.
func (c *Cluster) EveryPartition(ctx context.Context) (partitions []TopicPartition, _ error) {
	topics, err := c.Topics(ctx)
	for _, topic := range topics.Sorted() {
		partitions = append(partitions, PartitionsOf(topic.Topic, len(topic.Partitions))...)
	}
	return partitions, err
}

// PartitionsOf lists the partitions of a topic that has count of them.
func PartitionsOf(topic string, count int) []TopicPartition {
	partitions := make([]TopicPartition, count)
	for i := range partitions {
		partitions[i] = TopicPartition{topic, int32(i)}
	}
	return partitions
}

// CheckPartition fails unless a topic with count partitions has this one.
func CheckPartition(tp TopicPartition, count int) error {
	switch {
	case tp.Partition >= 0 && int(tp.Partition) < count:
		return nil
	case count == 1:
		return fmt.Errorf("topic %q has no partition %d, only partition 0", tp.Topic, tp.Partition)
	default:
		return fmt.Errorf("topic %q has no partition %d, only 0 to %d", tp.Topic, tp.Partition, count-1)
	}
}
