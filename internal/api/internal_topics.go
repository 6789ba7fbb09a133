package api

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// minSegmentBytes is the lowest segment.bytes. The node's keys for internal topics allow less.
const minSegmentBytes = 1 << 20

// internalTopic returns how to create a coordinator's topic, or false if no coordinator uses the name yet.
func (c *call) internalTopic(name string) (kmsg.CreateTopicsRequestTopic, bool) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name}
	set := func(key, value string) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	policy := "compact"
	var want config.InternalTopic
	switch broker := c.Settings().Broker(); name {
	case group.Topic:
		want = broker.OffsetsTopic
		set("compression.type", "producer")
	case txn.Topic:
		want = broker.Transactions.Topic
		set("compression.type", "uncompressed")
		set("min.insync.replicas", strconv.Itoa(broker.Transactions.MinISR))
		set("unclean.leader.election.enable", "false")
	case share.Topic:
		// Its updates depend on one another, so the coordinator moves its start instead of having it compacted.
		want, policy = broker.Shares.Topic, "delete"
		set("compression.type", "producer")
		set("min.insync.replicas", strconv.Itoa(broker.Shares.MinISR))
		set("retention.ms", "-1")
		set("retention.bytes", "-1")
	default:
		return kmsg.CreateTopicsRequestTopic{}, false
	}
	set("cleanup.policy", policy)
	topic.NumPartitions, topic.ReplicationFactor = want.Partitions, want.ReplicationFactor
	if want.SegmentBytes >= minSegmentBytes {
		set("segment.bytes", strconv.Itoa(want.SegmentBytes))
	} else {
		set("internal.segment.bytes", strconv.Itoa(want.SegmentBytes))
	}
	// Fenced brokers count, so that a passing fault does not start the topic on fewer.
	image := c.image()
	takers := slices.DeleteFunc(image.Brokers(), func(b *metadata.Broker) bool { return !image.TakesReplicas(b.ID) })
	if brokers := max(len(takers), 1); want.Grows && brokers < int(want.ReplicationFactor) {
		topic.ReplicationFactor = int16(brokers)
		set(config.ReplicaGoalKey, strconv.Itoa(int(want.ReplicationFactor)))
	}
	return topic, true
}

// NeedInternalTopic is needInternalTopic for the node itself, with no request under way.
func (s *Server) NeedInternalTopic(ctx context.Context, name string) (*metadata.Topic, error) {
	return (&call{Server: s, listener: &wire.Listener{}, began: time.Now()}).needInternalTopic(ctx, name)
}

// needInternalTopic returns a coordinator's topic, and creates it if it is missing.
func (c *call) needInternalTopic(ctx context.Context, name string) (*metadata.Topic, error) {
	if topic := c.image().Topic(name); topic != nil {
		return topic, nil
	}
	want, _ := c.internalTopic(name)
	reason := "it is being created"
	for _, result := range c.createBriefly(ctx, []kmsg.CreateTopicsRequestTopic{want}, true) {
		if result.ErrorMessage != nil && result.ErrorCode != kerr.TopicAlreadyExists.Code {
			reason = *result.ErrorMessage
		}
	}
	if topic := c.image().Topic(name); topic != nil {
		return topic, nil
	}
	return nil, kafkaerr.New(kerr.CoordinatorNotAvailable, "%s does not exist yet: %s", name, reason)
}

// warnOfRefusal tells the operator why a coordinator has no topic. Clients ask
// many times a second, so each reason is given once.
func (c *call) warnOfRefusal(result kmsg.CreateTopicsResponseTopic) {
	err := kerr.ErrorForCode(result.ErrorCode)
	if !metadata.IsInternalTopic(result.Topic) || result.ErrorMessage == nil || result.ErrorCode == kerr.TopicAlreadyExists.Code || kerr.IsRetriable(err) {
		return
	}
	if last, _ := c.refusedTopics.Swap(result.Topic, *result.ErrorMessage); last != *result.ErrorMessage {
		c.Logger.Warn("an internal topic cannot be created as the node's settings ask, so its coordinator is unavailable",
			"topic", result.Topic, "err", *result.ErrorMessage)
	}
}
