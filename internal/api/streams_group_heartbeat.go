package api

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/coordinator/group/streams"
)

// noWarmUps is the acceptable recovery lag of a broker that has no such setting.
const noWarmUps = -1

var (
	streamsTopicsField = structs(text(), fixed(6), structs(text(), text()))
	streamsTasksField  = structs(text(), values(fixed(4)))

	streamsGroupHeartbeatLayout = layout{
		text(), text(), fixed(8), text(), text(), fixed(4),
		optional(fixed(4), structs(
			text(), values(text()), values(text()), streamsTopicsField, values(text()), streamsTopicsField,
			structs(values(fixed(2)), values(fixed(2)), values(fixed(2))),
		)),
		streamsTasksField, streamsTasksField, streamsTasksField, text(), optional(text(), fixed(2)), structs(text(), text()),
		structs(text(), fixed(12)), structs(text(), fixed(12)), fixed(1),
	}
)

func handleStreamsGroupHeartbeat(ctx context.Context, c *call, req *kmsg.StreamsGroupHeartbeatRequest, resp *kmsg.StreamsGroupHeartbeatResponse) {
	var answer streams.Answer
	if err := c.checkStreamsMember(req); err != nil {
		answer = streams.Refused(err)
	} else {
		answer = c.Groups.StreamsHeartbeat(ctx, c.caller, req)
	}
	*resp = *answer.StreamsGroupHeartbeatResponse
	resp.Version, resp.AcceptableRecoveryLag = req.Version, noWarmUps
	c.count(resp.ErrorCode)
	refusals := c.createForTopology(ctx, answer.Missing)
	for i := range resp.Status {
		if s := &resp.Status[i]; s.StatusCode == streams.MissingInternalTopics && len(refusals) > 0 {
			s.StatusDetail += "; creating failed for " + streams.Some(refusals)
		}
	}
}

func (c *call) checkStreamsMember(req *kmsg.StreamsGroupHeartbeatRequest) error {
	if err := streams.CheckEnabled(&c.Settings().Broker().Groups.Streams); err != nil {
		return err
	}
	if err := c.needGroup(kmsg.ACLOperationRead, req.Group); err != nil || req.Topology == nil {
		return err
	}
	for _, name := range streams.Topics(req.Topology.Subtopologies) {
		if err := c.needTopic(kmsg.ACLOperationDescribe, topicRef{name: name}); err != nil {
			return err
		}
	}
	return nil
}

// createForTopology creates internal topics as the client would, and says which were refused and why.
// What does not fit into one request is left to the next heartbeat.
func (c *call) createForTopology(ctx context.Context, missing []kmsg.TopicInfo) (refusals []string) {
	var topics []kmsg.CreateTopicsRequestTopic
	partitions := 0
	for _, t := range missing {
		if c.needOnTopicOrCluster(kmsg.ACLOperationCreate, t.Topic) != nil {
			refusals = append(refusals, t.Topic+" (the client may not CREATE it)")
			continue
		}
		if partitions += int(t.NumPartitions); partitions > controller.MaxPartitionsPerRequest && len(topics) > 0 {
			break
		}
		topic := kmsg.CreateTopicsRequestTopic{Topic: t.Topic, NumPartitions: t.NumPartitions, ReplicationFactor: cmp.Or(t.ReplicationFactor, controller.Default)}
		for _, setting := range t.Configs {
			topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: setting.Key, Value: new(setting.Value)})
		}
		topics = append(topics, topic)
	}
	for _, t := range c.createBriefly(ctx, topics, false) {
		if t.ErrorCode != 0 && t.ErrorCode != kerr.TopicAlreadyExists.Code {
			refusals = append(refusals, fmt.Sprintf("%s (%.500s)", t.Topic, cmp.Or(codec.OrEmpty(t.ErrorMessage), kerr.TypedErrorForCode(t.ErrorCode).Message)))
		}
	}
	return refusals
}
