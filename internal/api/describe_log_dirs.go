package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
)

var describeLogDirsLayout = layout{structs(text(), values(fixed(4)))}

func handleDescribeLogDirs(_ context.Context, c *call, req *kmsg.DescribeLogDirsRequest, resp *kmsg.DescribeLogDirsResponse) {
	if resp.ErrorCode = c.code(c.needCluster(kmsg.ACLOperationDescribe)); resp.ErrorCode != 0 {
		return
	}
	resp.Dirs = []kmsg.DescribeLogDirsResponseDir{{Dir: c.Dir.Path(), ErrorCode: c.code(c.Dir.Err()), TotalBytes: -1, UsableBytes: -1}}
	dir := &resp.Dirs[0]
	if dir.ErrorCode != 0 {
		return
	}
	if usage, err := c.Dir.Usage(); err == nil {
		dir.TotalBytes, dir.UsableBytes = usage.TotalBytes, usage.FreeBytes
	}
	add := func(p *replica.Partition) {
		id := p.ID()
		if n := len(dir.Topics); n == 0 || dir.Topics[n-1].Topic != id.Topic {
			dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: id.Topic})
		}
		topic := &dir.Topics[len(dir.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: id.Partition, Size: p.SizeBytes(), OffsetLag: p.Lag()})
	}
	if req.Topics == nil {
		for p := range c.Replicas.Partitions() {
			add(p)
		}
	}
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			if p, err := c.partition(topic.Topic, index); err == nil {
				add(p)
			}
		}
	}
}
