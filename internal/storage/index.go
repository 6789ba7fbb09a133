package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sort"

	"github.com/klamm-io/klamm/internal/disk"
)

// indexEntry locates a batch. Offset, position and time all rise from entry to
// entry, so one index serves lookups by each.
type indexEntry struct {
	offsetDelta uint32 // From the segment's base offset.
	pos         uint32
	// maxTimestamp is the greatest of all batches before this one in the segment.
	maxTimestamp int64
}

// An index file is a row of pages, each written once:
//
//	checksum  uint32  CRC-32C of the rest
//	number    uint16  of the page, modulo 65536
//	count     uint16  of entries
//	base      int64   offset of the segment
//	entries
const (
	pageBytes       = 4096
	pageHeaderBytes = 16
	entryBytes      = 16
	entriesPerPage  = (pageBytes - pageHeaderBytes) / entryBytes
	// maxIdleEntries is how many entries a closed segment keeps in memory and
	// in the checkpoint, rather than spend a page on them.
	maxIdleEntries = 4
)

var errBadIndex = errors.New("the index is damaged")

// index is a sparse map of a segment. Only its tail is in memory, which is
// where readers that keep up look. A copy stays valid while the original grows.
type index struct {
	file  *disk.Handle
	base  int64
	pages int
	tail  []indexEntry
	// lastPos is the position of the last entry, if this process added it.
	lastPos int64
}

func (x *index) len() int64 { return int64(x.pages*entriesPerPage + len(x.tail)) }

// add appends an entry if it is far enough from the last.
func (x *index) add(at boundary, maxTimestamp, interval int64) {
	if at.pos > 0 && at.pos-x.lastPos >= interval {
		x.tail = append(x.tail, indexEntry{uint32(at.offset - x.base), uint32(at.pos), maxTimestamp})
		x.lastPos = at.pos
	}
}

// flush moves entries to the file until at most keep are left. If that fails,
// they stay in memory and the next flush tries again.
func (x *index) flush(files *disk.Cache, keep int) {
	for len(x.tail) > keep {
		if x.pages == 0 {
			file, err := files.Create(x.file.Name())
			if err != nil {
				return
			}
			x.file.Retire()
			x.file = file
		}
		n := min(len(x.tail), entriesPerPage)
		if writePage(x.file, x.pages, n, uint64(x.base), appendEntries(make([]byte, pageHeaderBytes, pageBytes), x.tail[:n])) != nil {
			return
		}
		x.pages++
		x.tail = slices.Clone(x.tail[n:])
	}
}

// floor returns the last entry for which atOrBefore holds, or the segment's
// start. atOrBefore must hold for a prefix of the entries.
func (x *index) floor(scratch *[pageBytes]byte, atOrBefore func(indexEntry) bool) (indexEntry, error) {
	if n := sort.Search(len(x.tail), func(i int) bool { return !atOrBefore(x.tail[i]) }); n > 0 {
		return x.tail[n-1], nil
	}
	best := indexEntry{maxTimestamp: noTimestamp}
	for low, high := 0, x.pages; low < high; {
		middle := (low + high) / 2
		count, err := x.readPage(scratch, middle)
		if err != nil {
			return indexEntry{}, err
		}
		entry := func(i int) indexEntry { return decodeEntry(scratch[pageHeaderBytes+i*entryBytes:]) }
		n := sort.Search(count, func(i int) bool { return !atOrBefore(entry(i)) })
		if n == 0 {
			high = middle
			continue
		}
		if best, low = entry(n-1), middle+1; n < count {
			break
		}
	}
	return best, nil
}

// before returns the index of the batches that start below pos.
func (x *index) before(scratch *[pageBytes]byte, pos int64) (index, error) {
	short := index{file: x.file, base: x.base, pages: x.pages, tail: slices.Clone(x.tail)}
	// A page that loses entries goes back to the tail, as does the last that might have.
	for short.pages > 0 && (len(short.tail) == 0 || int64(short.tail[0].pos) >= pos) {
		short.pages--
		count, err := x.readPage(scratch, short.pages)
		if err != nil {
			return index{}, err
		}
		short.tail = short.tail[:0]
		for i := range count {
			short.tail = append(short.tail, decodeEntry(scratch[pageHeaderBytes+i*entryBytes:]))
		}
	}
	short.tail = slices.DeleteFunc(short.tail, func(e indexEntry) bool { return int64(e.pos) >= pos })
	return short, nil
}

func (x *index) readPage(page *[pageBytes]byte, number int) (count int, err error) {
	return readPage(x.file, page, number, entriesPerPage, uint64(x.base))
}

// writePage fills in the header of a page, which has its entries and the capacity of a whole one.
func writePage(file *disk.Handle, number, count int, owner uint64, page []byte) error {
	page = page[:pageBytes]
	binary.BigEndian.PutUint16(page[4:], uint16(number))
	binary.BigEndian.PutUint16(page[6:], uint16(count))
	binary.BigEndian.PutUint64(page[8:], owner)
	binary.BigEndian.PutUint32(page, crc32.Checksum(page[4:], castagnoli))
	return file.WriteLast(page, int64(number)*pageBytes)
}

func readPage(file *disk.Handle, page *[pageBytes]byte, number, maxCount int, owner uint64) (count int, err error) {
	if _, err := file.ReadAt(page[:], int64(number)*pageBytes); disk.IsOutOfFiles(err) {
		return 0, err
	} else if err != nil {
		return 0, errors.Join(errBadIndex, err)
	}
	count = int(binary.BigEndian.Uint16(page[6:]))
	if binary.BigEndian.Uint32(page[:]) != crc32.Checksum(page[4:], castagnoli) || count > maxCount ||
		binary.BigEndian.Uint16(page[4:]) != uint16(number) || binary.BigEndian.Uint64(page[8:]) != owner {
		return 0, errBadIndex
	}
	return count, nil
}

func (x *index) boundary(e indexEntry) boundary {
	return boundary{offset: x.base + int64(e.offsetDelta), pos: int64(e.pos)}
}

func appendEntries(dst []byte, entries []indexEntry) []byte {
	for _, e := range entries {
		dst = binary.BigEndian.AppendUint32(dst, e.offsetDelta)
		dst = binary.BigEndian.AppendUint32(dst, e.pos)
		dst = binary.BigEndian.AppendUint64(dst, uint64(e.maxTimestamp))
	}
	return dst
}

func decodeEntry(b []byte) indexEntry {
	return indexEntry{binary.BigEndian.Uint32(b), binary.BigEndian.Uint32(b[4:]), int64(binary.BigEndian.Uint64(b[8:]))}
}
