package tier

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

// cursor walks the batches of one segment, over what the cache has. It never waits.
type cursor struct {
	*manifest
	tier       *Tier
	place      Place
	segment    *metadata.TieredSegment
	wake       func()
	chunkBytes int64
	// described holds the manifest, and chunks a run without gaps.
	described []*entry
	chunks    []*entry
	at        boundary
	head      [record.HeaderSize]byte
}

func (t *Tier) open(p Place, s *metadata.TieredSegment, wake func()) (*cursor, error) {
	held, err := t.cache.hold([]piece{manifestOf(p, s)}, wake)
	if err != nil {
		return nil, err
	}
	m := held[0].manifest
	return &cursor{manifest: m, tier: t, place: p, segment: s, wake: wake, chunkBytes: t.chunkBytesOf(m), described: held}, nil
}

// inspect repeats a visit of a segment until all that it needs has been loaded.
func (t *Tier) inspect(ctx context.Context, p Place, s *metadata.TieredSegment, visit func(*cursor) error) error {
	return await(ctx, func(wake func()) error {
		c, err := t.open(p, s, wake)
		if err != nil {
			return err
		}
		defer c.close(false)
		return visit(c)
	})
}

// close releases what the cursor holds. If the reader goes on from where it is, what that needs stays wanted.
func (c *cursor) close(goesOn bool) {
	spent := len(c.chunks)
	if goesOn {
		spent = c.passed()
	}
	c.tier.cache.release(c.chunks, spent)
	if goesOn && c.at.pos < c.segment.Size {
		c.tier.cache.release(c.described, 0)
	} else {
		c.tier.cache.release(c.described, 1)
	}
}

// passed counts the chunks that a read from the cursor's offset would not need.
func (c *cursor) passed() int {
	if len(c.chunks) == 0 || c.at.pos >= c.segment.Size {
		return len(c.chunks)
	}
	return int(c.stretchStart(c.stretchHolding(c.at.offset)).pos/c.chunkBytes - c.chunks[0].chunk)
}

// enter moves to the start of a stretch, and holds all of it.
func (c *cursor) enter(stretch int) error {
	from, to := c.stretchStart(stretch), c.stretchStart(stretch+1)
	pieces := []piece{manifestOf(c.place, c.segment)}
	for chunk := from.pos / c.chunkBytes; chunk*c.chunkBytes < to.pos; chunk++ {
		pieces = append(pieces, c.tier.chunkOf(c.place, c.segment, c.manifest, chunk))
	}
	c.tier.cache.release(c.chunks, len(c.chunks))
	c.chunks = nil
	held, err := c.tier.cache.hold(pieces, c.wake)
	if err != nil {
		return err
	}
	c.tier.cache.release(held[:1], 0)
	c.at, c.chunks = from, held[1:]
	return nil
}

// reaches reports whether the bytes up to a position are held, or could be without loading.
func (c *cursor) reaches(end int64) bool {
	for last := c.chunks[len(c.chunks)-1]; last.pos+last.size < end; c.chunks = append(c.chunks, last) {
		if last = c.tier.cache.holdIfLoaded(pieceKey{c.segment.ID, last.chunk + 1}); last == nil {
			return false
		}
	}
	return true
}

// from returns the rest of the chunk that holds a position.
func (c *cursor) from(pos int64) []byte {
	e := c.chunks[pos/c.chunkBytes-c.chunks[0].chunk]
	return (*e.buffer)[pos-e.pos:]
}

// parts returns a range that is held.
func (c *cursor) parts(pos, end int64) (parts [][]byte) {
	for pos < end {
		part := c.from(pos)
		part = part[:min(int64(len(part)), end-pos)]
		parts, pos = append(parts, part), pos+int64(len(part))
	}
	return parts
}

// header returns that of the next batch, valid until the next call. It fails
// unless the batch ends by a position, is loaded, and has the right offsets.
func (c *cursor) header(end int64) (_ record.Batch, ok bool) {
	pos := c.at.pos
	if pos+record.HeaderSize > end || !c.reaches(pos+record.HeaderSize) {
		return nil, false
	}
	raw := c.from(pos)
	if len(raw) < record.HeaderSize {
		raw = c.head[:0]
		for _, part := range c.parts(pos, pos+record.HeaderSize) {
			raw = append(raw, part...)
		}
	}
	h, err := record.ParseHeader(raw)
	return h, err == nil && h.BaseOffset() == c.at.offset && h.NextOffset() <= c.segment.Next &&
		pos+int64(h.Size()) <= end && c.reaches(pos+int64(h.Size()))
}

func (c *cursor) advance(h record.Batch) {
	c.at = boundary{offset: h.NextOffset(), pos: c.at.pos + int64(h.Size())}
}

// walk visits the batches of a stretch that end after an offset. The cursor stays before one that visit refuses.
func (c *cursor) walk(stretch int, from int64, visit func(h record.Batch) (more bool, err error)) error {
	if err := c.enter(stretch); err != nil {
		return err
	}
	for end := c.stretchStart(stretch + 1); c.at != end; {
		h, ok := c.header(end.pos)
		if !ok {
			return kafkaerr.New(kerr.KafkaStorageError, "object %s in the tier has no batch with offset %d at byte %d: %w",
				c.place.name(c.segment, LogSuffix), c.at.offset, c.at.pos, errDamaged)
		}
		if h.NextOffset() > from {
			if more, err := visit(h); !more || err != nil {
				return err
			}
		}
		c.advance(h)
	}
	return nil
}

// whole returns the next batch, whose header is h. It is valid while the cursor stays in its stretch.
func (c *cursor) whole(h record.Batch) record.Batch {
	parts := c.parts(c.at.pos, c.at.pos+int64(h.Size()))
	if len(parts) == 1 {
		return parts[0]
	}
	return bytes.Join(parts, nil)
}

// span returns the bytes from a position up to the cursor, and may take the chunks over.
func (c *cursor) span(from int64) disk.Span {
	parts, cache := c.parts(from, c.at.pos), c.tier.cache
	if cache.isCrowded() {
		return disk.MemorySpan([][]byte{bytes.Join(parts, nil)}, nil)
	}
	chunks, spent := c.chunks, c.passed()
	c.chunks = nil
	return disk.MemorySpan(parts, func() { cache.release(chunks, spent) })
}
