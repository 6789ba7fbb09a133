package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
)

// longListing is the number of partitions from which a reply waits its turn to be made.
const longListing = 1000

var metadataLayout = layout{
	structs(fixed(16).from(10), text()),
	fixed(1).from(4), fixed(1).from(8).until(10), fixed(1).from(8),
}

func handleMetadata(ctx context.Context, c *call, req *kmsg.MetadataRequest) error {
	resp := kmsg.NewPtrMetadataResponse()
	resp.Version = req.Version
	all := req.Topics == nil || req.Version == 0 && len(req.Topics) == 0
	asked := askedTopics(req)
	if req.Version < 12 && slices.ContainsFunc(asked, func(r topicRef) bool { return r.byID }) {
		// Versions 10 and 11 have a field for ids, but no way to answer without a name.
		for _, ref := range asked {
			resp.Topics = append(resp.Topics, kmsg.MetadataResponseTopic{Topic: &ref.name, TopicID: ref.id, ErrorCode: c.code(kerr.InvalidRequest)})
		}
		c.respond(resp)
		return nil
	}
	asked, hidden := screenTopics(c, nil, kmsg.ACLOperationDescribe, asked, func(r topicRef) topicRef { return r })
	var refusals map[string]error
	// Below version 4 there is no flag, and every request may create.
	if (req.AllowAutoTopicCreation || req.Version < 4) && c.Settings().Broker().AutoCreateTopics {
		refusals = c.autoCreate(ctx, asked)
	}
	// A few bytes can ask for milliseconds of work and megabytes of memory. Were thousands
	// of clients to do so at once, every other request would queue behind them all.
	if listsMany(c.image(), all, asked) {
		c.listings <- struct{}{}
		defer func() { <-c.listings }()
	}
	v := c.view()
	resp.ClusterID, resp.ControllerID = &v.ClusterID, v.controller(c.nodeID)
	for _, b := range v.brokers(false) {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: b.NodeID, Host: b.Host, Port: b.Port, Rack: b.Rack})
	}
	resp.AuthorizedOperations = c.operationsIf(req.IncludeClusterAuthorizedOperations, kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
	if req.IncludeClusterAuthorizedOperations && c.needCluster(kmsg.ACLOperationDescribe) != nil {
		resp.AuthorizedOperations = 0
	}
	if all {
		for topic := range v.Topics() {
			if c.seesTopic(topic.Name) {
				resp.Topics = append(resp.Topics, v.describeTopic(req.Version, topic))
			}
		}
	}
	for _, ref := range asked {
		resp.Topics = append(resp.Topics, c.lookUpTopic(v, req.Version, ref, refusals))
	}
	for _, h := range hidden {
		out := kmsg.MetadataResponseTopic{TopicID: h.topic.id, ErrorCode: c.code(h.err)}
		if !h.topic.byID {
			out.Topic = &h.topic.name
		}
		resp.Topics = append(resp.Topics, out)
	}
	c.setTopicOperations(resp.Topics, req.IncludeTopicAuthorizedOperations)
	c.respond(resp)
	return nil
}

func (c *call) setTopicOperations(topics []kmsg.MetadataResponseTopic, asked bool) {
	for i := range topics {
		t, name := &topics[i], ""
		if t.Topic != nil {
			name = *t.Topic
		}
		t.AuthorizedOperations = c.operationsIf(asked && t.ErrorCode != kerr.TopicAuthorizationFailed.Code, kmsg.ACLResourceTypeTopic, name)
	}
}

func listsMany(image *metadata.Image, all bool, asked []topicRef) bool {
	partitions := 0
	if all {
		for topic := range image.Topics() {
			if partitions += len(topic.Partitions); partitions >= longListing {
				break
			}
		}
	}
	for _, ref := range asked {
		topic := image.Topic(ref.name)
		if ref.byID {
			topic = image.TopicByID(ref.id)
		}
		if topic != nil {
			partitions += len(topic.Partitions)
		}
	}
	return partitions >= longListing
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

func (c *call) lookUpTopic(v view, version int16, ref topicRef, refusals map[string]error) kmsg.MetadataResponseTopic {
	if ref.byID {
		if topic := v.TopicByID(ref.id); topic != nil {
			return v.describeTopic(version, topic)
		}
		return kmsg.MetadataResponseTopic{TopicID: ref.id, ErrorCode: c.code(kerr.UnknownTopicID)}
	}
	topic, err := findTopic(v.Image, ref.name)
	if err == nil {
		return v.describeTopic(version, topic)
	}
	if refusal := refusals[ref.name]; refusal != nil {
		err = refusal
	}
	return kmsg.MetadataResponseTopic{Topic: &ref.name, IsInternal: metadata.IsInternalTopic(ref.name), ErrorCode: c.code(err)}
}

func (v view) describeTopic(version int16, topic *metadata.Topic) kmsg.MetadataResponseTopic {
	out := kmsg.MetadataResponseTopic{
		Topic: &topic.Name, TopicID: topic.ID, IsInternal: metadata.IsInternalTopic(topic.Name),
		Partitions: make([]kmsg.MetadataResponseTopicPartition, 0, len(topic.Partitions)),
	}
	for i, p := range topic.Partitions {
		out.Partitions = append(out.Partitions, v.describePartition(version, int32(i), p))
	}
	return out
}

func (v view) describePartition(version int16, index int32, p *metadata.Partition) kmsg.MetadataResponseTopicPartition {
	out := kmsg.MetadataResponseTopicPartition{
		Partition: index, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: v.offlineReplicas(p),
	}
	// Version 0 cannot name a replica that its list of brokers lacks.
	if version == 0 && len(out.OfflineReplicas) > 0 {
		offline := func(id int32) bool { return slices.Contains(out.OfflineReplicas, id) }
		out.Replicas, out.ISR = slices.DeleteFunc(slices.Clone(p.Replicas), offline), slices.DeleteFunc(slices.Clone(p.ISR), offline)
		out.ErrorCode = kerr.ReplicaNotAvailable.Code
	}
	var missing *kerr.Error
	if out.Leader, missing = v.leader(p); missing != nil {
		if out.ErrorCode = missing.Code; version < 6 {
			out.ErrorCode = kerr.LeaderNotAvailable.Code
		}
	}
	return out
}
