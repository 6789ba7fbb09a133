package metadata

import (
	"iter"
	"reflect"
	"sort"
	"sync/atomic"
)

// EpochStart is the offset at which the records of a leader epoch begin.
type EpochStart struct {
	Epoch  int32
	Offset int64
}

// TieredSegment is a stretch of a partition's log in the object store.
type TieredSegment struct {
	// ID is random, and new for each attempt at an upload.
	ID ID
	// Base is the first offset, and Next the one after the last.
	Base, Next int64
	// Size and ManifestSize are those of its two objects, before encryption.
	Size, ManifestSize      int64
	MaxTimestamp, WrittenMs int64
	// LeaderEpoch is the uploader's, and Version that of its image.
	LeaderEpoch int32
	Version     uint64
	// Epochs has those of the records, in rising order, and at least one.
	Epochs []EpochStart
	// FormerTier is zero, or the tier id of the upload if that has since been replaced.
	FormerTier ID
}

func (s *TieredSegment) lastEpoch() int32 { return s.Epochs[len(s.Epochs)-1].Epoch }

// Chain is the tiered part of a partition: a start offset, and segments that
// follow each other without gap or overlap. The first may begin below the
// start. A Chain is immutable, and nil is an empty one that starts at 0.
type Chain struct {
	start, reached, bytes int64
	// slots shares its array with earlier and later chains. Each slot is set once.
	slots []atomic.Pointer[TieredSegment]
}

// Start returns the first offset that may be read.
func (c *Chain) Start() int64 {
	if c == nil {
		return 0
	}
	return c.start
}

// End returns the offset after the last segment, or Start if there is none.
func (c *Chain) End() int64 { return max(c.Start(), c.Reached()) }

// Reached returns the offset after the last segment that the chain ever had. No
// segment that begins below it can be added.
func (c *Chain) Reached() int64 {
	if c == nil {
		return 0
	}
	return c.reached
}

// Len returns the number of segments.
func (c *Chain) Len() int {
	if c == nil {
		return 0
	}
	return len(c.slots)
}

// IsEmpty reports whether there is no segment.
func (c *Chain) IsEmpty() bool { return c.Len() == 0 }

// Bytes returns the sum of the segments' Size.
func (c *Chain) Bytes() int64 {
	if c == nil {
		return 0
	}
	return c.bytes
}

func (c *Chain) at(i int) *TieredSegment {
	if i < 0 || i >= c.Len() {
		return nil
	}
	return c.slots[i].Load()
}

// index returns that of the first segment which ends after an offset.
func (c *Chain) index(offset int64) int {
	return sort.Search(c.Len(), func(i int) bool { return c.at(i).Next > offset })
}

// Holding returns the segment that has an offset, even one below Start, or nil.
func (c *Chain) Holding(offset int64) *TieredSegment {
	if s := c.at(c.index(offset)); s != nil && s.Base <= offset {
		return s
	}
	return nil
}

// Has reports whether an upload, known by its Base and ID, is one of the segments.
func (c *Chain) Has(upload *TieredSegment) bool {
	s := c.Holding(upload.Base)
	return s != nil && s.ID == upload.ID
}

// Last returns the newest segment, or nil.
func (c *Chain) Last() *TieredSegment { return c.at(c.Len() - 1) }

// From yields, in order, the segments that end after an offset.
func (c *Chain) From(offset int64) iter.Seq[*TieredSegment] {
	return func(yield func(*TieredSegment) bool) {
		for i := c.index(offset); i < c.Len(); i++ {
			if !yield(c.at(i)) {
				return
			}
		}
	}
}

// EpochAt returns the leader epoch of the record at an offset, or -1 if no segment holds it.
func (c *Chain) EpochAt(offset int64) int32 {
	s := c.Holding(offset)
	if s == nil {
		return -1
	}
	after := sort.Search(len(s.Epochs), func(i int) bool { return s.Epochs[i].Offset > offset })
	return s.Epochs[max(after-1, 0)].Epoch
}

// Epochs returns a new slice with each epoch from Start to End, the first of
// them at Start. It costs a search for each epoch, not a look at each segment.
func (c *Chain) Epochs() []EpochStart {
	if c.IsEmpty() {
		return nil
	}
	epochs := []EpochStart{{Epoch: c.EpochAt(c.start), Offset: c.start}}
	for {
		last := epochs[len(epochs)-1].Epoch
		s := c.at(sort.Search(c.Len(), func(i int) bool { return c.at(i).lastEpoch() > last }))
		if s == nil {
			return epochs
		}
		for _, e := range s.Epochs {
			if e.Epoch > last {
				epochs = append(epochs, e)
			}
		}
	}
}

func (c *Chain) clone() *Chain {
	if c == nil {
		return &Chain{}
	}
	next := *c
	return &next
}

// extended returns the chain with one more segment, in amortized constant time.
func (c *Chain) extended(s *TieredSegment) *Chain {
	next, n := c.clone(), c.Len()
	if n == 0 {
		next.start = max(next.start, s.Base)
	}
	next.reached, next.bytes = s.Next, next.bytes+s.Size
	if n < cap(next.slots) {
		// The controller tries a batch out before it is applied, so the slot often has this very segment.
		next.slots = next.slots[:n+1]
		if next.slots[n].CompareAndSwap(nil, s) || reflect.DeepEqual(next.at(n), s) {
			return next
		}
	}
	next.slots = make([]atomic.Pointer[TieredSegment], n+1, n+n/4+4)
	for i := range n {
		next.slots[i].Store(c.at(i))
	}
	next.slots[n].Store(s)
	return next
}

// startingAt returns the chain without what lies below a higher start.
func (c *Chain) startingAt(start int64) *Chain {
	next, gone := c.clone(), c.index(start)
	for i := range gone {
		next.bytes -= c.at(i).Size
	}
	if next.start, next.slots = start, next.slots[gone:]; next.IsEmpty() {
		next.slots = nil
	}
	return next
}
