package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
)

var createTopicsLayout = layout{
	structs(text(), fixed(6), structs(fixed(4), values(fixed(4))), structs(text(), text())).answeredIn(settingsBytes),
	fixed(4), fixed(1).from(1),
}

func handleCreateTopics(ctx context.Context, c *call, req *kmsg.CreateTopicsRequest, resp *kmsg.CreateTopicsResponse) {
	create := controller.CreateTopics{ValidateOnly: req.ValidateOnly}
	for _, t := range req.Topics {
		topic := controller.NewTopic{Name: t.Topic, Partitions: t.NumPartitions, ReplicationFactor: t.ReplicationFactor}
		for _, a := range t.ReplicaAssignment {
			topic.Assignment = append(topic.Assignment, controller.Assignment{Partition: a.Partition, Replicas: a.Replicas})
		}
		for _, s := range t.Configs {
			topic.Configs = append(topic.Configs, controller.Setting{Name: s.Name, Value: s.Value})
		}
		create.Topics = append(create.Topics, topic)
	}
	for i, result := range c.createTopics(ctx, create) {
		out := kmsg.NewCreateTopicsResponseTopic()
		out.Topic = req.Topics[i].Topic
		if out.ErrorCode, out.ErrorMessage = c.explain(result.Err); result.Err == nil {
			out.TopicID = result.Topic.ID
		}
		switch topic := result.Topic; {
		case result.Err != nil || req.Version < 5:
		case !c.sees(kmsg.ACLOperationDescribeConfigs, kmsg.ACLResourceTypeTopic, out.Topic):
			out.ConfigErrorCode = kerr.TopicAuthorizationFailed.Code
		default:
			out.NumPartitions, out.ReplicationFactor = int32(len(topic.Partitions)), int16(len(topic.Partitions[0].Replicas))
			for _, e := range c.Settings().DescribeTopic(result.Topic.Configs) {
				out.Configs = append(out.Configs, kmsg.CreateTopicsResponseTopicConfig{
					Name: e.Name, Value: e.Value, ReadOnly: e.ReadOnly, Source: int8(e.Source), IsSensitive: e.Sensitive,
				})
			}
		}
		resp.Topics = append(resp.Topics, out)
	}
	// Clients expect one result for a name that they gave twice.
	resp.Topics = firstOfEach(resp.Topics, func(t kmsg.CreateTopicsResponseTopic) string { return t.Topic })
}

func (c *call) createTopics(ctx context.Context, create controller.CreateTopics) []controller.CreatedTopic {
	check := func(t controller.NewTopic) error { return c.needOnTopicOrCluster(kmsg.ACLOperationCreate, t.Name) }
	failed := func(err error) controller.CreatedTopic { return controller.CreatedTopic{Err: err} }
	results := screen(c, create.Topics, check, failed, func(allowed []controller.NewTopic) []controller.CreatedTopic {
		create.Topics = allowed
		return decide(ctx, c, create, len(allowed), failed)
	})
	for _, r := range results {
		if r.Err == nil && !create.ValidateOnly {
			c.Logger.Info("created a topic", "topic", r.Topic.Name, "id", r.Topic.ID.String(), "partitions", len(r.Topic.Partitions))
		}
	}
	return results
}
