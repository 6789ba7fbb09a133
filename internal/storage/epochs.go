package storage

import (
	"slices"
	"sort"
)

// NoEpoch and NoOffset are the protocol's values for "unknown".
const (
	NoEpoch  int32 = -1
	NoOffset int64 = -1
)

type epochStart struct {
	epoch  int32
	offset int64
}

// epochs is a log's leader history, rising in both epoch and offset. It is
// never changed in place, so a reader may keep one without a lock.
type epochs []epochStart

func (e epochs) latest() int32 {
	if len(e) == 0 {
		return NoEpoch
	}
	return e[len(e)-1].epoch
}

// begin notes that an epoch starts at offset, dropping epochs that wrote nothing.
func (e epochs) begin(epoch int32, offset int64) epochs {
	if e.latest() == epoch {
		return e
	}
	keep := sort.Search(len(e), func(i int) bool { return e[i].epoch > epoch || e[i].offset >= offset })
	kept := slices.Clip(e[:keep])
	if kept.latest() == epoch {
		return kept
	}
	return append(kept, epochStart{epoch, offset})
}

// at returns the epoch that an offset lies in.
func (e epochs) at(offset int64) int32 { return e.holding(offset).epoch }

// holding returns the epoch that an offset lies in, with its start.
func (e epochs) holding(offset int64) epochStart {
	if n := sort.Search(len(e), func(i int) bool { return e[i].offset > offset }); n > 0 {
		return e[n-1]
	}
	return epochStart{NoEpoch, offset}
}

// from forgets the history below a new start offset.
func (e epochs) from(start int64) epochs {
	below := sort.Search(len(e), func(i int) bool { return e[i].offset > start })
	if below == 0 {
		return e
	}
	return append(epochs{{e[below-1].epoch, start}}, e[below:]...)
}

// before forgets the epochs that wrote nothing below end.
func (e epochs) before(end int64) epochs {
	return e[:sort.Search(len(e), func(i int) bool { return e[i].offset >= end })]
}

// endOf returns the greatest known epoch not above epoch, and where it ends.
func (e epochs) endOf(epoch int32, logEnd int64) (int32, int64) {
	next := sort.Search(len(e), func(i int) bool { return e[i].epoch > epoch })
	switch {
	case epoch == NoEpoch || epoch > e.latest():
		return NoEpoch, NoOffset
	case next == len(e):
		return epoch, logEnd
	case next == 0:
		return epoch, e[0].offset
	}
	return e[next-1].epoch, e[next].offset
}
