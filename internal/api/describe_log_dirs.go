package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
)

var describeLogDirsLayout = layout{structs(text(), values(fixed(4)))}

func handleDescribeLogDirs(_ context.Context, c *call, req *kmsg.DescribeLogDirsRequest, resp *kmsg.DescribeLogDirsResponse) {
	if resp.ErrorCode = c.code(c.needCluster(kmsg.ACLOperationDescribe)); resp.ErrorCode != 0 {
		return
	}
	for _, d := range c.Dirs.LogDirs() {
		dir := kmsg.DescribeLogDirsResponseDir{Dir: d.Path(), ErrorCode: c.code(d.Err()), TotalBytes: -1, UsableBytes: -1}
		if usage, err := d.Usage(); err == nil && dir.ErrorCode == 0 {
			dir.TotalBytes, dir.UsableBytes, dir.IsCordoned = usage.TotalBytes, usage.FreeBytes, d.IsCordoned()
		}
		resp.Dirs = append(resp.Dirs, dir)
	}
	add := func(p *replica.Partition) {
		dir := &resp.Dirs[slices.Index(c.Dirs.LogDirs(), p.Dir())]
		if dir.ErrorCode != 0 {
			return
		}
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
