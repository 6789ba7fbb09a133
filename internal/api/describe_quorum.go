package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/quorum"
)

// metadataTopic is the name under which clients know the quorum's log.
const metadataTopic = "__cluster_metadata"

var describeQuorumLayout = layout{structs(text(), structs(fixed(4)))}

func handleDescribeQuorum(ctx context.Context, c *call, req *kmsg.DescribeQuorumRequest, resp *kmsg.DescribeQuorumResponse) {
	t := req.Topics
	other := len(t) != 1 || t[0].Topic != metadataTopic || len(t[0].Partitions) != 1 || t[0].Partitions[0].Partition != 0
	if other && c.refusal == nil {
		c.refuseOtherLogs(req, resp)
		return
	}
	var status quorum.Status
	err := c.actOnQuorum(func() (err error) {
		status, err = c.Quorum.Describe(ctx)
		return err
	})
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		return
	}
	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{{
		LeaderID: status.LeaderID, LeaderEpoch: int32(status.Term), HighWatermark: int64(status.Commit),
		CurrentVoters: replicaStates(status.Voters), Observers: replicaStates(status.Observers),
	}}}}
	for _, voter := range status.Voters {
		node := kmsg.DescribeQuorumResponseNode{NodeID: voter.NodeID}
		for _, at := range voter.Endpoints {
			node.Listeners = append(node.Listeners, kmsg.DescribeQuorumResponseNodeListener{Name: at.Listener, Host: at.Host, Port: uint16(at.Port)})
		}
		resp.Nodes = append(resp.Nodes, node)
	}
	// While a voter is being replaced, its id appears twice.
	resp.Nodes = firstOfEach(resp.Nodes, func(n kmsg.DescribeQuorumResponseNode) int32 { return n.NodeID })
}

func (c *call) refuseOtherLogs(req *kmsg.DescribeQuorumRequest, resp *kmsg.DescribeQuorumResponse) {
	err := kafkaerr.New(kerr.UnknownTopicOrPartition, "ask for partition 0 of %s, and nothing else", metadataTopic)
	for _, topic := range req.Topics {
		out := kmsg.DescribeQuorumResponseTopic{Topic: topic.Topic}
		for _, asked := range topic.Partitions {
			p := kmsg.DescribeQuorumResponseTopicPartition{Partition: asked.Partition, LeaderID: -1, LeaderEpoch: -1, HighWatermark: -1}
			p.ErrorCode, p.ErrorMessage = c.explain(err)
			out.Partitions = append(out.Partitions, p)
		}
		resp.Topics = append(resp.Topics, out)
	}
}

// Entries are numbered from 1, so the index of the last is also an end offset.
func replicaStates(members []quorum.Progress) (states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) {
	for _, m := range members {
		states = append(states, kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			ReplicaID: m.NodeID, ReplicaDirectoryID: m.DirectoryID, LogEndOffset: int64(m.MatchIndex),
			LastFetchTimestamp: millis(m.LastContact), LastCaughtUpTimestamp: millis(m.LastCaughtUp),
		})
	}
	return states
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return t.UnixMilli()
}
