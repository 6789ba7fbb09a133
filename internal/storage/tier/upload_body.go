package tier

import (
	"fmt"
	"io"
	"slices"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier/tierpb"
)

// body gives a store the bytes that an export checked. They come from the disk
// again, and so are held against the checksums that were taken then.
type body struct {
	log      *storage.Log
	span     disk.Span
	manifest *tierpb.Manifest
}

// ReadAt implements io.ReaderAt.
func (b *body) ReadAt(p []byte, pos int64) (int, error) {
	size := b.manifest.GetSizeBytes()
	if pos < 0 || pos >= size {
		return 0, io.EOF
	}
	end := min(pos+int64(len(p)), size)
	from, to := wholeBlocks(b.manifest, pos, end)
	var err error
	if from == pos && to == end {
		err = b.fill(p[:end-pos], pos)
	} else {
		whole := takeBuffer(to - from)
		defer returnBuffer(whole)
		err = b.fill(*whole, from)
		copy(p, (*whole)[pos-from:end-from])
	}
	switch n := int(end - pos); {
	case err != nil:
		return 0, err
	case n < len(p):
		return n, io.EOF
	default:
		return n, nil
	}
}

// fill reads whole blocks.
func (b *body) fill(p []byte, pos int64) error {
	part := b.span.Slice(int(pos), len(p))
	defer part.Close()
	bad, err := pos, part.Fill(p)
	if err == nil {
		if bad, err = checkBlocks(b.manifest, pos, p); err == nil {
			return nil
		}
	}
	// The block's first bytes may belong to the stretch before its own.
	after, _ := slices.BinarySearch(b.manifest.GetStretchPositions(), bad+1)
	b.log.Recheck(b.manifest.GetStretchOffsets()[after-1])
	return fmt.Errorf("the local segment changed or became unreadable during its upload: %w", err)
}
