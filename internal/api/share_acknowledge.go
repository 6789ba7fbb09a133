package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/queue"
)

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
			all = append(all, sharePartition(topic.TopicID, p.Partition, p.AcknowledgementBatches))
		}
	}
	return all
}
