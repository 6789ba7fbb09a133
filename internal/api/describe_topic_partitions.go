package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

var describeTopicPartitionsLayout = layout{structs(text()), fixed(4), optional(text(), fixed(4))}

func handleDescribeTopicPartitions(_ context.Context, c *call, req *kmsg.DescribeTopicPartitionsRequest, resp *kmsg.DescribeTopicPartitionsResponse) {
	var names []string
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	slices.Sort(names)
	names = slices.Compact(names)

	page := partitionPage{call: c, view: c.view(), resp: resp, room: max(min(req.ResponsePartitionLimit, c.Settings().Broker().PartitionPageLimit), 1)}
	if req.Cursor != nil {
		page.from = *req.Cursor
	}
	first, named := slices.BinarySearch(names, page.from.Topic)
	if req.Cursor != nil && (page.from.Partition < 0 || len(names) > 0 && !named) {
		for _, name := range names {
			page.refuse(name, kerr.InvalidRequest)
		}
		return
	}
	image := page.view.Image
	if len(names) == 0 {
		for topic := range image.TopicsFrom(page.from.Topic) {
			if c.seesTopic(topic.Name) && !page.add(topic) {
				return
			}
		}
	}
	for _, name := range names[first:] {
		if err := c.needTopic(kmsg.ACLOperationDescribe, topicRef{name: name}); err != nil {
			page.refuse(name, err)
		} else if topic, err := findTopic(image, name); err != nil {
			page.refuse(name, err)
		} else if !page.add(topic) {
			return
		}
	}
}

type partitionPage struct {
	call *call
	view view
	resp *kmsg.DescribeTopicPartitionsResponse
	from kmsg.DescribeTopicPartitionsRequestCursor
	room int32
}

func (p *partitionPage) refuse(name string, err error) {
	p.resp.Topics = append(p.resp.Topics, kmsg.DescribeTopicPartitionsResponseTopic{
		Topic: &name, ErrorCode: p.call.code(err),
		AuthorizedOperations: p.call.operationsIf(!errors.Is(err, kerr.TopicAuthorizationFailed), kmsg.ACLResourceTypeTopic, name),
	})
}

// add reports whether all of the topic fitted, and otherwise sets the next cursor.
func (p *partitionPage) add(topic *metadata.Topic) bool {
	var next int32
	if topic.Name == p.from.Topic {
		next = p.from.Partition
	}
	if p.room > 0 {
		out := kmsg.DescribeTopicPartitionsResponseTopic{
			Topic: &topic.Name, TopicID: topic.ID, IsInternal: metadata.IsInternalTopic(topic.Name),
			AuthorizedOperations: p.call.operations(kmsg.ACLResourceTypeTopic, topic.Name),
		}
		for ; p.room > 0 && topic.Partition(next) != nil; next, p.room = next+1, p.room-1 {
			state := topic.Partition(next)
			leader, _ := p.view.leader(state) // Unlike Metadata, this request gives no error for it.
			out.Partitions = append(out.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
				Partition: next, LeaderID: leader, LeaderEpoch: state.LeaderEpoch,
				Replicas: state.Replicas, ISR: state.ISR, OfflineReplicas: p.view.offlineReplicas(state),
				// Null would say that the cluster does not track these.
				EligibleLeaderReplicas: append([]int32{}, state.Eligible...), LastKnownELR: append([]int32{}, state.LastKnown...),
			})
		}
		p.resp.Topics = append(p.resp.Topics, out)
	}
	if topic.Partition(next) == nil {
		return true
	}
	p.resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: topic.Name, Partition: next}
	return false
}
