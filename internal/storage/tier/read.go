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
	for r.empty = true; r.empty && r.batches.Next < req.Limit; {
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
	empty bool
}

// step reads on from the batches so far, and replaces them if it finds any.
func (r *reading) step() error {
	offset := r.batches.Next
	c, err := r.tier.open(r.place, r.chain.Holding(offset), r.wake)
	if err != nil {
		return err
	}
	from, err := r.choose(c, offset)
	// A reader that waits claims nothing meanwhile, so that the queue before it can move.
	defer c.close(err == nil)
	if err != nil || from == c.at.pos {
		r.empty = false
		return err
	}
	last := c.chunks[(c.at.pos-1)/c.chunkBytes-c.chunks[0].chunk]
	r.tier.readAhead(r.place, r.chain, c.segment, last.chunk+1, r.tier.cache.depthOf(last))
	r.batches.Span.Close()
	r.batches = storage.Batches{Span: c.span(from), Next: c.at.offset}
	if r.withAborted {
		r.aborted = c.aborted(offset, c.at.offset)
	}
	return nil
}

// choose leaves the cursor after the batches to return, and returns the position of the first.
func (r *reading) choose(c *cursor, offset int64) (from int64, err error) {
	req, size, skipped := r.req, 0, int64(-1)
	var first boundary
	err = c.walk(c.stretchHolding(offset), offset, func(h record.Batch) (more bool, _ error) {
		switch {
		case h.NextOffset() > req.Limit:
		case req.SkipEmpty && h.Count() == 0:
			skipped, more = c.at.pos, true
		default:
			size, first = h.Size(), boundary{h.NextOffset(), c.at.pos + int64(h.Size())}
		}
		return more, nil
	})
	if r.empty = size == 0 && skipped >= 0; r.empty {
		return skipped, err
	}
	if from = c.at.pos; err != nil || size == 0 || size > req.MaxBytes && !req.AtLeastOne {
		return from, err
	}
	c.at = first
	for end := from + min(int64(req.MaxBytes), c.segment.Size-from); ; {
		// What stops this read is left for the next one to report.
		h, ok := c.header(end)
		if !ok || h.NextOffset() > req.Limit {
			return from, nil
		}
		c.advance(h)
	}
}

// readAhead sees to depth chunks from one of a segment on, and goes on into the segments after it.
func (t *Tier) readAhead(p Place, chain *metadata.Chain, from *metadata.TieredSegment, chunk int64, depth int) {
	left, deeper := depth, min(2*depth, maxDepth)
	for s := range chain.From(from.Base) {
		if s != from {
			chunk = 0
		}
		count := min(int64(left), (s.Size+t.chunkBytes-1)/t.chunkBytes-chunk)
		if count <= 0 {
			continue
		}
		// A chunk is checked against its manifest, so that comes first.
		first := chunk
		m, more := t.cache.prefetch(manifestOf(p, s), 0, func() { t.prefetchChunks(p, s, first, count, deeper) })
		if m != nil {
			more = t.prefetchChunks(p, s, first, count, deeper)
		}
		if left -= int(count); left == 0 || !more {
			return
		}
	}
}

func (t *Tier) prefetchChunks(p Place, s *metadata.TieredSegment, first, count int64, depth int) (more bool) {
	m, more := t.cache.prefetch(manifestOf(p, s), 0, nil)
	for chunk := first; m != nil && more && chunk < first+count && chunk*t.chunkBytesOf(m) < s.Size; chunk++ {
		_, more = t.cache.prefetch(t.chunkOf(p, s, m, chunk), depth, nil)
	}
	return more
}
