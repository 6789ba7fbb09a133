package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// GroupSettings tune the coordinator of consumer groups.
type GroupSettings struct {
	// These four are for classic groups.
	MinSessionTimeout, MaxSessionTimeout time.Duration
	InitialRebalanceDelay                time.Duration
	MaxSize                              int

	// MetadataMaxBytes bounds the note on a committed offset.
	MetadataMaxBytes       int
	CommitTimeout          time.Duration
	Retention              time.Duration
	RetentionCheckInterval time.Duration
	// TopicCodec is the number of the codec that compresses the offsets topic.
	TopicCodec int8

	Consumer ConsumerGroupSettings
	Streams  StreamsGroupSettings
}

func newGroupSettings(r reader) GroupSettings {
	return GroupSettings{
		MinSessionTimeout:      r.millis("group.min.session.timeout.ms"),
		MaxSessionTimeout:      r.millis("group.max.session.timeout.ms"),
		InitialRebalanceDelay:  r.millis("group.initial.rebalance.delay.ms"),
		MaxSize:                r.int("group.max.size"),
		MetadataMaxBytes:       r.int("offset.metadata.max.bytes"),
		CommitTimeout:          r.millis("offsets.commit.timeout.ms"),
		Retention:              time.Duration(min(r.int64("offsets.retention.minutes"), int64(Forever/time.Minute))) * time.Minute,
		RetentionCheckInterval: r.millis("offsets.retention.check.interval.ms"),
		TopicCodec:             int8(r.int("offsets.topic.compression.codec")), //nolint:gosec // See reader.
		Consumer:               newConsumerGroupSettings(r),
		Streams: StreamsGroupSettings{
			Enabled: slices.Contains(splitList(r("group.coordinator.rebalance.protocols")), "streams"),
			MaxSize: r.int("group.streams.max.size"),
		},
	}
}

// StreamsGroupSettings tune streams groups (KIP-1071). What a single group may override is in StreamsGroup.
type StreamsGroupSettings struct {
	Enabled bool
	MaxSize int
}

// ConsumerGroupSettings tune the groups of the consumer protocol (KIP-848). What
// a single group may override is in Group.
type ConsumerGroupSettings struct {
	Enabled bool
	MaxSize int
	// Assignors has short names, the default first. It is never empty.
	Assignors []string
	// MayUpgrade and MayDowngrade let a group with members leave, and return to, the classic protocol.
	MayUpgrade, MayDowngrade bool
	RegexRefreshInterval     time.Duration
}

func newConsumerGroupSettings(r reader) ConsumerGroupSettings {
	policy := strings.ToLower(r("group.consumer.migration.policy"))
	assignors, _ := parseAssignors(r("group.consumer.assignors")) // It passed the key's check.
	return ConsumerGroupSettings{
		Enabled:              slices.Contains(splitList(r("group.coordinator.rebalance.protocols")), "consumer"),
		MaxSize:              r.int("group.consumer.max.size"),
		Assignors:            assignors,
		MayUpgrade:           policy == "bidirectional" || policy == "upgrade",
		MayDowngrade:         policy == "bidirectional" || policy == "downgrade",
		RegexRefreshInterval: r.millis("group.consumer.regex.refresh.interval.ms"),
	}
}

func parseAssignors(value string) (names []string, err error) {
	const javaPackage = "org.apache.kafka.coordinator.group.assignor."
	for _, item := range splitList(value) {
		switch item {
		case "uniform", javaPackage + "UniformAssignor":
			item = "uniform"
		case "range", javaPackage + "RangeAssignor":
			item = "range"
		default:
			return nil, fmt.Errorf("there is no assignor %s, only uniform and range", clip(item))
		}
		if !slices.Contains(names, item) {
			names = append(names, item)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("must name an assignor")
	}
	return names, nil
}

func checkAssignors(value string) error {
	_, err := parseAssignors(value)
	return err
}

func checkGroupProtocols(value string) error {
	if !slices.Contains(splitList(value), "classic") {
		return errors.New("must include classic")
	}
	return nil
}

// InternalTopic says how to create a topic in which a coordinator keeps its state.
type InternalTopic struct {
	Partitions        int32
	ReplicationFactor int16
	// Grows is set if the operator chose no factor. The topic then starts on the
	// brokers that there are, and gains replicas up to ReplicationFactor.
	Grows        bool
	SegmentBytes int
}

// newInternalTopic reads the keys that start with prefix.
func (s *Static) newInternalTopic(r reader, prefix string) InternalTopic {
	_, chosen := s.values[prefix+"replication.factor"]
	return InternalTopic{
		Partitions:        r.int32(prefix + "num.partitions"),
		ReplicationFactor: r.int16(prefix + "replication.factor"),
		Grows:             !chosen,
		SegmentBytes:      r.int(prefix + "segment.bytes"),
	}
}
