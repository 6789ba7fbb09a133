package config

import "time"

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
	}
}
