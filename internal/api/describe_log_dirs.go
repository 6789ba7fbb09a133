package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/storage"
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
	list := func(d *storage.Dir, topic string, entry kmsg.DescribeLogDirsResponseDirTopicPartition) {
		dir := &resp.Dirs[slices.Index(c.Dirs.LogDirs(), d)]
		if dir.ErrorCode != 0 {
			return
		}
		if n := len(dir.Topics); n == 0 || dir.Topics[n-1].Topic != topic {
			dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: topic})
		}
		last := &dir.Topics[len(dir.Topics)-1]
		last.Partitions = append(last.Partitions, entry)
	}
	add := func(p *replica.Partition) {
		id := p.ID()
		dir, future := p.Placement()
		list(dir, id.Topic, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: id.Partition, Size: p.SizeBytes(), OffsetLag: p.Lag()})
		if future != nil {
			list(future.Dir, id.Topic, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: id.Partition, Size: future.SizeBytes, OffsetLag: future.Lag, IsFuture: true})
		}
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
