package api

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

// autoCreateTimeoutMs bounds how long a Metadata request waits for the topics that it creates.
const autoCreateTimeoutMs = 2000

var metadataLayout = layout{
	structs(fixed(16).from(10), text()),
	fixed(1).from(4), fixed(1).from(8).until(10), fixed(1).from(8),
}

func handleMetadata(ctx context.Context, c *call, req *kmsg.MetadataRequest, resp *kmsg.MetadataResponse) {
	all := req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
	asked := askedTopics(req)
	if req.Version < 12 && slices.ContainsFunc(asked, func(r topicRef) bool { return r.byID }) {
		// Versions 10 and 11 have a field for ids, but no way to answer without a name.
		for _, ref := range asked {
			resp.Topics = append(resp.Topics, kmsg.MetadataResponseTopic{Topic: &ref.name, TopicID: ref.id, ErrorCode: c.code(kerr.InvalidRequest)})
		}
		return
	}
	var refusals map[string]error
	// Below version 4 there is no flag, and every request may create.
	if (req.AllowAutoTopicCreation || req.Version < 4) && c.Replicas.Settings().Broker().AutoCreateTopics {
		refusals = c.autoCreate(ctx, asked)
	}
	image := c.image()
	resp.ClusterID, resp.ControllerID = &image.ClusterID, c.nodeID
	for _, b := range c.reachableBrokers(image) {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
	}
	resp.AuthorizedOperations = operations(clusterOperations, req.IncludeClusterAuthorizedOperations)
	if all {
		for topic := range image.Topics() {
			resp.Topics = append(resp.Topics, describeTopic(topic))
		}
	}
	for _, ref := range asked {
		resp.Topics = append(resp.Topics, c.lookUpTopic(image, ref, refusals))
	}
	for i := range resp.Topics {
		resp.Topics[i].AuthorizedOperations = operations(topicOperations, req.IncludeTopicAuthorizedOperations)
	}
}

// askedTopics returns each topic once, by id if the request gives one and otherwise by name.
func askedTopics(req *kmsg.MetadataRequest) []topicRef {
	refs := make([]topicRef, len(req.Topics))
	for i, t := range req.Topics {
		if refs[i].byID = t.Topic == nil || t.TopicID != [16]byte{}; refs[i].byID {
			refs[i].id = t.TopicID
		} else {
			refs[i].name = *t.Topic
		}
	}
	return firstOfEach(refs, func(r topicRef) topicRef { return r })
}

type topicRef struct {
	name string
	id   metadata.ID
	byID bool
}

// autoCreate returns why topics were not created, where that is more than a passing fault.
func (c *call) autoCreate(ctx context.Context, asked []topicRef) map[string]error {
	var create controller.CreateTopics
	for _, ref := range asked {
		// An internal topic needs its coordinator's settings.
		if !ref.byID && c.image().Topic(ref.name) == nil && !metadata.IsInternalTopic(ref.name) {
			create.Topics = append(create.Topics, controller.NewTopic{Name: ref.name, Partitions: controller.Default, ReplicationFactor: controller.Default})
		}
	}
	if len(create.Topics) == 0 {
		return nil
	}
	refusals := map[string]error{}
	for i, result := range c.createTopics(ctx, autoCreateTimeoutMs, create) {
		if errors.Is(result.Err, kerr.InvalidTopicException) || errors.Is(result.Err, kerr.InvalidReplicationFactor) {
			refusals[create.Topics[i].Name] = result.Err
		}
	}
	return refusals
}

func (c *call) lookUpTopic(image *metadata.Image, ref topicRef, refusals map[string]error) kmsg.MetadataResponseTopic {
	if ref.byID {
		if topic := image.TopicByID(ref.id); topic != nil {
			return describeTopic(topic)
		}
		return kmsg.MetadataResponseTopic{TopicID: ref.id, ErrorCode: c.code(kerr.UnknownTopicID)}
	}
	topic, err := findTopic(image, ref.name)
	if err == nil {
		return describeTopic(topic)
	}
	if refusal := refusals[ref.name]; refusal != nil {
		err = refusal
	}
	return kmsg.MetadataResponseTopic{Topic: &ref.name, IsInternal: metadata.IsInternalTopic(ref.name), ErrorCode: c.code(err)}
}

func describeTopic(topic *metadata.Topic) kmsg.MetadataResponseTopic {
	out := kmsg.MetadataResponseTopic{
		Topic: &topic.Name, TopicID: topic.ID, IsInternal: metadata.IsInternalTopic(topic.Name),
		Partitions: make([]kmsg.MetadataResponseTopicPartition, 0, len(topic.Partitions)),
	}
	for i, p := range topic.Partitions {
		out.Partitions = append(out.Partitions, kmsg.MetadataResponseTopicPartition{
			ErrorCode: leaderCode(p), Partition: int32(i), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
		})
	}
	return out
}
