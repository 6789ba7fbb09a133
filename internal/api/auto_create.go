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
	// maxAutoCreateWait bounds how long a Metadata request waits for the topics that it creates.
	maxAutoCreateWait = 2 * time.Second
	// maxAutoCreated bounds the topics of one request. The client asks again for the rest.
	maxAutoCreated = 10_000
	// autoCreateVersion is the last of CreateTopics whose response lists no settings.
	autoCreateVersion = 4
)

// autoCreate returns why topics were not created, where that is more than a passing fault.
func (c *call) autoCreate(ctx context.Context, asked []topicRef) map[string]error {
	create := &kmsg.CreateTopicsRequest{Version: autoCreateVersion, TimeoutMillis: int32(maxAutoCreateWait.Milliseconds())}
	for _, ref := range asked {
		missing := !ref.byID && c.image().Topic(ref.name) == nil && metadata.CheckTopicName(ref.name) == nil
		// An internal topic needs its coordinator's settings.
		if missing && !metadata.IsInternalTopic(ref.name) && len(create.Topics) < maxAutoCreated {
			create.Topics = append(create.Topics, kmsg.CreateTopicsRequestTopic{Topic: ref.name})
		}
	}
	if len(create.Topics) == 0 {
		return nil
	}
	if leader, _ := c.Quorum.Leader(); leader.NodeID < 0 {
		return nil // The rest of the reply should not wait for an election.
	}
	partitions, replicas := c.ownTopicDefaults()
	for i := range create.Topics {
		create.Topics[i].NumPartitions, create.Topics[i].ReplicationFactor = partitions, replicas
	}
	ctx, cancel := context.WithTimeout(ctx, maxAutoCreateWait)
	defer cancel()
	resp, _ := c.nested(c.endpoints[kmsg.CreateTopics]).askController(ctx, create).(*kmsg.CreateTopicsResponse)
	refusals := map[string]error{}
	for _, t := range resp.Topics {
		if t.ErrorCode == kerr.InvalidTopicException.Code || t.ErrorCode == kerr.InvalidReplicationFactor.Code {
			refusals[t.Topic] = kerr.ErrorForCode(t.ErrorCode)
		}
	}
	return refusals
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
