// Package assign holds the assignors that a coordinator runs for the consumer
// groups of KIP-848.
//
// An assignor is a pure function: it changes none of its arguments, and its
// result does not depend on the order of the members. Every partition of a topic
// with a subscriber goes to exactly one of its subscribers.
//
// "uniform" has four aims, and gives up nothing of one for a later one:
//
//  1. Balance: no move or chain of moves could bring two members' counts closer.
//  2. Stickiness: the fewest partitions change hands. So a balanced assignment
//     stays as it is, even if racks have changed since it was made.
//  3. Locality: the most partitions have a replica in their member's rack.
//  4. Spread: each topic is shared evenly among its subscribers.
//
// The first is always met exactly, the next two unless the search passes the
// limit that network.cheapest states, and the last as far as a bounded search for
// exchanges finds. Memory grows with the partitions and with the summed lengths of
// the distinct subscriptions, by about 100 bytes for each topic in one.
//
// "range" cuts each topic into one run of partitions for each subscriber. Topics
// with the same subscribers and as many partitions give a member the same
// numbers. If other numbers would put more partitions in their member's rack, it
// gives up the runs, but neither the even shares nor the matching numbers.
package assign

import (
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/metadata"
)

// Topic is a topic that members may subscribe to.
type Topic struct {
	ID         metadata.ID
	Name       string
	Partitions int32
	// Racks returns the racks of a partition's replicas. It is nil if no broker has a rack.
	Racks func(partition int32) []string
}

// Assignment is a member's partitions by topic. Each list is sorted and not
// empty. An assignment is shared, and so never changed in place.
type Assignment map[metadata.ID][]int32

// Equal reports whether a and b hold the same lists.
func (a Assignment) Equal(b Assignment) bool { return maps.EqualFunc(a, b, slices.Equal) }

// Topics returns the ids in order.
func (a Assignment) Topics() []metadata.ID {
	return slices.SortedFunc(maps.Keys(a), func(x, y metadata.ID) int { return slices.Compare(x[:], y[:]) })
}

// Member is a member of the group. Instance and Rack are empty if it has none.
type Member struct {
	ID, Instance, Rack string
	// Topics are ascending indexes into the topics. Members may share one slice.
	Topics []int
	// Current is the member's last target. It may name partitions that are gone or
	// that it no longer subscribes to. A partition that several members name counts
	// as held by one of them.
	Current Assignment
}

// Assignor returns one assignment for each member, in order. A member whose
// partitions do not change gets its Current map back, which may be nil.
type Assignor func(topics []Topic, members []Member) []Assignment

// ByName returns the assignor that Kafka knows by name: "uniform" or "range".
func ByName(name string) (Assignor, bool) {
	switch name {
	case "uniform":
		return uniform, true
	case "range":
		return ranges, true
	}
	return nil, false
}
