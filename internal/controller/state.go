package controller

import (
	"io"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// State is all that a decision may look at.
type State struct {
	Image    *metadata.Image
	Settings *config.Settings
	Random   io.Reader
	// Generation is that of the quorum, which a forced recovery changes.
	Generation uint64
	// Positions holds, by broker id, what the replicas of leaderless partitions have reported.
	Positions map[metadata.PartitionKey]map[int32]Position
}

// Position is where a replica's log ends. It counts only while BrokerEpoch and
// LeaderEpoch are the current ones.
type Position struct {
	BrokerEpoch int64
	LeaderEpoch int32
	// LastEpoch is that of the last batch, never of a later epoch that has no batch.
	LastEpoch int32
	End       int64
	Damaged   bool
}

// Decision is a request: something that can be decided on a State.
type Decision[R any] interface {
	Decide(State) ([]*metadata.Record, R)
}

// PartitionRef names a partition as clients do.
type PartitionRef struct {
	Topic     string
	Partition int32
}

// PartitionResult is the outcome for one partition.
type PartitionResult struct {
	PartitionRef
	Err error
}

// countBy returns how often each key occurs.
func countBy[T any, K comparable](items []T, key func(T) K) map[K]int {
	counts := make(map[K]int, len(items))
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}
