package cluster

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxBoost is how often a cursor's share of a fetch may double, for batches that are larger than it.
const maxBoost = 6

// Cursor reads the committed records of one partition. It holds at most one fetch, undecoded, and
// the next is made only once that is taken. It may be used by any one goroutine while its Fetcher is not.
type Cursor struct {
	Partition
	// Next is the offset after all that has been taken, including markers, aborted records and gaps.
	Next int64
	// Stable and End are those edges as last heard.
	Stable, End int64
	HeardAt     time.Time

	fetched *kmsg.FetchResponseTopicPartition
	// asked is set while a request is out, which may be to a former leader.
	asked bool
	boost int
}

var decompressor = kgo.DefaultDecompressor()

// Ready reports whether there is something to take.
func (c *Cursor) Ready() bool { return c.fetched != nil }

// Behind reports whether there are known to be readable offsets that have not been taken.
func (c *Cursor) Behind() bool { return c.Next < c.Stable }

// Take decodes what was fetched. It may move Next and return no record.
func (c *Cursor) Take() ([]*kgo.Record, error) {
	if c.fetched == nil {
		return nil, nil
	}
	opts := kgo.ProcessFetchPartitionOpts{Offset: c.Next, IsolationLevel: kgo.ReadCommitted(), Topic: c.Topic, Partition: c.Index}
	decoded, next := kgo.ProcessFetchPartition(opts, c.fetched, decompressor, nil)
	if c.fetched = nil; decoded.Err != nil {
		return nil, fmt.Errorf("reading %s from offset %d: %w", c.Partition, c.Next, decoded.Err)
	}
	if next == c.Next {
		c.boost = min(c.boost+1, maxBoost)
	}
	c.Next = next
	return decoded.Records, nil
}
