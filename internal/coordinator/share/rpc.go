package share

import (
	"context"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/wire"
)

// groupTag is far above Kafka's tags. Kafka's requests are about one group. On a
// topic of one, it names another, so that the writes of all groups can share a call.
const groupTag = 10_000

// GroupOf returns the group that a topic of a request is about.
func GroupOf(group string, topicTags *kmsg.Tags) string {
	topicTags.Each(func(tag uint32, value []byte) {
		if tag == groupTag {
			group = string(value)
		}
	})
	return group
}

// epochTag, on a partition of a DeleteShareGroupState request, has the deletion's state epoch.
const epochTag = 10_000

// EpochOf returns the state epoch of a partition's deletion, or 0 if it has none.
func EpochOf(partitionTags *kmsg.Tags) (epoch int32) {
	partitionTags.Each(func(tag uint32, value []byte) {
		if tag == epochTag && len(value) == 4 {
			epoch = int32(binary.BigEndian.Uint32(value))
		}
	})
	return epoch
}

func (r *Request) tags(first *Request) (tags kmsg.Tags) {
	if r.Key.Group != first.Key.Group {
		tags.Set(groupTag, []byte(r.Key.Group))
	}
	return tags
}

// batch is a Range in a request or a response.
type batch = struct {
	FirstOffset, LastOffset int64
	DeliveryState           int8
	DeliveryCount           int16
	UnknownTags             kmsg.Tags
}

// RangesOf converts the state batches of a message.
func RangesOf[B ~batch](batches []B) []Range {
	if len(batches) == 0 {
		return nil
	}
	return mapped(batches, func(in B) Range {
		b := batch(in)
		return Range{b.FirstOffset, b.LastOffset, Fate(b.DeliveryState), b.DeliveryCount}
	})
}

// BatchesOf is the reverse of RangesOf.
func BatchesOf[B ~batch](ranges []Range) []B {
	return mapped(ranges, func(r Range) B {
		return B{FirstOffset: r.First, LastOffset: r.Last, DeliveryState: int8(r.Fate), DeliveryCount: r.Deliveries}
	})
}

func (op Op) send(ctx context.Context, client *wire.Client, take func() []Request) ([]Result, error) {
	reqs := take()
	if len(reqs) == 0 {
		return nil, nil
	}
	resp, err := client.Do(ctx, op.request(reqs))
	if err != nil {
		return nil, err
	}
	return resultsOf(resp), nil
}

// request gives each share partition a topic of its own, so that the answers keep their order.
func (op Op) request(reqs []Request) kmsg.Request {
	first := &reqs[0]
	switch op {
	case Initialize:
		type topic = kmsg.InitializeShareGroupStateRequestTopic
		return &kmsg.InitializeShareGroupStateRequest{GroupID: first.Key.Group, Topics: mapped(reqs, func(r Request) topic {
			p := kmsg.InitializeShareGroupStateRequestTopicPartition{Partition: r.Key.Partition, StateEpoch: r.StateEpoch, StartOffset: r.Start}
			return topic{TopicID: r.Key.Topic, Partitions: []kmsg.InitializeShareGroupStateRequestTopicPartition{p}, UnknownTags: r.tags(first)}
		})}
	case Read:
		type topic = kmsg.ReadShareGroupStateRequestTopic
		return &kmsg.ReadShareGroupStateRequest{GroupID: first.Key.Group, Topics: mapped(reqs, func(r Request) topic {
			p := kmsg.ReadShareGroupStateRequestTopicPartition{Partition: r.Key.Partition, LeaderEpoch: r.LeaderEpoch}
			return topic{TopicID: r.Key.Topic, Partitions: []kmsg.ReadShareGroupStateRequestTopicPartition{p}, UnknownTags: r.tags(first)}
		})}
	case Write:
		type topic = kmsg.WriteShareGroupStateRequestTopic
		return &kmsg.WriteShareGroupStateRequest{Version: 1, GroupID: first.Key.Group, Topics: mapped(reqs, func(r Request) topic {
			p := kmsg.WriteShareGroupStateRequestTopicPartition{
				Partition: r.Key.Partition, StateEpoch: r.StateEpoch, LeaderEpoch: r.LeaderEpoch, StartOffset: r.Start, DeliveryCompleteCount: -1,
				StateBatches: BatchesOf[kmsg.WriteShareGroupStateRequestTopicPartitionStateBatch](r.Ranges),
			}
			return topic{TopicID: r.Key.Topic, Partitions: []kmsg.WriteShareGroupStateRequestTopicPartition{p}, UnknownTags: r.tags(first)}
		})}
	case Delete:
		type topic = kmsg.DeleteShareGroupStateRequestTopic
		return &kmsg.DeleteShareGroupStateRequest{GroupID: first.Key.Group, Topics: mapped(reqs, func(r Request) topic {
			p := kmsg.DeleteShareGroupStateRequestTopicPartition{Partition: r.Key.Partition}
			p.UnknownTags.Set(epochTag, binary.BigEndian.AppendUint32(nil, uint32(r.StateEpoch)))
			return topic{TopicID: r.Key.Topic, Partitions: []kmsg.DeleteShareGroupStateRequestTopicPartition{p}, UnknownTags: r.tags(first)}
		})}
	default:
		type topic = kmsg.ReadShareGroupStateSummaryRequestTopic
		return &kmsg.ReadShareGroupStateSummaryRequest{Version: 1, GroupID: first.Key.Group, Topics: mapped(reqs, func(r Request) topic {
			p := kmsg.ReadShareGroupStateSummaryRequestTopicPartition{Partition: r.Key.Partition, LeaderEpoch: r.LeaderEpoch}
			return topic{TopicID: r.Key.Topic, Partitions: []kmsg.ReadShareGroupStateSummaryRequestTopicPartition{p}, UnknownTags: r.tags(first)}
		})}
	}
}

func resultsOf(resp kmsg.Response) (results []Result) {
	add := func(code int16, message *string, r Result) {
		if known := kerr.TypedErrorForCode(code); known != nil && message != nil {
			r = Failed(kafkaerr.New(known, "%s", *message))
		} else if known != nil {
			r = Failed(known)
		}
		results = append(results, r)
	}
	switch resp := resp.(type) {
	case *kmsg.InitializeShareGroupStateResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, p.ErrorMessage, Result{})
			}
		}
	case *kmsg.ReadShareGroupStateResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, p.ErrorMessage, Result{Summary: Summary{StateEpoch: p.StateEpoch, Start: p.StartOffset}, Ranges: RangesOf(p.StateBatches)})
			}
		}
	case *kmsg.WriteShareGroupStateResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, p.ErrorMessage, Result{})
			}
		}
	case *kmsg.DeleteShareGroupStateResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, p.ErrorMessage, Result{})
			}
		}
	case *kmsg.ReadShareGroupStateSummaryResponse:
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				add(p.ErrorCode, p.ErrorMessage, Result{Summary: Summary{p.StateEpoch, p.LeaderEpoch, p.StartOffset, p.DeliveryCompleteCount}})
			}
		}
	}
	return results
}
