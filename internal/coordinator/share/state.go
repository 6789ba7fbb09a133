package share

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Topic holds the state of all share partitions.
const Topic = "__share_group_state"

// maxRanges bounds the ranges of one share partition, and of one write. It leaves
// room for 10,000 unsettled records, a settled run between any two, and a late write.
const maxRanges = 24_000

// Key names a share partition: one group on one partition.
type Key struct {
	Group     string
	Topic     metadata.ID
	Partition int32
}

// String is what Kafka hashes to find the key's shard, and what FindCoordinator takes.
func (k Key) String() string {
	return k.Group + ":" + k.Topic.String() + ":" + strconv.Itoa(int(k.Partition))
}

// ParseKey is the reverse of String. A group's id may have colons of its own.
func ParseKey(text string) (Key, error) {
	parts := strings.Split(text, ":")
	if n := len(parts); n >= 3 {
		topic, badTopic := metadata.ParseID(parts[n-2])
		partition, badPartition := strconv.ParseInt(parts[n-1], 10, 32)
		if group := strings.Join(parts[:n-2], ":"); group != "" && badTopic == nil && badPartition == nil {
			return Key{group, topic, int32(partition)}, nil
		}
	}
	return Key{}, kafkaerr.New(kerr.InvalidRequest, "the key of a share partition has the form group:topicId:partition, unlike %q", text)
}

// Fate is what has become of a record, with Kafka's numbers.
type Fate int8

// Kafka's 1 is for a record that is acquired, which is never stored.
const (
	Available    Fate = 0
	Acknowledged Fate = 2
	Archiving    Fate = 3
	Archived     Fate = 4
)

// Settled reports whether nothing more will happen to the record.
func (f Fate) Settled() bool { return f == Acknowledged || f == Archived }

// Range is the records from First to Last, both included.
type Range struct {
	First, Last int64
	Fate        Fate
	Deliveries  int16
}

// State is what is stored for a share partition.
type State struct {
	StateEpoch int32
	// Start is -1 until a leader has chosen.
	Start int64
	// Ranges are ascending and disjoint, and none is below Start.
	Ranges []Range
}

// Update is a change to a State. Its ranges may be in any order, and may overlap.
type Update struct {
	StateEpoch, LeaderEpoch int32
	// Start changes nothing unless it is above the stored one.
	Start  int64
	Ranges []Range
}

// Summary is a State without its ranges. Start and Settled are -1 until there is a start.
type Summary struct {
	StateEpoch, LeaderEpoch int32
	Start                   int64
	// Settled counts the settled records from Start on.
	Settled int32
}
