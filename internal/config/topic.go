package config

import (
	"math"
	"slices"
	"time"
)

// Forever stands for a duration without limit.
const Forever = time.Duration(math.MaxInt64)

// Durability says when a replica's bytes count toward the high watermark.
type Durability string

// The values of klamm.durability.
const (
	// DurabilityAuto is DurabilityFsync while the leader is the only in-sync
	// replica, and DurabilityReplicated otherwise.
	DurabilityAuto Durability = "auto"
	// DurabilityFsync counts bytes once they are synced.
	DurabilityFsync Durability = "fsync"
	// DurabilityReplicated counts bytes once they are written.
	DurabilityReplicated Durability = "replicated"
)

// Topic holds the settings in effect for one topic. It is immutable. A duration
// too long to represent is Forever.
type Topic struct {
	// Durability is DurabilityFsync whenever FlushMessages is 1.
	Durability        Durability
	MinInSyncReplicas int

	UncleanLeaderElection              bool
	LeaderThrottled, FollowerThrottled ThrottledReplicas

	// Delete and Compact are the parts of cleanup.policy.
	Delete  bool
	Compact bool
	// Retention is Forever, and RetentionBytes negative, for no limit.
	Retention       time.Duration
	RetentionBytes  int64
	FileDeleteDelay time.Duration

	// DeleteRetention is how long a tombstone stays after the first cleaning that sees it.
	DeleteRetention                    time.Duration
	MinCompactionLag, MaxCompactionLag time.Duration
	MinDirtyRatio                      float64

	SegmentBytes       int64
	SegmentAge         time.Duration
	SegmentJitter      time.Duration
	SegmentIndexBytes  int64
	IndexIntervalBytes int64
	Preallocate        bool
	FlushMessages      int64
	FlushInterval      time.Duration

	MaxMessageBytes int
	// Compression is producer, uncompressed, gzip, snappy, lz4 or zstd.
	Compression          string
	GzipLevel            int
	LZ4Level             int
	ZstdLevel            int
	LogAppendTime        bool
	TimestampBeforeMaxMs int64
	TimestampAfterMaxMs  int64

	Tier TopicTier

	// TakesDeadLetters lets share groups write their dead letters here.
	TakesDeadLetters bool
}

func (ls layers) newTopic(overrides layer) *Topic {
	r := ls.topicReader(overrides)
	policy := splitList(r("cleanup.policy"))
	t := &Topic{
		TakesDeadLetters: r.bool("errors.deadletterqueue.group.enable"),

		Durability:        Durability(r("klamm.durability")),
		MinInSyncReplicas: r.int("min.insync.replicas"),

		UncleanLeaderElection: r.bool("unclean.leader.election.enable"),
		LeaderThrottled:       newThrottledReplicas(r("leader.replication.throttled.replicas")),
		FollowerThrottled:     newThrottledReplicas(r("follower.replication.throttled.replicas")),

		Delete:          slices.Contains(policy, "delete"),
		Compact:         slices.Contains(policy, "compact"),
		Retention:       r.millis("retention.ms"),
		RetentionBytes:  r.int64("retention.bytes"),
		FileDeleteDelay: r.millis("file.delete.delay.ms"),

		DeleteRetention:  r.millis("delete.retention.ms"),
		MinCompactionLag: r.millis("min.compaction.lag.ms"),
		MaxCompactionLag: r.millis("max.compaction.lag.ms"),
		MinDirtyRatio:    r.float64("min.cleanable.dirty.ratio"),

		SegmentBytes:       r.int64("segment.bytes"),
		SegmentAge:         r.millis("segment.ms"),
		SegmentJitter:      r.millis("segment.jitter.ms"),
		SegmentIndexBytes:  r.int64("segment.index.bytes"),
		IndexIntervalBytes: r.int64("index.interval.bytes"),
		Preallocate:        r.bool("preallocate"),
		FlushMessages:      r.int64("flush.messages"),
		FlushInterval:      r.millis("flush.ms"),

		MaxMessageBytes:      r.int("max.message.bytes"),
		Compression:          r("compression.type"),
		GzipLevel:            r.int("compression.gzip.level"),
		LZ4Level:             r.int("compression.lz4.level"),
		ZstdLevel:            r.int("compression.zstd.level"),
		LogAppendTime:        r("message.timestamp.type") == "LogAppendTime",
		TimestampBeforeMaxMs: r.int64("message.timestamp.before.max.ms"),
		TimestampAfterMaxMs:  r.int64("message.timestamp.after.max.ms"),
	}
	// One node's own flush count may add syncs, but not weaken the mode that the
	// other replicas rely on.
	shared := layers{cluster: ls.cluster, static: ls.static}.topicReader(overrides)
	if t.FlushMessages == 1 || shared.int64("flush.messages") == 1 {
		t.Durability = DurabilityFsync
	}
	if r("internal.segment.bytes") != "" {
		t.SegmentBytes = r.int64("internal.segment.bytes")
	}
	t.setTier(r)
	return t
}
