package controller

import "github.com/klamm-io/klamm/internal/metadata"

// AlterTier is a leader's report of uploads and of higher start offsets.
type AlterTier struct {
	Broker      int32
	BrokerEpoch int64
	Changes     []TierChange
}

// TierChange raises the start of a partition's chain, and then adds a segment. Repeating one is harmless.
type TierChange struct {
	Partition   metadata.PartitionKey
	LeaderEpoch int32
	// Start is -1 to leave the start as it is.
	Start int64
	Add   *metadata.TieredSegment
}
