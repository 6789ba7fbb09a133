package tier

import (
	"context"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// manifestChunk stands for a segment's manifest among its chunks.
	manifestChunk = -1
	// entryBytes is about what the cache spends on an entry besides its contents.
	entryBytes = 512
)

// piece is a manifest, or a chunk of a .log. A chunk is whole stretches, widened
// to whole blocks, so no batch needs two chunks however large it is.
type piece struct {
	place   Place
	segment *metadata.TieredSegment
	// chunk is the first stretch, and until the one after the last.
	chunk, until int
	// of is the manifest that a chunk is checked against.
	of *manifest
	// pos and size give the range of the object.
	pos, size int64
}

// pieceKey needs no place, since a segment's id is random.
type pieceKey struct {
	segment metadata.ID
	chunk   int
}

func (p piece) key() pieceKey { return pieceKey{p.segment.ID, p.chunk} }

// cost is the memory that a piece takes in the cache.
func (p piece) cost() int64 {
	if p.chunk == manifestChunk {
		return entryBytes + min(p.size, maxManifestBytes)*4/3 // With its reach.
	}
	_, capacity := bufferFor(p.size)
	return entryBytes + capacity
}

func manifestOf(p Place, s *metadata.TieredSegment) piece {
	return piece{place: p, segment: s, chunk: manifestChunk, size: s.ManifestSize}
}

// chunkOf returns the chunk that has a stretch: that of all which begin in the same chunkBytes of the object.
func (t *Tier) chunkOf(p Place, s *metadata.TieredSegment, m *manifest, stretch int) piece {
	positions := m.GetStretchPositions()
	floor := positions[stretch] / t.chunkBytes * t.chunkBytes
	first, _ := slices.BinarySearch(positions, floor)
	until, _ := slices.BinarySearch(positions, floor+t.chunkBytes)
	from, to := wholeBlocks(m.Manifest, positions[first], m.stretchStart(until).pos)
	return piece{place: p, segment: s, chunk: first, until: until, of: m, pos: from, size: to - from}
}

// contents is a loaded piece: one or the other.
type contents struct {
	manifest *manifest
	buffer   *[]byte
}

func (t *Tier) load(ctx context.Context, p piece) (c contents, err error) {
	var name string
	if p.chunk == manifestChunk {
		name = p.place.name(p.segment, ManifestSuffix)
		c.manifest, err = t.loadManifest(ctx, name, p)
	} else {
		name = p.place.name(p.segment, LogSuffix)
		c.buffer, err = t.loadChunk(ctx, name, p)
	}
	if err = t.failed(ctx, "download", name, err); err == nil {
		t.metrics.downloadedBytes.Add(float64(p.size))
	} else if ctx.Err() == nil {
		t.warn(err)
	}
	return c, err
}

func (t *Tier) loadManifest(ctx context.Context, name string, p piece) (*manifest, error) {
	if p.size < 0 || p.size > maxManifestBytes {
		return nil, fmt.Errorf("a manifest cannot have %d bytes", p.size)
	}
	data := make([]byte, p.size)
	if err := t.cfg.Store.Get(ctx, name, 0, data); err != nil {
		return nil, err
	}
	return decodeManifest(data, p.segment)
}

func (t *Tier) loadChunk(ctx context.Context, name string, p piece) (*[]byte, error) {
	if err := t.fetching.wait(ctx, p.size, func() int64 { return t.cfg.Settings().Tier.FetchBytesPerSecond }); err != nil {
		return nil, err
	}
	buffer := takeBuffer(p.size)
	err := t.cfg.Store.Get(ctx, name, p.pos, *buffer)
	if err == nil {
		_, err = checkBlocks(p.of.Manifest, p.pos, *buffer)
	}
	if err != nil {
		returnBuffer(buffer)
		return nil, err
	}
	return buffer, nil
}
