package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// maxAutoCreateWait bounds how long a request waits for the topics that it creates in passing.
	maxAutoCreateWait = 2 * time.Second
	// maxAutoCreated bounds the topics of one request. The client asks again for the rest.
	maxAutoCreated = 10_000
	// autoCreateVersion is the last of CreateTopics whose response lists no settings.
	autoCreateVersion = 4
)

// autoCreate returns why topics were not created, where that is more than a passing fault.
func (c *call) autoCreate(ctx context.Context, asked []topicRef) map[string]error {
	var missing []string
	var refusals map[string]error
	for _, ref := range asked {
		if ref.byID || c.image().Topic(ref.name) != nil {
			continue
		}
		if refusals == nil {
			refusals = map[string]error{}
		}
		if c.needOnTopicOrCluster(kmsg.ACLOperationCreate, ref.name) != nil {
			refusals[ref.name] = kerr.TopicAuthorizationFailed
		} else if metadata.CheckTopicName(ref.name) == nil && len(missing) < maxAutoCreated {
			missing = append(missing, ref.name)
		}
	}
	if len(missing) == 0 {
		return refusals
	}
	partitions, replicas := c.ownTopicDefaults()
	var topics, internal []kmsg.CreateTopicsRequestTopic
	for _, name := range missing {
		if !metadata.IsInternalTopic(name) {
			topics = append(topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas})
		} else if topic, inUse := c.internalTopic(name); inUse {
			internal = append(internal, topic)
		}
	}
	for _, t := range append(c.createBriefly(ctx, topics, false), c.createBriefly(ctx, internal, true)...) {
		switch t.ErrorCode {
		case kerr.InvalidTopicException.Code, kerr.InvalidReplicationFactor.Code, kerr.TopicAuthorizationFailed.Code:
			refusals[t.Topic] = kerr.ErrorForCode(t.ErrorCode)
		}
	}
	return refusals
}

// createBriefly creates topics on the way to another reply, which should not wait for an election.
// If they are the node's own, nothing in them may come from the client.
func (c *call) createBriefly(ctx context.Context, topics []kmsg.CreateTopicsRequestTopic, own bool) []kmsg.CreateTopicsResponseTopic {
	if leader, _ := c.Quorum.Leader(); leader.NodeID < 0 || len(topics) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, maxAutoCreateWait)
	defer cancel()
	create := &kmsg.CreateTopicsRequest{Version: autoCreateVersion, Topics: topics, TimeoutMillis: int32(maxAutoCreateWait.Milliseconds())}
	inner := c.nested(c.endpoints[kmsg.CreateTopics])
	inner.own = own
	resp, _ := inner.askController(ctx, create).(*kmsg.CreateTopicsResponse)
	if !own {
		inner.auditChanges(create, resp)
	}
	for _, result := range resp.Topics {
		c.warnOfRefusal(result)
	}
	return resp.Topics
}

// ownTopicDefaults leaves to the controller whatever was not set for this broker.
func (c *call) ownTopicDefaults() (partitions int32, replicas int16) {
	settings := c.Settings()
	partitions, replicas = controller.Default, controller.Default
	for _, e := range settings.DescribeNode() {
		switch {
		case e.Source == kmsg.ConfigSourceDefaultConfig:
		case e.Name == "num.partitions":
			partitions = settings.Broker().NumPartitions
		case e.Name == "default.replication.factor":
			replicas = settings.Broker().DefaultReplicationFactor
		}
	}
	return partitions, replicas
}
