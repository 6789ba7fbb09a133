package tier

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

// maxDepth bounds the chunks that are read ahead of one reader. It begins with
// one, which doubles with each chunk that it goes on to.
const maxDepth = 8

// maxSkippedBytes bounds the pieces that one read goes through in search of records.
const maxSkippedBytes = 4 * maxChunkBytes

// maxAborted bounds the aborted transactions of one read, but for those that were open before its first batch.
const maxAborted = 10_000

// Read is TryRead that waits for the store.
func (t *Tier) Read(ctx context.Context, p Place, chain *metadata.Chain, req storage.ReadRequest, withAborted bool,
) (batches storage.Batches, aborted []storage.Aborted, err error) {
	err = await(ctx, func(wake func()) (err error) {
		batches, aborted, err = t.TryRead(p, chain, req, withAborted, wake)
		return err
	})
	return batches, aborted, err
}

// TryRead is storage.Log.Read for a chain, and may also return the aborted
// transactions that overlap the batches. It returns only as much as is in the
// cache. If that is nothing, it returns ErrLoading, and another goroutine later
// calls wake, unless that is nil. wake must not block.
func (t *Tier) TryRead(p Place, chain *metadata.Chain, req storage.ReadRequest, withAborted bool, wake func()) (storage.Batches, []storage.Aborted, error) {
	none := storage.Batches{Next: req.Offset}
	if req.Offset < chain.Start() || req.Offset > chain.End() {
		return none, nil, kafkaerr.New(kerr.OffsetOutOfRange, "offset %d is outside the tier, which runs from %d to %d", req.Offset, chain.Start(), chain.End())
	}
	if req.Limit = min(req.Limit, chain.End()); req.Offset >= req.Limit || req.MaxBytes < record.HeaderSize && !req.AtLeastOne {
		return none, nil, nil
	}
	r := reading{tier: t, place: p, chain: chain, req: req, withAborted: withAborted, wake: wake, batches: none}
	for r.empty = true; r.empty && r.batches.Next < req.Limit && costOf(r.skipped) < maxSkippedBytes; {
		if err := r.step(); err != nil {
			if errors.Is(err, ErrLoading) {
				t.metrics.misses.Inc()
			}
			r.batches.Span.Close()
			return none, nil, err
		}
	}
	t.metrics.hits.Inc()
	t.metrics.servedBytes.Add(float64(r.batches.Span.Len()))
	return r.batches, r.aborted, nil
}

// reading is one TryRead.
type reading struct {
	tier        *Tier
	place       Place
	chain       *metadata.Chain
	req         storage.ReadRequest
	withAborted bool
	wake        func()

	batches storage.Batches
	aborted []storage.Aborted
	// empty is set while SkipEmpty has found no records.
	empty   bool
	skipped []piece
}

// step reads on from the batches so far, and replaces them if it finds any.
func (r *reading) step() error {
	offset := r.batches.Next
	c, err := r.tier.open(r.place, r.chain.Holding(offset), r.skipped, r.wake)
	if err != nil {
		return err
	}
	from, err := r.choose(c, offset)
	// A reader that waits claims nothing meanwhile, so that the queue before it can move.
	defer c.close(err == nil)
	if err != nil || from == c.at {
		r.empty = false
		return err
	}
	if last := c.chunk(); r.empty {
		c.returns = true
		r.skipped = withPieces(r.skipped, manifestOf(r.place, c.segment), r.tier.chunkOf(r.place, c.segment, c.manifest, last.chunk))
	} else {
		r.tier.readAhead(r.place, r.chain, c.segment, last.until, r.tier.cache.depthOf(last))
	}
	r.batches.Span.Close()
	r.batches = storage.Batches{Span: c.span(from.pos), Next: c.at.offset}
	if r.withAborted {
		r.aborted = c.aborted(max(offset, from.offset), c.at.offset)
	}
	return nil
}

// choose leaves the cursor after the batches to return, and returns where they begin.
func (r *reading) choose(c *cursor, offset int64) (from boundary, err error) {
	req, skipped := r.req, false
	if r.withAborted {
		req.Limit = min(req.Limit, c.afterAborted(offset, maxAborted))
	}
	var first record.Batch
	err = c.walk(c.stretchHolding(offset), offset, func(b record.Batch) (more bool, _ error) {
		switch {
		case b.NextOffset() > req.Limit:
		case req.SkipEmpty && b.Count() == 0:
			from, skipped, more = c.at, true, true
		default:
			first = b
		}
		return more, nil
	})
	if r.empty = first == nil && skipped; r.empty {
		return from, err
	}
	if from = c.at; err != nil || first == nil || len(first) > req.MaxBytes && !req.AtLeastOne {
		return from, err
	}
	for c.advance(first); ; {
		// What stops this read is left for the next one to report.
		b, ok := c.next()
		if !ok || b.NextOffset() > req.Limit || int(c.at.pos-from.pos)+len(b) > req.MaxBytes {
			return from, nil
		}
		c.advance(b)
	}
}

func costOf(pieces []piece) (cost int64) {
	for _, p := range pieces {
		cost += p.cost()
	}
	return cost
}

// readAhead sees to depth chunks from a stretch of a segment on, and goes on into the segments after it.
func (t *Tier) readAhead(p Place, chain *metadata.Chain, from *metadata.TieredSegment, stretch, depth int) {
	left, deeper := depth, min(2*depth, maxDepth)
	for s := range chain.From(from.Base) {
		// A chunk is checked against its manifest, so that comes first.
		first, count := stretch, left
		m, more := t.cache.prefetch(manifestOf(p, s), 0, func() {
			if m, _ := t.cache.prefetch(manifestOf(p, s), 0, nil); m != nil {
				t.prefetchChunks(p, s, m, first, count, deeper)
			}
		})
		if stretch = 0; m == nil {
			left -= int(s.Size/t.chunkBytes) + 1
		} else {
			left = t.prefetchChunks(p, s, m, first, count, deeper)
		}
		if left <= 0 || !more {
			return
		}
	}
}

// prefetchChunks returns how many of count chunks may still be read ahead after the segment.
func (t *Tier) prefetchChunks(p Place, s *metadata.TieredSegment, m *manifest, stretch, count, depth int) (left int) {
	for ; count > 0 && stretch < len(m.GetStretchOffsets()); count-- {
		chunk := t.chunkOf(p, s, m, stretch)
		if _, more := t.cache.prefetch(chunk, depth, nil); !more {
			return 0
		}
		stretch = chunk.until
	}
	return count
}
