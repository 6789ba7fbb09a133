package tier

import (
	"bytes"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

// cursor walks the batches of one segment, over what the cache has. It never waits.
type cursor struct {
	*manifest
	tier    *Tier
	place   Place
	segment *metadata.TieredSegment
	wake    func()
	// also is what the reader will go through again if it has to wait.
	also []piece
	// described holds the manifest, and chunks a run that ends with the one that at is in.
	described, chunks []*entry
	at                boundary
	// returns is set if the reader may yet have to come through here again.
	returns bool
}

func (t *Tier) open(p Place, s *metadata.TieredSegment, also []piece, wake func()) (*cursor, error) {
	c := &cursor{tier: t, place: p, segment: s, wake: wake, also: also}
	var err error
	if c.described, err = c.hold(manifestOf(p, s)); err != nil {
		return nil, err
	}
	c.manifest = c.described[0].manifest
	return c, nil
}

// hold returns the entry of a piece. If it must be loaded, all else that the reader needs is kept meanwhile.
func (c *cursor) hold(p piece) ([]*entry, error) {
	cache := c.tier.cache
	if e := cache.holdIfLoaded(p.key()); e != nil {
		return []*entry{e}, nil
	}
	held, err := cache.hold(withPieces([]piece{p}, append(slices.Clip(c.also), manifestOf(c.place, c.segment))...), c.wake)
	if err != nil {
		return nil, err
	}
	cache.release(held[1:], 0)
	return held[:1], nil
}

func withPieces(all []piece, more ...piece) []piece {
	for _, p := range more {
		if !slices.ContainsFunc(all, func(old piece) bool { return old.key() == p.key() }) {
			all = append(all, p)
		}
	}
	return all
}

// inspect repeats a visit of a segment until all that it needs has been loaded.
func (t *Tier) inspect(ctx context.Context, p Place, s *metadata.TieredSegment, visit func(*cursor) error) error {
	return await(ctx, func(wake func()) error {
		c, err := t.open(p, s, nil, wake)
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
	if goesOn && (c.returns || c.at.pos < c.segment.Size) {
		c.tier.cache.release(c.described, 0)
	} else {
		c.tier.cache.release(c.described, 1)
	}
}

func (c *cursor) chunk() *entry { return c.chunks[len(c.chunks)-1] }

// passed counts the chunks that the cursor has been through.
func (c *cursor) passed() int {
	if c.returns {
		return 0
	}
	if len(c.chunks) == 0 || c.at == c.stretchStart(c.chunk().until) {
		return len(c.chunks)
	}
	return len(c.chunks) - 1
}

// enter moves to the start of a stretch.
func (c *cursor) enter(stretch int) (err error) {
	c.tier.cache.release(c.chunks, len(c.chunks))
	c.at = c.stretchStart(stretch)
	c.chunks, err = c.hold(c.tier.chunkOf(c.place, c.segment, c.manifest, stretch))
	return err
}

// next returns the next batch, which is valid while its chunk is held. It fails
// unless that is loaded, and the batch has the right offsets.
func (c *cursor) next() (_ record.Batch, ok bool) {
	e := c.chunk()
	if c.at == c.stretchStart(e.until) {
		if e = c.tier.cache.holdIfLoaded(pieceKey{c.segment.ID, e.until}); e == nil {
			return nil, false
		}
		c.chunks = append(c.chunks, e)
	}
	end := c.stretchStart(e.until)
	rest := (*e.buffer)[c.at.pos-e.pos : end.pos-e.pos]
	h, err := record.ParseHeader(rest)
	if err != nil || h.BaseOffset() != c.at.offset || h.NextOffset() > end.offset || h.Size() > len(rest) {
		return nil, false
	}
	return rest[:h.Size()], true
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
		h, ok := c.next()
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

// span returns the bytes from a position up to the cursor, and may take the chunks over.
func (c *cursor) span(from int64) disk.Span {
	var parts [][]byte
	for _, e := range c.chunks {
		end := min(c.stretchStart(e.until).pos, c.at.pos)
		parts, from = append(parts, (*e.buffer)[from-e.pos:end-e.pos]), end
	}
	cache := c.tier.cache
	if cache.isCrowded() {
		return disk.MemorySpan([][]byte{bytes.Join(parts, nil)}, nil)
	}
	chunks, spent := c.chunks, c.passed()
	c.chunks = nil
	return disk.MemorySpan(parts, func() { cache.release(chunks, spent) })
}
