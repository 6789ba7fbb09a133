package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var alterReplicaLogDirsLayout = layout{structs(text(), structs(text(), values(fixed(4))))}

// handleAlterReplicaLogDirs only starts the moves. DescribeLogDirs shows how they go.
func handleAlterReplicaLogDirs(_ context.Context, c *call, req *kmsg.AlterReplicaLogDirsRequest, resp *kmsg.AlterReplicaLogDirsResponse) {
	c.refusal = c.needCluster(kmsg.ACLOperationAlter)
	for _, dir := range req.Dirs {
		for _, topic := range dir.Topics {
			out := kmsg.AlterReplicaLogDirsResponseTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				code := c.code(c.moveReplica(dir.Dir, topic.Topic, index))
				out.Partitions = append(out.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: index, ErrorCode: code})
			}
			resp.Topics = append(resp.Topics, out)
		}
	}
}

func (c *call) moveReplica(dir, topic string, index int32) error {
	if c.refusal != nil {
		return c.refusal
	}
	target := c.Dirs.Find(dir)
	if target == nil {
		return kerr.LogDirNotFound
	}
	err := c.Replicas.MoveTo(topic, index, target)
	if errors.Is(err, kerr.NotLeaderForPartition) {
		// The tool asks again on this code, until a replica that is being added has arrived.
		return kerr.ReplicaNotAvailable
	}
	return err
}
