package importer

import (
	"fmt"
	"math"
	"time"

	"github.com/klamm-io/klamm/internal/importer/kafkalog"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	// maxPlaceholderOffsets is the most that one empty batch covers.
	maxPlaceholderOffsets = math.MaxInt32
	// maxPlaceholders bounds what a flipped bit in an offset can have written. No real log spans so many offsets.
	maxPlaceholders = 1 << 16
)

// copier appends one of Kafka's logs to one of ours.
type copier struct {
	*partition
	to      *storage.Log
	advance func(bytes int64) error
	// producerLife is how long a producer's state outlives its last write.
	producerLife time.Duration

	// pending has the batches that are yet to be appended, and written the time of their file.
	pending []byte
	written time.Time
	// lastEpoch and next are as of the last batch, pending or not.
	lastEpoch int32
	next      int64
}

// run goes on from wherever the log ends. It leaves the syncing to the directory's close.
func (c *copier) run() error {
	if offset, damaged := c.to.Damage(); damaged {
		return fmt.Errorf("what was copied earlier is damaged at offset %d: delete the destination and start over", offset)
	}
	if c.to.Offsets().End < c.start {
		if err := c.to.Reset(c.start); err != nil {
			return err
		}
	}
	c.lastEpoch, c.next = c.to.Last()
	c.lastEpoch, c.written = max(c.lastEpoch, 0), time.Now()
	if err := c.advance(c.to.SizeBytes()); err != nil {
		return err
	}
	if c.next < c.end {
		if _, err := c.log.Scan(c.next, c.add); err != nil {
			return err
		}
	}
	c.cover(c.end, c.epoch)
	if err := c.flush(); err != nil {
		return err
	}
	if got := c.to.Offsets(); got.Start != c.start || got.End != c.end {
		return fmt.Errorf("the copy has offsets %d to %d, and the source had %d to %d when it was checked", got.Start, got.End, c.start, c.end)
	}
	c.to.SaveHighWatermark(c.end)
	return nil
}

func (c *copier) add(b record.Batch, at kafkalog.Position) error {
	newFile := !at.Written.Equal(c.written)
	if newFile || len(c.pending) >= stepBytes {
		if err := c.flush(); err != nil {
			return err
		}
	}
	if newFile {
		// Otherwise a long log would bring back every producer that it has ever had.
		if c.to.Offsets().End > c.start {
			c.to.ExpireProducers(c.now().Add(-c.producerLife))
		}
		c.written = at.Written
	}
	c.cover(b.BaseOffset(), b.LeaderEpoch())
	c.lastEpoch, c.next = max(c.lastEpoch, b.LeaderEpoch()), b.NextOffset()
	b.SetLeaderEpoch(c.lastEpoch)
	c.pending = append(c.pending, b...)
	return nil
}

// cover adds empty batches up to an offset, in the epochs that Kafka had there, but in none above a limit.
func (c *copier) cover(to int64, limit int32) {
	for c.next < to {
		for len(c.epochs) > 0 && c.epochs[0].Offset <= c.next {
			c.lastEpoch, c.epochs = max(c.lastEpoch, min(c.epochs[0].Epoch, limit)), c.epochs[1:]
		}
		end := c.next + min(to-c.next, maxPlaceholderOffsets)
		if len(c.epochs) > 0 {
			end = min(end, c.epochs[0].Offset)
		}
		c.pending, c.next = append(c.pending, record.Placeholder(c.next, end, c.lastEpoch)...), end
	}
}

// now stands for the broker's clock when the pending batches were written.
func (c *copier) now() time.Time {
	if now := time.Now(); c.written.After(now) || c.written.Unix() <= 0 {
		return now
	}
	return c.written
}

func (c *copier) flush() error {
	if len(c.pending) == 0 {
		return nil
	}
	// A batch that this passes over without an error shows in the log's end.
	if _, err := c.to.AppendReplicated(c.pending, c.epoch, c.now()); err != nil {
		return err
	}
	size := len(c.pending)
	c.pending = c.pending[:0]
	return c.advance(int64(size))
}
