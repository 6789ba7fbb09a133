package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/klamm-io/klamm/internal/record"
)

const (
	segmentWindowBytes = 256 << 10
	// maxOffsetJump is far more than compaction could leave between two batches,
	// and far less than random bytes give. It spares a search past damage from
	// checksumming most of the file at every false header.
	maxOffsetJump = 1 << 48
)

// segmentBatch is a batch that lies wholly inside its file.
type segmentBatch struct {
	position int64
	header   record.Batch
	crcOK    bool
}

func (b segmentBatch) end() int64 { return b.position + int64(b.header.Size()) }

// segmentReader walks a segment that may be damaged anywhere, through a window
// of fixed size.
type segmentReader struct {
	file      io.ReaderAt
	name      string
	sizeBytes int64

	window   []byte
	windowAt int64
	// nextOffset follows the last sound batch.
	nextOffset int64
	loaded     []byte
}

// walk reports each batch and each damaged place, in the order of the file.
func (s *segmentReader) walk(ctx context.Context, batch func(segmentBatch) error, damage func(position int64, problem string) error) error {
	for position := int64(0); position < s.sizeBytes; {
		b, problem, err := s.batchAt(ctx, position)
		if err != nil {
			return err
		}
		if b.header != nil {
			if err := batch(b); err != nil {
				return err
			}
		}
		var next int64
		if b.crcOK {
			// The CRC does not cover the base offset, so only this shows damage to it.
			if base := b.header.BaseOffset(); base < s.nextOffset {
				problem = fmt.Sprintf("the batch starts at offset %d, but the one before ends at %d", base, s.nextOffset-1)
			}
			next, s.nextOffset = b.end(), b.header.NextOffset()
		} else if next, problem, err = s.passDamage(ctx, b, problem); err != nil {
			return err
		}
		if problem != "" {
			if err := damage(position, problem); err != nil {
				return err
			}
		}
		position = next
	}
	return nil
}

// batchAt reads the batch at position. Unless its CRC matches, problem says what
// is wrong, and the header is nil if no whole batch is there.
func (s *segmentReader) batchAt(ctx context.Context, position int64) (b segmentBatch, problem string, err error) {
	b.position = position
	raw, err := s.bytesAt(ctx, position)
	if err != nil {
		return b, "", err
	}
	header, invalid := record.ParseHeader(raw)
	if invalid != nil {
		return b, invalid.Error(), nil //nolint:nilerr // Damage is a finding, not a failure to read.
	}
	if left := s.sizeBytes - position; int64(header.Size()) > left {
		return b, fmt.Sprintf("the batch declares %d bytes but only %d are left", header.Size(), left), nil
	}
	b.header = slices.Clone(header)
	crc := header.HeaderChecksum()
	for at := position + record.HeaderSize; at < b.end(); at += int64(len(raw)) {
		if raw, err = s.bytesAt(ctx, at); err != nil {
			return b, "", err
		}
		raw = raw[:min(int64(len(raw)), b.end()-at)]
		crc = record.UpdateChecksum(crc, raw)
	}
	if b.crcOK = crc == b.header.CRC(); !b.crcOK {
		problem = fmt.Sprintf("the batch's CRC is %08x but its bytes give %08x", b.header.CRC(), crc)
	}
	return b, problem, nil
}

// passDamage finds where to go on after bad, and adds the extent to problem.
func (s *segmentReader) passDamage(ctx context.Context, bad segmentBatch, problem string) (next int64, _ string, err error) {
	if bad.header != nil {
		// The length may be what is damaged, so it must lead somewhere sensible.
		raw, err := s.bytesAt(ctx, bad.end())
		if err != nil || len(raw) == 0 || s.plausible(raw) {
			return bad.end(), problem, err
		}
	}
	next, onlyZeros, err := s.search(ctx, bad.position)
	skipped := next - bad.position
	switch {
	case next < s.sizeBytes:
		problem = fmt.Sprintf("%s; skipped %d bytes to the next sound batch", problem, skipped)
	case onlyZeros:
		problem = fmt.Sprintf("the last %d bytes are zeros: preallocated space, or writes that were lost", skipped)
	default:
		problem = fmt.Sprintf("torn tail of %d bytes: %s", skipped, problem)
	}
	return next, problem, err
}

// search returns the position of the first sound batch from start on, or the
// file's size.
func (s *segmentReader) search(ctx context.Context, start int64) (position int64, onlyZeros bool, err error) {
	onlyZeros = true
	for position = start; position < s.sizeBytes; {
		raw, err := s.bytesAt(ctx, position)
		if err != nil {
			return 0, false, err
		}
		onlyZeros = onlyZeros && len(bytes.TrimLeft(raw, "\x00")) == 0
		if len(raw) < record.HeaderSize {
			break
		}
		for len(raw) >= record.HeaderSize && !s.plausible(raw) {
			raw, position = raw[1:], position+1
		}
		if len(raw) >= record.HeaderSize {
			if b, _, err := s.batchAt(ctx, position); err != nil || b.crcOK {
				return position, false, err
			}
			position++
		}
	}
	return s.sizeBytes, onlyZeros, nil
}

// plausible reports whether raw starts like a later batch of this segment, as
// opposed to noise or an older batch quoted in a record's value.
func (s *segmentReader) plausible(raw []byte) bool {
	header, err := record.ParseHeader(raw)
	return err == nil && header.BaseOffset() >= s.nextOffset && header.BaseOffset()-s.nextOffset < maxOffsetJump
}

// bytesAt returns bytes from position on, valid until the next call. There is at
// least a header's worth unless the file ends first.
func (s *segmentReader) bytesAt(ctx context.Context, position int64) ([]byte, error) {
	left := s.sizeBytes - position
	if position < s.windowAt || position+min(left, record.HeaderSize) > s.windowAt+int64(len(s.window)) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var err error
		if s.window, err = s.read(s.window, position, int(min(left, segmentWindowBytes))); err != nil {
			return nil, err
		}
		s.windowAt = position
	}
	return s.window[position-s.windowAt:], nil
}

// load returns the whole of b, valid until the reader is next used.
func (s *segmentReader) load(b segmentBatch) (record.Batch, error) {
	if from, to := b.position-s.windowAt, b.end()-s.windowAt; from >= 0 && to <= int64(len(s.window)) {
		return s.window[from:to], nil
	}
	var err error
	s.loaded, err = s.read(s.loaded, b.position, b.header.Size())
	return s.loaded, err
}

func (s *segmentReader) read(buffer []byte, position int64, size int) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], size)[:size]
	if n, err := s.file.ReadAt(buffer, position); n < size {
		return nil, fmt.Errorf("read %s at byte %d: %w", s.name, position+int64(n), err)
	}
	return buffer, nil
}
