package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/audit"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

var (
	describeShareOffsetsLayout = layout{structs(text(), structs(text(), values(fixed(4))))}
	alterShareOffsetsLayout    = layout{text(), structs(text(), structs(fixed(12)))}
	deleteShareOffsetsLayout   = layout{text(), structs(text())}
)

func handleDescribeShareOffsets(ctx context.Context, c *call, req *kmsg.DescribeShareGroupOffsetsRequest, resp *kmsg.DescribeShareGroupOffsetsResponse) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	for _, asked := range firstOfEach(req.Groups, func(g kmsg.DescribeShareGroupOffsetsRequestGroup) string { return g.GroupID }) {
		out := c.describeShareOffsets(ctx, asked)
		c.count(out.ErrorCode)
		for _, topic := range out.Topics {
			for _, p := range topic.Partitions {
				c.count(p.ErrorCode)
			}
		}
		resp.Groups = append(resp.Groups, out)
	}
}

func (c *call) describeShareOffsets(ctx context.Context, asked kmsg.DescribeShareGroupOffsetsRequestGroup) (out kmsg.DescribeShareGroupOffsetsResponseGroup) {
	if err := c.needGroup(kmsg.ACLOperationDescribe, asked.GroupID); err != nil {
		return kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: asked.GroupID, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	allowed, refused := screenTopics(c, nil, kmsg.ACLOperationDescribe, asked.Topics, func(t kmsg.DescribeShareGroupOffsetsRequestGroupTopic) topicRef { return topicRef{name: t.Topic} })
	asked.Topics = allowed
	out = c.Groups.DescribeShareOffsets(ctx, c.image(), asked)
	if allowed == nil {
		out.Topics = slices.DeleteFunc(out.Topics, func(t kmsg.DescribeShareGroupOffsetsResponseGroupTopic) bool { return !c.seesTopic(t.Topic) })
	}
	for _, r := range refused {
		topic := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: r.topic.Topic}
		for _, index := range r.topic.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{Partition: index, StartOffset: -1, Lag: -1, ErrorCode: kafkaerr.Code(r.err)})
		}
		out.Topics = append(out.Topics, topic)
	}
	return out
}

func handleAlterShareOffsets(ctx context.Context, c *call, req *kmsg.AlterShareGroupOffsetsRequest, resp *kmsg.AlterShareGroupOffsetsResponse) {
	if resp.ErrorCode, resp.ErrorMessage = c.explain(c.needGroup(kmsg.ACLOperationRead, req.GroupID)); resp.ErrorCode != 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	// The audit reads the request afterwards.
	allowed, refused := screenTopics(c, nil, kmsg.ACLOperationRead, slices.Clone(req.Topics), func(t kmsg.AlterShareGroupOffsetsRequestTopic) topicRef { return topicRef{name: t.Topic} })
	topics, err := c.Groups.AlterShareOffsets(ctx, &kmsg.AlterShareGroupOffsetsRequest{GroupID: req.GroupID, Topics: allowed})
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		return
	}
	for _, r := range refused {
		out := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: r.topic.Topic}
		for _, p := range r.topic.Partitions {
			out.Partitions = append(out.Partitions, kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(r.err)})
		}
		topics = append(topics, out)
	}
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			c.count(p.ErrorCode)
		}
	}
	resp.Topics = topics
}

func handleDeleteShareOffsets(ctx context.Context, c *call, req *kmsg.DeleteShareGroupOffsetsRequest, resp *kmsg.DeleteShareGroupOffsetsResponse) {
	if resp.ErrorCode, resp.ErrorMessage = c.explain(c.needGroup(kmsg.ACLOperationDelete, req.GroupID)); resp.ErrorCode != 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	allowed, refused := screenTopics(c, nil, kmsg.ACLOperationRead, req.Topics, func(t kmsg.DeleteShareGroupOffsetsRequestTopic) topicRef { return topicRef{name: t.Topic} })
	req.Topics = allowed
	topics, err := c.Groups.DeleteShareOffsets(ctx, req)
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err != nil {
		return
	}
	for _, r := range refused {
		topics = append(topics, kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: r.topic.Topic, ErrorCode: kafkaerr.Code(r.err)})
	}
	for _, topic := range topics {
		c.count(topic.ErrorCode)
	}
	resp.Topics = topics
}

func listResetShareOffsets(req *kmsg.AlterShareGroupOffsetsRequest, resp *kmsg.AlterShareGroupOffsetsResponse, n note) {
	group, code := audit.Resource(kmsg.ACLResourceTypeGroup, req.GroupID), codes[topicPartition]{}
	if resp.ErrorCode != 0 {
		n(group, resp.ErrorCode, "")
		return
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			code[topicPartition{t.Topic, p.Partition}] = p.ErrorCode
		}
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			n(group, code[topicPartition{t.Topic, p.Partition}], "topic=%s partition=%d start=%d", t.Topic, p.Partition, p.StartOffset)
		}
	}
}

func listDeletedShareOffsets(req *kmsg.DeleteShareGroupOffsetsRequest, resp *kmsg.DeleteShareGroupOffsetsResponse, n note) {
	group := audit.Resource(kmsg.ACLResourceTypeGroup, req.GroupID)
	if resp.ErrorCode != 0 {
		n(group, resp.ErrorCode, "")
	}
	for _, t := range resp.Topics {
		n(group, t.ErrorCode, "topic=%s", t.Topic)
	}
}
