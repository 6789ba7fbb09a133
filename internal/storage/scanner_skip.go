package storage

import (
	"bytes"

	"github.com/klamm-io/klamm/internal/record"
)

// nextIntact searches past a bad batch for the next good one, and returns the
// scanner's end if there is none.
//
// A record's value may itself be a batch, which a blind search would serve as
// part of the log. So the bad batch's header is believed as far as two of its
// fields, or one and what follows it, agree.
func (s *scanner) nextIntact() (boundary, error) {
	s.readAhead = farBytes
	raw, err := s.bytes(s.at.pos, record.HeaderSize)
	if isBadBatch(err) {
		return s.end, nil
	} else if err != nil {
		return boundary{}, err
	}
	bad := record.Batch(raw)
	claimed := boundary{offset: s.at.offset + int64(bad.Count()), pos: s.at.pos + int64(bad.Size())}
	byDelta := s.at.offset + bad.NextOffset() - bad.BaseOffset()
	if claimed.pos > s.at.pos {
		next, found, err := s.intactAt(claimed.pos)
		if err != nil || found && (next == claimed || next.offset == byDelta) {
			return next, err
		}
	}
	credible := claimed.offset == byDelta || claimed.pos == s.end.pos
	for pos := s.at.pos + 1; ; pos++ {
		window, err := s.bytes(pos, record.HeaderSize)
		if isBadBatch(err) {
			return s.end, nil
		} else if err != nil {
			return boundary{}, err
		}
		candidates := window[record.MagicOffset:]
		skip := bytes.IndexByte(candidates, record.Magic)
		if skip < 0 {
			pos += int64(len(candidates)) - 1
			continue
		}
		pos += int64(skip)
		next, found, err := s.intactAt(pos)
		inside := credible && pos < claimed.pos && next.offset != claimed.offset && next.offset != byDelta
		if err != nil || found && !inside {
			return next, err
		}
	}
}

// intactAt looks at pos for a good batch that could come after the scanner's.
func (s *scanner) intactAt(pos int64) (at boundary, found bool, err error) {
	h, err := s.headerAt(pos)
	if err == nil && h.BaseOffset() > s.at.offset {
		if err = s.verify(pos, h); err == nil {
			return boundary{offset: h.BaseOffset(), pos: pos}, true, nil
		}
	}
	if isBadBatch(err) {
		err = nil
	}
	return boundary{}, false, err
}

// anySound reports whether a batch that passes its checksum lies anywhere from the scanner on.
func (s *scanner) anySound() (bool, error) {
	for pos := s.at.pos; pos+record.HeaderSize <= s.end.pos; pos++ {
		raw, err := s.bytes(pos, record.HeaderSize)
		if err != nil {
			return false, err
		}
		if raw[record.MagicOffset] != record.Magic {
			continue
		}
		if h, err := s.soundAt(pos); h != nil || err != nil {
			return h != nil, err
		}
	}
	return false, nil
}

// soundAt returns the header of the batch at pos if that passes its checksum,
// whatever its offset and epoch, and otherwise nil.
func (s *scanner) soundAt(pos int64) (record.Batch, error) {
	raw, err := s.bytes(pos, record.HeaderSize)
	if err == nil {
		h := record.Batch(s.head[:copy(s.head[:], raw)])
		if h.Size() < record.HeaderSize || pos+int64(h.Size()) > s.end.pos {
			return nil, nil
		}
		if err = s.verify(pos, h); err == nil {
			return h, nil
		}
	}
	if isBadBatch(err) {
		err = nil
	}
	return nil, err
}
