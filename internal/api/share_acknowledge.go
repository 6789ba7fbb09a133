package api

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue"
	"github.com/klamm-io/klamm/internal/queue/delivery"
	"github.com/klamm-io/klamm/internal/replica"
)

// maxShareMemberBytes is the length of a UUID, and Kafka's limit.
const maxShareMemberBytes = 36

var (
	// A type of acknowledgement takes one byte, decoded too, so they are weighed as bytes and not as elements.
	acknowledgedTopics     = structs(fixed(16), structs(fixed(4), structs(fixed(16), blob())))
	shareAcknowledgeLayout = layout{text(), text(), fixed(4), fixed(1).from(2), acknowledgedTopics}
)

func handleShareAcknowledge(ctx context.Context, c *call, req *kmsg.ShareAcknowledgeRequest, resp *kmsg.ShareAcknowledgeResponse) {
	var served queue.Response
	request, err := c.shareRequest(req.GroupID, req.MemberID, req.ShareSessionEpoch, req.IsRenewAck)
	if err == nil {
		request.Partitions = acknowledgedPartitions(req)
		served, err = c.Queues.Serve(ctx, request)
	}
	resp.ErrorCode, resp.ErrorMessage = c.explain(err)
	resp.AcquisitionLockTimeoutMillis = int32(served.LockDuration.Milliseconds())
	var leaders redirects
	for _, results := range runsByTopic(served.Results) {
		topic := kmsg.ShareAcknowledgeResponseTopic{TopicID: results[0].Key.Topic}
		for i := range results {
			p := kmsg.ShareAcknowledgeResponseTopicPartition{Partition: results[i].Key.Index}
			p.ErrorCode, p.ErrorMessage = c.explain(results[i].AckErr)
			p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = c.shareLeader(&leaders, &results[i])
			topic.Partitions = append(topic.Partitions, p)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	for _, b := range leaders {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
	}
}

func acknowledgedPartitions(req *kmsg.ShareAcknowledgeRequest) (all []queue.Partition) {
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			acks := make([]delivery.Ack, len(p.AcknowledgementBatches))
			for i, b := range p.AcknowledgementBatches {
				acks[i] = delivery.Ack{First: b.FirstOffset, Last: b.LastOffset, Types: b.AcknowledgeTypes}
			}
			all = append(all, queue.Partition{Key: metadata.PartitionKey{Topic: topic.TopicID, Index: p.Partition}, Acks: acks})
		}
	}
	return all
}

// shareRequest checks what ShareFetch and ShareAcknowledge have in common.
func (c *call) shareRequest(group, member *string, epoch int32, renews bool) (*queue.Request, error) {
	if group == nil {
		return nil, kafkaerr.New(kerr.InvalidRequest, "the group id is null")
	}
	if err := c.needGroup(kmsg.ACLOperationRead, *group); err != nil {
		return nil, err
	}
	if member == nil || *member == "" || len(*member) > maxShareMemberBytes {
		return nil, kafkaerr.New(kerr.InvalidRequest, "a member id must have 1 to %d bytes", maxShareMemberBytes)
	}
	return &queue.Request{
		Group: *group, Member: *member, Principal: string(c.who.Principal), Epoch: epoch, Renews: renews, Connection: c.frame.Connection,
		Access: func(id metadata.ID) error { return c.needTopic(kmsg.ACLOperationRead, topicRef{id: id, byID: true}) },
	}, nil
}

// shareLeader returns whom to ask instead, or -1 and -1 if the result does not call for that.
func (c *call) shareLeader(leaders *redirects, r *queue.Result) (leader, epoch int32) {
	for _, err := range [...]error{r.Err, r.AckErr} {
		if errors.Is(err, kerr.NotLeaderForPartition) || errors.Is(err, kerr.FencedLeaderEpoch) {
			return leaders.add(c.view(), replica.Key{TopicID: r.Key.Topic, ByID: true, Partition: r.Key.Index})
		}
	}
	return metadata.NoLeader, -1
}

// runsByTopic sorts results into one run for each topic, since Java's clients keep a reply's topics in a map.
func runsByTopic(results []queue.Result) (topics [][]queue.Result) {
	slices.SortFunc(results, func(a, b queue.Result) int {
		if a.Key.Topic == b.Key.Topic {
			return int(a.Key.Index) - int(b.Key.Index)
		}
		return bytes.Compare(a.Key.Topic[:], b.Key.Topic[:])
	})
	for first, i := 0, 1; i <= len(results); i++ {
		if i == len(results) || results[i].Key.Topic != results[first].Key.Topic {
			topics, first = append(topics, results[first:i]), i
		}
	}
	return topics
}
