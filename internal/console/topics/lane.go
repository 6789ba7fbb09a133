package topics

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

const (
	// A window grows while it holds less than lightWindowBytes.
	lightWindowBytes = 128 << 10
	// maxWindowFetches is how many fetches a window may seem to need before it is halved.
	maxWindowFetches = 3
	maxEmptyFetches  = 3
)

// lane reads one partition in one direction, and does no I/O.
//
// A log can only be fetched forward. To go back, a lane reads a window of offsets
// that ends at its frontier. Compaction, markers and aborted transactions make the
// number of records in a window unknowable, so its width adapts to what the last held.
type lane struct {
	partition, leader int32
	// start and end bound the offsets that may be read.
	start, end int64
	// held counts the offsets past end that an open transaction keeps back.
	held int64
	// err says why the lane cannot be read, or not any further.
	err error

	backward bool
	// frontier divides the offsets that were fetched from those that were not.
	frontier int64
	// ready has the records that were fetched and not yet taken, in the order of reading.
	ready []*kgo.Record

	// The window is from low to frontier. It has been fetched up to next.
	low, next   int64
	window      []*kgo.Record
	windowBytes int

	// fetchBytes is raised when a batch does not fit.
	fetchBytes   int32
	emptyFetches int
}

// seek prepares to read away from an offset, which is brought within bounds.
func (l *lane) seek(offset int64, backward bool) {
	l.backward, l.frontier = backward, offset
	if l.err != nil {
		return
	}
	if offset == unplaced {
		offset = l.end
	}
	l.frontier = min(max(offset, l.start), l.end)
	l.openWindow(1)
}

func (l *lane) openWindow(width int64) {
	l.low = l.frontier - min(width, l.frontier-l.start)
	l.next, l.window, l.windowBytes = l.low, nil, 0
}

// position is the lane's entry in a cursor just past the records that were taken.
func (l *lane) position() int64 {
	switch {
	case len(l.ready) == 0:
		return l.frontier
	case l.backward:
		return l.ready[0].Offset + 1
	}
	return l.ready[0].Offset
}

// hungry reports whether only a fetch can tell the lane's next record.
func (l *lane) hungry() bool {
	if l.err != nil || len(l.ready) > 0 {
		return false
	}
	if l.backward {
		return l.frontier > l.start
	}
	return l.frontier < l.end
}

func (l *lane) fetchOffset() int64 {
	if l.backward {
		return l.next
	}
	return l.frontier
}

// keepFrom is the first offset to keep of a fetch. The batch at a window's low
// edge comes whole, so keeping all of it saves fetching it again.
func (l *lane) keepFrom() int64 {
	if l.backward && l.next == l.low {
		return l.start
	}
	return l.fetchOffset()
}

// accept takes what a fetch of size bytes gave, which reached the offset next.
func (l *lane) accept(records []*kgo.Record, next int64, size int) {
	l.emptyFetches = 0
	limit := l.end
	if l.backward {
		limit = l.frontier
	}
	if past := slices.IndexFunc(records, func(r *kgo.Record) bool { return r.Offset >= limit }); past >= 0 {
		records = records[:past]
	}
	if !l.backward {
		l.ready, l.frontier = records, min(next, limit)
		return
	}
	covered := next - l.next
	l.window, l.next = append(l.window, records...), next
	if len(records) > 0 {
		l.low = min(l.low, records[0].Offset)
	}
	switch left := l.frontier - next; {
	case left <= 0:
		l.closeWindow(records)
	case left/maxWindowFetches > covered || l.windowBytes > maxWindowFetches*int(l.fetchBytes):
		l.openWindow((left + 1) / 2)
	default:
		l.windowBytes += size
	}
}

func (l *lane) closeWindow(last []*kgo.Record) {
	for _, r := range last {
		l.windowBytes += admin.DecodedSize(r)
	}
	width := l.frontier - l.low
	if l.windowBytes < lightWindowBytes {
		width += min(width, l.low) // Doubled, short of an overflow.
	}
	l.ready, l.frontier = l.window, l.low
	slices.Reverse(l.ready)
	l.openWindow(width)
}

// shed keeps copies of the first few ready records, so that their batches can be freed,
// and moves the frontier back to them. It returns the size of the rest.
func (l *lane) shed(keep int) (freedBytes int) {
	if len(l.ready) > keep {
		for _, r := range l.ready[keep:] {
			freedBytes += admin.DecodedSize(r)
		}
		if l.frontier = l.ready[keep].Offset; l.backward {
			l.frontier++
			l.openWindow(1)
		}
	}
	kept := make([]*kgo.Record, min(keep, len(l.ready)))
	for i := range kept {
		r := *l.ready[i]
		r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
		for j, h := range r.Headers {
			r.Headers[j] = kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)}
		}
		kept[i] = &r
	}
	l.ready = kept
	return freedBytes
}

// starve notes a fetch that brought no whole batch. If another partition's
// records were in the reply, they took the room.
func (l *lane) starve(crowded bool) {
	if crowded {
		l.fetchBytes = min(l.fetchBytes*4, maxFetchBytes)
	} else if l.emptyFetches++; l.emptyFetches == maxEmptyFetches {
		l.err = fmt.Errorf("its leader sent nothing from offset %d", l.fetchOffset())
	}
}

// trim notes that retention has removed the offsets below start.
func (l *lane) trim(start int64) {
	l.start = min(start, l.end)
	l.frontier = max(l.frontier, l.start)
	l.openWindow(1)
}
