package storage

import (
	"crypto/rand"
	"encoding/binary"
	"path/filepath"
	"slices"
	"sort"

	"github.com/klamm-io/klamm/internal/disk"
)

// abortEntry is an aborted transaction in the index of the segment that has its marker.
type abortEntry struct {
	Aborted
	// stable is the last stable offset after the marker. No later entry begins below it.
	stable int64
}

// A file of aborts is a row of pages like an index's, with a stamp in place of the base offset.
const (
	abortEntryBytes = 32
	abortsPerPage   = (pageBytes - pageHeaderBytes) / abortEntryBytes
)

// aborts is what a segment knows of transactions. Only its tail is in memory,
// and a copy stays valid while the original grows. Most segments have nil.
type aborts struct {
	file *disk.Handle
	// stamp is new for each file. A missed entry would show aborted records, so
	// pages must never be taken for those of an earlier file of the same name.
	stamp              uint64
	pages, syncedPages int
	tail               []abortEntry
	// oldestOpen is the first offset of the oldest transaction open at the segment's end.
	oldestOpen int64
	// doubt covers the records whose markers may be hidden by damage.
	doubt offsetRange
	// inherited is set if the doubt is an earlier process's. The damage may have been mended since.
	inherited bool
	// rebuilding keeps new entries in the tail.
	rebuilding bool
}

func (l *Log) abortsPath(base int64) string {
	return filepath.Join(l.path, segmentName(base, abortsSuffix))
}

func (l *Log) newAborts(path string) *aborts {
	return &aborts{file: l.dir.files.Handle(path), oldestOpen: noneOpen}
}

// abortsOf gives a segment an index of aborts if it has none.
func (l *Log) abortsOf(s *segment) *aborts {
	if s.aborts == nil {
		s.aborts = l.newAborts(l.abortsPath(s.base))
	}
	return s.aborts
}

func (l *Log) noteOldestOpen(s *segment, first int64) {
	if s.aborts != nil || first != noneOpen {
		l.abortsOf(s).oldestOpen = first
	}
}

func (s *segment) oldestOpen() int64 {
	if s.aborts == nil {
		return noneOpen
	}
	return s.aborts.oldestOpen
}

func (x *aborts) addDoubt(r offsetRange) {
	if r.from >= r.to {
		return
	}
	if x.hasDoubt() {
		r = offsetRange{min(r.from, x.doubt.from), max(r.to, x.doubt.to)}
	}
	x.doubt = r
}

func (x *aborts) hasDoubt() bool { return x.doubt.from < x.doubt.to }

func (x *aborts) add(files *disk.Cache, e abortEntry) {
	x.tail = append(x.tail, e)
	x.flush(files, abortsPerPage-1)
}

// flush is like index.flush.
func (x *aborts) flush(files *disk.Cache, keep int) {
	for x != nil && !x.rebuilding && len(x.tail) > keep {
		if x.pages == 0 {
			file, err := files.Create(x.file.Name())
			if err != nil {
				return
			}
			x.file.Retire()
			var stamp [8]byte
			_, _ = rand.Read(stamp[:]) // It never fails.
			x.file, x.stamp = file, binary.BigEndian.Uint64(stamp[:])
		}
		n := min(len(x.tail), abortsPerPage)
		if writePage(x.file, x.pages, n, x.stamp, appendAborts(make([]byte, pageHeaderBytes, pageBytes), x.tail[:n])) != nil {
			return
		}
		x.pages++
		x.tail = slices.Clone(x.tail[n:])
	}
}

func (x *aborts) retire() {
	if x != nil {
		x.file.Retire()
	}
}

// chunk returns the entries of a page or, for the number after the last, of the tail.
func (x *aborts) chunk(number int) ([]abortEntry, error) {
	if number == x.pages {
		return x.tail, nil
	}
	page := new([pageBytes]byte)
	count, err := readPage(x.file, page, number, abortsPerPage, x.stamp)
	if err == nil && count == 0 {
		err = errBadIndex
	}
	return decodeAborts(page[pageHeaderBytes:][:count*abortEntryBytes]), err
}

// find returns the chunk that has the first entry whose marker is not below an
// offset, and its place there. If there is none, that is the end of the tail.
func (x *aborts) find(offset int64) (number int, entries []abortEntry, at int, err error) {
	number, entries = x.pages, x.tail
	// Readers that keep up need only the tail.
	for low := 0; low < number && (len(entries) == 0 || entries[0].MarkerOffset > offset); {
		middle := (low + number) / 2
		page, err := x.chunk(middle)
		if err != nil {
			return 0, nil, 0, err
		}
		if page[len(page)-1].MarkerOffset < offset {
			low = middle + 1
		} else {
			number, entries = middle, page
		}
	}
	return number, entries, sort.Search(len(entries), func(i int) bool { return entries[i].MarkerOffset >= offset }), nil
}

func appendAborts(dst []byte, entries []abortEntry) []byte {
	for _, e := range entries {
		for _, field := range [...]int64{e.ProducerID, e.FirstOffset, e.MarkerOffset, e.stable} {
			dst = binary.BigEndian.AppendUint64(dst, uint64(field))
		}
	}
	return dst
}

func decodeAborts(data []byte) []abortEntry {
	entries := make([]abortEntry, len(data)/abortEntryBytes)
	for i := range entries {
		field := func(n int) int64 { return int64(binary.BigEndian.Uint64(data[i*abortEntryBytes+n*8:])) }
		entries[i] = abortEntry{Aborted{field(0), field(1), field(2)}, field(3)}
	}
	return entries
}
