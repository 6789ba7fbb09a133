package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"sync"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	// nearBytes is read at once when walking from an index entry to a nearby batch.
	nearBytes = 4096 + record.HeaderSize
	// farBytes is read at once when checking batch after batch.
	farBytes = 256 << 10
)

// badBatchError says why the bytes at a position are not the batch that belongs there.
type badBatchError string

func (e badBatchError) Error() string { return string(e) }

const (
	errCutShort    badBatchError = "the file ends inside a batch"
	errFileMissing badBatchError = "the file is missing"
	errChecksum    badBatchError = "a batch fails its checksum"
	errHeader      badBatchError = "no batch starts here"
	errEpochFalls  badBatchError = "a batch has a lower leader epoch than the one before it"
)

func isBadBatch(err error) bool {
	_, bad := errors.AsType[badBatchError](err)
	return bad
}

// scanner walks the batches of one segment file.
type scanner struct {
	file *disk.Handle
	at   boundary
	// end bounds both the positions and the offsets of batches.
	end boundary
	// A batch's epoch is outside its checksum, so it is held against the
	// history if that is known, and against maxEpoch in any case.
	epochs   epochs
	maxEpoch int32
	// readAhead is the least that a read of the file asks for.
	readAhead int

	head   [record.HeaderSize]byte
	window []byte // The bytes of the file from pos on.
	pos    int64
	buffer [farBytes]byte
	page   [pageBytes]byte
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(file *disk.Handle, from, end boundary, history epochs) *scanner {
	s, _ := scanners.Get().(*scanner)
	s.file, s.at, s.end, s.epochs, s.maxEpoch, s.readAhead, s.window = file, from, end, history, math.MaxInt32, farBytes, nil
	return s
}

func (s *scanner) close() {
	s.file, s.epochs = nil, nil
	scanners.Put(s)
}

func (s *scanner) done() bool { return s.at.pos >= s.end.pos }

// bytes returns at least n bytes from pos on, valid until the next call.
func (s *scanner) bytes(pos int64, n int) ([]byte, error) {
	if skip := pos - s.pos; skip >= 0 && skip+int64(n) <= int64(len(s.window)) {
		return s.window[skip:], nil
	}
	if pos+int64(n) > s.end.pos {
		return nil, errCutShort
	}
	got, err := s.file.ReadAt(s.buffer[:min(int64(max(n, s.readAhead)), s.end.pos-pos)], pos)
	s.window, s.pos = s.buffer[:got], pos
	switch {
	case got >= n:
		return s.window, nil
	case errors.Is(err, io.EOF):
		return nil, errCutShort
	case errors.Is(err, fs.ErrNotExist):
		return nil, errFileMissing
	}
	return nil, fmt.Errorf("at byte %d: %w", pos+int64(got), err)
}

// header returns the header of the next batch, valid until the next call.
func (s *scanner) header() (record.Batch, error) {
	h, err := s.headerAt(s.at.pos)
	if err == nil && h.BaseOffset() != s.at.offset {
		return nil, badBatchError(fmt.Sprintf("a batch has offset %d instead of %d", h.BaseOffset(), s.at.offset))
	}
	return h, err
}

func (s *scanner) headerAt(pos int64) (record.Batch, error) {
	raw, err := s.bytes(pos, record.HeaderSize)
	if err != nil {
		return nil, err
	}
	copy(s.head[:], raw)
	h, err := record.ParseHeader(s.head[:])
	if err != nil || h.NextOffset() > s.end.offset || h.LeaderEpoch() < 0 || h.LeaderEpoch() > s.maxEpoch {
		return nil, errHeader
	}
	if known := s.epochs.at(h.LastOffset()); known != NoEpoch && known != h.LeaderEpoch() {
		return nil, errHeader
	}
	if pos+int64(h.Size()) > s.end.pos {
		return nil, errCutShort
	}
	return h, nil
}

// verify checks the batch at pos, whose header is h, against its checksum.
func (s *scanner) verify(pos int64, h record.Batch) error { return s.verifyInto(nil, pos, h) }

// verifyInto is verify that shows the bytes after the header to see, unless that is nil.
func (s *scanner) verifyInto(see func([]byte), pos int64, h record.Batch) error {
	crc := h.HeaderChecksum()
	for at, end := pos+record.HeaderSize, pos+int64(h.Size()); at < end; {
		chunk, err := s.bytes(at, 1)
		if err != nil {
			return err
		}
		chunk = chunk[:min(int64(len(chunk)), end-at)]
		if see != nil {
			see(chunk)
		}
		crc, at = record.UpdateChecksum(crc, chunk), at+int64(len(chunk))
		s.readAhead = max(s.readAhead, int(min(end-at, farBytes)))
	}
	if crc != h.CRC() {
		return errChecksum
	}
	return nil
}

// verified is header for a batch that has passed verify.
func (s *scanner) verified() (record.Batch, error) {
	h, err := s.header()
	if err == nil {
		err = s.verify(s.at.pos, h)
	}
	return h, err
}

func (s *scanner) advance(h record.Batch) {
	s.at = boundary{offset: h.NextOffset(), pos: s.at.pos + int64(h.Size())}
}
