package kafkalog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

const (
	// MaxBatchBytes bounds a batch, and so the memory that a damaged length can claim.
	MaxBatchBytes = 256 << 20
	readBytes     = 1 << 20
	// prefixBytes covers the offset and the length, with which every format begins.
	prefixBytes = 12
	// minEntryBytes is the size of the smallest message of format v0.
	minEntryBytes = 26
)

// Position is where a batch is stored.
type Position struct {
	File string
	Byte int64
	// Written is the time of the file's last write.
	Written time.Time
}

func (p Position) String() string { return fmt.Sprintf("%s, byte %d", p.File, p.Byte) }

// Scanned describes the end of a log.
type Scanned struct {
	// End is the offset of the next write.
	End int64
	// Torn is where an unfinished write was left off, or nil.
	Torn *Position
}

// badBatchError is a fault of the bytes, as opposed to one of reading them.
type badBatchError struct{ error }

// Scan checks and hands over each batch that reaches an offset or lies after it. The batch is valid until each returns.
func (l *Log) Scan(from int64, each func(record.Batch, Position) error) (Scanned, error) {
	s := scan{log: l, from: from, each: each}
	segments := l.From(from)
	for i, segment := range segments {
		if segment.Base < s.End {
			return s.Scanned, fmt.Errorf("%s is damaged: its last batch reaches offset %d, and the next segment begins at %d",
				l.Dir.Name(segments[i-1].Name), s.End-1, segment.Base)
		}
		s.End = segment.Base
		if err := s.segment(segment, segments[i+1:]); err != nil || s.Torn != nil {
			return s.Scanned, err
		}
	}
	return s.Scanned, nil
}

// ScanFile is Scan for a file that was written whole, such as a snapshot.
func ScanFile(dir Dir, name string, size int64, each func(record.Batch, Position) error) error {
	_, err := (&Log{Dir: dir, Segments: []Segment{{Name: name, Size: size}}, Clean: true}).Scan(0, each)
	return err
}

type scan struct {
	Scanned
	log   *Log
	from  int64
	each  func(record.Batch, Position) error
	entry []byte
}

func (s *scan) segment(segment Segment, later []Segment) error {
	at := Position{File: s.log.Dir.Name(segment.Name), Written: segment.Written}
	opened, err := s.log.Dir.Open(segment.Name)
	if err != nil {
		return fmt.Errorf("%s: %w", s.log.Dir.Path, err)
	}
	defer func() { _ = opened.Close() }() // It was only read.
	random, ok := opened.(io.ReaderAt)
	if !ok {
		return fmt.Errorf("%s is not a regular file", at.File)
	}
	file := io.NewSectionReader(random, 0, segment.Size)
	in := bufio.NewReaderSize(file, int(min(segment.Size, readBytes)))
	for ; at.Byte < segment.Size; at.Byte += int64(len(s.entry)) {
		err := s.read(in, segment.Size-at.Byte)
		if bad, isBad := errors.AsType[badBatchError](err); isBad {
			return s.judge(bad, file, at, later)
		}
		if err == nil {
			err = s.deliver(at)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
	}
	return nil
}

// read fills s.entry with a batch or an old message that passes its checksum.
func (s *scan) read(in *bufio.Reader, left int64) error {
	if left < minEntryBytes {
		return badBatchError{errors.New("the file ends inside a batch")}
	}
	prefix, err := in.Peek(prefixBytes)
	if err != nil {
		return err
	}
	size := prefixBytes + int64(binary.BigEndian.Uint32(prefix[8:]))
	if size < minEntryBytes || size > min(left, MaxBatchBytes) {
		return badBatchError{fmt.Errorf("a batch claims %d bytes, where the file has %d left and the limit is %d", size, left, MaxBatchBytes)}
	}
	s.entry = slices.Grow(s.entry[:0], int(size))[:size]
	if _, err := io.ReadFull(in, s.entry); err != nil {
		return err
	}
	if s.entry[record.MagicOffset] < record.Magic && crc32.ChecksumIEEE(s.entry[record.MagicOffset:]) == binary.BigEndian.Uint32(s.entry[prefixBytes:]) {
		return nil
	}
	if _, err = record.ParseHeader(s.entry); err == nil {
		err = record.Batch(s.entry).Verify()
	}
	if err != nil {
		return badBatchError{err}
	}
	return nil
}

func (s *scan) deliver(at Position) error {
	b := record.Batch(s.entry)
	if magic := b[record.MagicOffset]; magic < record.Magic {
		// The offset of an old message is that of the last one that it wraps.
		if b.BaseOffset() < s.from {
			return nil
		}
		return fmt.Errorf("offset %d is in message format v%d, and Klamm reads only v%d", b.BaseOffset(), magic, record.Magic)
	}
	if b.BaseOffset() < s.End {
		return fmt.Errorf("the log is damaged: a batch has offset %d, after offset %d", b.BaseOffset(), s.End-1)
	}
	if s.End = b.NextOffset(); s.End <= s.from {
		return nil
	}
	return s.each(b, at)
}

// judge returns nil if a bad batch is preallocated space, or a torn write with nothing sound after it.
func (s *scan) judge(bad badBatchError, file *io.SectionReader, at Position, later []Segment) error {
	zeros, sound, err := s.survey(file, at.Byte)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", at, err)
	case zeros && (len(later) > 0 && later[0].Base == s.End || len(later) == 0 && s.End >= s.log.Synced):
		return nil
	case sound || s.log.Clean || s.End < s.log.Synced || slices.ContainsFunc(later, func(s Segment) bool { return s.Size > 0 }):
		return fmt.Errorf("%s: the log is damaged at offset %d: %w", at, s.End, bad.error)
	}
	s.Torn = &at
	return nil
}

// survey reports whether a file has only zeros from a position on, and whether it has a batch there that could continue the log.
func (s *scan) survey(file *io.SectionReader, from int64) (zeros, sound bool, err error) {
	zeros = true
	window := make([]byte, min(file.Size()-from, readBytes+record.HeaderSize))
	for ; from < file.Size(); from += readBytes {
		n, err := file.ReadAt(window, from)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, false, err
		}
		if bytes.Count(window[:n], []byte{0}) == n {
			continue
		}
		zeros = false
		for i := range min(n-record.HeaderSize+1, readBytes) {
			h, err := record.ParseHeader(window[i:n])
			if err != nil || h.BaseOffset() < s.End || h.BaseOffset()-s.End > math.MaxInt32 {
				continue
			}
			rest := io.NewSectionReader(file, from+int64(i), file.Size()-from-int64(i))
			if err := s.read(bufio.NewReader(rest), rest.Size()); !errors.As(err, &badBatchError{}) {
				return false, err == nil, err
			}
		}
	}
	return zeros, false, nil
}
