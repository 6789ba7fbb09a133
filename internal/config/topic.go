package config

import (
	"math"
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
