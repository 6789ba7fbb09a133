package storage

import (
	"hash/crc32"
	"io"

	"github.com/klamm-io/klamm/internal/storage/storagepb"
)

// maxSkippedBytes bounds what each start reads of a damaged segment.
const maxSkippedBytes = 16 << 20

// wasRestored reports whether records that the checkpoint does not account for
// were put back by hand before its end.
func (r *recovery) wasRestored() (bool, error) {
	for i, s := range r.segments {
		if r.bases[i] != s.base {
			return true, nil
		}
		if was := s.skipped; was != nil {
			if now, err := s.fingerprint(was.GetPosition(), int64(was.GetSizeBytes())); err == nil && now.GetChecksum() != was.GetChecksum() {
				return true, nil
			}
		}
		// A sound segment can be longer too, by a cut that a power cut undid.
		if i+1 < len(r.segments) && (s.skipped != nil || max(s.end.offset, r.offsets.Start) < r.bases[i+1]) {
			if info, err := r.dir.fs.Stat(s.file.Name()); err != nil || info.Size > s.end.pos {
				return err == nil, err
			}
		}
	}
	return false, nil
}

func (s *segment) fingerprint(pos, size int64) (*storagepb.Skipped, error) {
	sum := crc32.New(castagnoli)
	n, err := io.Copy(sum, io.NewSectionReader(s.file, pos, min(size, maxSkippedBytes)))
	return &storagepb.Skipped{Position: pos, SizeBytes: uint32(n), Checksum: sum.Sum32()}, err
}
