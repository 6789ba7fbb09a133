package tier

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier/tierpb"
)

const (
	manifestFormat = 1
	// maxManifestBytes is above what a segment of 2 GiB makes with nothing but aborted transactions.
	maxManifestBytes = 512 << 20
	checksumBytes    = 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("the object is damaged")
)

// manifest never changes once decoded.
type manifest struct {
	*tierpb.Manifest
	// reach has, for each aborted transaction, the highest marker of it and those before it.
	reach []int64
}

func encodeManifest(m *tierpb.Manifest) ([]byte, error) {
	data, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, checksumBytes), m)
	if err != nil {
		return nil, err
	}
	if len(data) > maxManifestBytes {
		return nil, fmt.Errorf("the manifest would have %d bytes, and the limit is %d", len(data), maxManifestBytes)
	}
	binary.BigEndian.PutUint32(data, crc32.Checksum(data[checksumBytes:], castagnoli))
	return data, nil
}

// decodeManifest accepts only a sound manifest of this very segment.
func decodeManifest(data []byte, s *metadata.TieredSegment) (*manifest, error) {
	m := &manifest{Manifest: new(tierpb.Manifest)}
	switch {
	case len(data) < checksumBytes || binary.BigEndian.Uint32(data) != crc32.Checksum(data[checksumBytes:], castagnoli):
		return nil, fmt.Errorf("%w: it fails its checksum", errDamaged)
	case proto.Unmarshal(data[checksumBytes:], m.Manifest) != nil:
		return nil, fmt.Errorf("%w: it is no manifest", errDamaged)
	case m.GetFormat() > manifestFormat:
		return nil, fmt.Errorf("it has format %d, and this release reads up to %d", m.GetFormat(), manifestFormat)
	case !bytes.Equal(m.GetSegmentId(), s.ID[:]) || m.GetBaseOffset() != s.Base || m.GetNextOffset() != s.Next || m.GetSizeBytes() != s.Size:
		return nil, fmt.Errorf("%w: it describes another segment", errDamaged)
	case !m.isConsistent():
		return nil, fmt.Errorf("%w: its index does not fit the segment", errDamaged)
	}
	m.reach = slices.Clone(m.GetAbortedMarkerOffsets())
	for i := 1; i < len(m.reach); i++ {
		m.reach[i] = max(m.reach[i], m.reach[i-1])
	}
	return m, nil
}

func (m *manifest) isConsistent() bool {
	block, offsets, positions, aborts := m.GetBlockBytes(), m.GetStretchOffsets(), m.GetStretchPositions(), len(m.GetAbortedProducers())
	n := len(offsets)
	return block > 0 && block <= maxChunkBytes && int64(len(m.GetBlockChecksums())) == (m.GetSizeBytes()+block-1)/block &&
		n > 0 && len(positions) == n && len(m.GetStretchTimestamps()) == n && rises(offsets) && rises(positions) &&
		positions[0] == 0 && positions[n-1] < m.GetSizeBytes() && offsets[0] <= m.GetBaseOffset() && offsets[n-1] < m.GetNextOffset() &&
		len(m.GetAbortedFirstOffsets()) == aborts && len(m.GetAbortedMarkerOffsets()) == aborts
}

func rises(values []int64) bool {
	for i := 1; i < len(values); i++ {
		if values[i] <= values[i-1] {
			return false
		}
	}
	return true
}

// boundary is a place between two batches.
type boundary struct{ offset, pos int64 }

// stretchHolding takes an offset of the segment.
func (m *manifest) stretchHolding(offset int64) int {
	offsets := m.GetStretchOffsets()
	return sort.Search(len(offsets), func(i int) bool { return offsets[i] > offset }) - 1
}

// stretchStart returns the segment's end for the stretch after the last.
func (m *manifest) stretchStart(i int) boundary {
	if i == len(m.GetStretchOffsets()) {
		return boundary{m.GetNextOffset(), m.GetSizeBytes()}
	}
	return boundary{m.GetStretchOffsets()[i], m.GetStretchPositions()[i]}
}

// aborted is storage.Log.Aborted for offsets of the segment.
func (m *manifest) aborted(from, to int64) (found []storage.Aborted) {
	firsts, markers := m.GetAbortedFirstOffsets(), m.GetAbortedMarkerOffsets()
	for i, _ := slices.BinarySearch(m.reach, from); i < len(firsts) && firsts[i] < to; i++ {
		if markers[i] >= from {
			found = append(found, storage.Aborted{ProducerID: m.GetAbortedProducers()[i], FirstOffset: firsts[i], MarkerOffset: markers[i]})
		}
	}
	return found
}

// afterAborted returns how far a read from an offset may go with no more than count aborted transactions beginning in it.
func (m *manifest) afterAborted(from int64, count int) int64 {
	firsts := m.GetAbortedFirstOffsets()
	if i, _ := slices.BinarySearch(firsts, from); i+count < len(firsts) {
		return firsts[i+count]
	}
	return m.GetNextOffset()
}

// wholeBlocks widens a range of the .log.
func wholeBlocks(m *tierpb.Manifest, pos, end int64) (from, to int64) {
	block := m.GetBlockBytes()
	return pos / block * block, min((end+block-1)/block*block, m.GetSizeBytes())
}

// checkBlocks takes whole blocks of the .log from a position, and returns that of the first bad one with its error.
func checkBlocks(m *tierpb.Manifest, pos int64, data []byte) (bad int64, err error) {
	for block := range slices.Chunk(data, int(m.GetBlockBytes())) {
		if crc32.Checksum(block, castagnoli) != m.GetBlockChecksums()[pos/m.GetBlockBytes()] {
			return pos, fmt.Errorf("%w: the %d bytes at %d fail their checksum", errDamaged, len(block), pos)
		}
		pos += int64(len(block))
	}
	return 0, nil
}
