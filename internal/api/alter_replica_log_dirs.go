package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var alterReplicaLogDirsLayout = layout{structs(text(), structs(text(), values(fixed(4))))}

// handleAlterReplicaLogDirs has nothing to move, since a node has one directory. Kafka's reassignment tool asks all the
// same, because the plan that it prints for a rollback names each replica's directory.
func handleAlterReplicaLogDirs(_ context.Context, c *call, req *kmsg.AlterReplicaLogDirsRequest, resp *kmsg.AlterReplicaLogDirsResponse) {
	c.refusal = c.needCluster(kmsg.ACLOperationAlter)
	for _, dir := range req.Dirs {
		for _, topic := range dir.Topics {
			out := kmsg.AlterReplicaLogDirsResponseTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				code := c.code(c.checkReplicaDir(dir.Dir, topic.Topic, index))
				out.Partitions = append(out.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: index, ErrorCode: code})
			}
			resp.Topics = append(resp.Topics, out)
		}
	}
}

func (c *call) checkReplicaDir(dir, topic string, index int32) error {
	if c.refusal != nil {
		return c.refusal
	}
	target := c.Dirs.Find(dir)
	if target == nil {
		return kerr.LogDirNotFound
	}
	if err := target.Err(); err != nil {
		return err
	}
	_, err := c.partition(topic, index)
	if errors.Is(err, kerr.NotLeaderForPartition) {
		// The tool asks again on this code, until a replica that is being added has arrived.
		return kerr.ReplicaNotAvailable
	}
	return err
}
