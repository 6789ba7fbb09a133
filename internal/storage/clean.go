package storage

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage/compact"
)

var (
	// errChanged stops a search at the first batch that a cleaning would change.
	errChanged = errors.New("the cleaning changes a batch")
	// errTrimmed passes over a source. Giving up instead would let steady retention starve the cleaner.
	errTrimmed = errors.New("the segment has been removed from the start of the log")
)

// cleaning is one round of compaction of one log. It holds no lock but l.cleaning,
// and gives up if the log is cut.
type cleaning struct {
	log      *Log
	settings *config.Topic
	filter   compact.Filter
	outcomes outcomes
	cuts     uint64
	start    int64
	sources  []source
	// charge counts bytes against the throttle, and fails once the cleaning is to end.
	charge func(bytes int) error
}

// source is a closed segment, with what was so of it when the cleaning began.
type source struct {
	segment
	original *segment
}

// clean maps the keys below limit, unless that is 0, and filters the log as far as they reach.
func (l *Log) clean(ctx context.Context, limit int64) error {
	c := l.beginCleaning(limit)
	c.charge = func(bytes int) error { return l.dir.cleaner.charge(ctx, bytes) }
	if err := cmp.Or(c.charge(0), c.secure()); err != nil {
		return err
	}
	if limit > c.filter.End {
		if err := c.mapKeys(limit); err != nil {
			return err
		}
	}
	for rest := slices.DeleteFunc(c.sources, func(s source) bool { return s.base >= c.filter.End }); len(rest) > 0; {
		done, err := c.rewrite(rest)
		if errors.Is(err, errTrimmed) {
			done = 1
		} else if err != nil {
			return err
		}
		rest = rest[done:]
	}
	l.maintaining.enter()
	defer l.maintaining.leave()
	if err := c.check(nil); err != nil {
		return err
	}
	err := l.saveCleaned(func(next *cleaned) { next.end, next.tombstones = c.filter.End, c.filter.Kept })
	if err == nil {
		l.dir.metrics.cleanings.Inc()
	}
	return err
}

func (l *Log) beginCleaning(limit int64) *cleaning {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &cleaning{log: l, settings: l.Settings(), outcomes: outcomes{log: l}, cuts: l.cuts, start: l.offsets.Start}
	c.filter = compact.Filter{
		End: l.cleanedEnd(), Bound: min(l.compaction.saved.bound, l.cleanedEnd()), Producers: l.producers.lastWrites(max(l.compaction.committed, l.cleanedEnd())),
		NowMs: time.Now().UnixMilli(), DeleteRetention: c.settings.DeleteRetention,
		// A batch that was admitted under a higher limit must not stop the cleaner.
		MaxDecompressedBytes: max(l.dir.settings().MaxDecompressedBytes, record.DefaultMaxDecompressedBytes),
	}
	for _, s := range l.segments[:max(len(l.segments)-1, 0)] {
		if s.end.offset > c.start && s.base < max(limit, c.filter.End) {
			c.sources = append(c.sources, source{*s, s})
		}
	}
	return c
}

// secure makes durable the records that others will be dropped for, and a high
// watermark that lies beyond the batches that will be joined.
func (c *cleaning) secure() error {
	l := c.log
	if err := l.Sync(); err != nil {
		return err
	}
	l.mu.Lock()
	err := l.markWatermark()
	l.mu.Unlock()
	if err == nil {
		err = l.dir.marks.sync()
	}
	return l.dir.fault(err)
}

// check fails unless the cleaning may go on with a run of its sources, of which the last must be left.
func (c *cleaning) check(sources []source) error {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	return c.checkLocked(sources)
}

func (c *cleaning) checkLocked(sources []source) error {
	l := c.log
	if l.usable() != nil || l.cuts != c.cuts || len(l.damage) > 0 || !l.Settings().Compact {
		return errAbandoned
	}
	if last := len(sources) - 1; last >= 0 && l.segments[l.segmentIndex(sources[last].base)] != sources[last].original {
		return errTrimmed
	}
	return nil
}

func (c *cleaning) mapKeys(limit int64) error {
	settings := c.log.dir.settings().Cleaner
	keys := compact.NewKeys(c.filter.End, limit, settings.BufferBytes/int64(max(settings.Threads, 1)))
	full := errors.New("the map of keys is full")
	for _, s := range c.sources {
		if s.end.offset <= keys.End() {
			continue
		}
		err := c.scan(s, keys.End(), func(b record.Batch, aborted bool) error {
			all, err := keys.Add(b, aborted, c.filter.MaxDecompressedBytes)
			if err == nil && !all {
				return full
			}
			return err
		})
		if errors.Is(err, full) {
			break
		} else if err != nil && !errors.Is(err, errTrimmed) {
			return err
		}
	}
	c.filter.Keys, c.filter.End = keys, keys.End()
	return nil
}

// scan visits a source's whole batches from the one that holds an offset on. It
// verifies them all, since a new checksum would hide their damage for good.
func (c *cleaning) scan(s source, from int64, visit func(b record.Batch, aborted bool) error) error {
	var v view
	c.log.mu.Lock()
	err := c.checkLocked([]source{s})
	if err == nil {
		v.open(c.log, s.original)
	}
	c.log.mu.Unlock()
	if err != nil {
		return err
	}
	defer v.close()
	if from > s.base {
		if _, err := v.seek(from); err != nil {
			return err
		}
	}
	charged := v.at.pos
	for v.readAhead = farBytes; !v.done() && err == nil; {
		var b record.Batch
		if b, err = v.whole(); err != nil {
			break
		}
		v.advance(b)
		var aborted bool
		if aborted, err = c.outcomes.isAborted(b); err != nil {
			break
		}
		if err = visit(b, aborted); err == nil && v.at.pos-charged >= farBytes {
			err, charged = c.charge(int(v.at.pos-charged)), v.at.pos
		}
	}
	return cmp.Or(c.charge(int(v.at.pos-charged)), err)
}

// whole returns the next batch, verified, and valid until the view next reads.
func (v *view) whole() (record.Batch, error) {
	h, err := v.header()
	if err == nil && h.Size() > farBytes {
		return v.load(h)
	}
	var raw []byte
	if err == nil {
		raw, err = v.bytes(v.at.pos, h.Size())
	}
	if err == nil {
		if b := record.Batch(raw[:h.Size()]); b.Verify() == nil {
			return b, nil
		}
		err = errChecksum
	}
	damaged := v.at.offset
	return nil, cmp.Or(v.skipDamage(err), v.log.damagedAt(damaged))
}

// rewrite cleans the first sources, as many as make one segment, and returns their number.
func (c *cleaning) rewrite(sources []source) (count int, err error) {
	if len(sources) == 1 || !c.mayJoin(&sources[0].segment, &sources[1].segment) {
		before := c.filter.Fork()
		if err := c.scan(sources[0], c.start, c.findChange); !errors.Is(err, errChanged) {
			return 1, err
		}
		c.filter = before
	}
	out, err := c.log.stage(&sources[0].segment, c.charge)
	if err != nil {
		return 0, err
	}
	defer out.discard()
	for ; count == 0 || count < len(sources) && c.mayJoin(out.projected(), &sources[count].segment); count++ {
		err := c.scan(sources[count], c.start, func(b record.Batch, aborted bool) error {
			kept, _, err := c.filter.Apply(b, aborted)
			if err != nil {
				return err
			}
			return out.put(b, kept)
		})
		if err != nil {
			return 0, err
		}
		out.writtenMs = max(out.writtenMs, sources[count].writtenMs)
	}
	if err := out.finish(); err != nil {
		return 0, err
	}
	return count, c.swap(sources[:count], out)
}

func (c *cleaning) findChange(b record.Batch, aborted bool) error {
	_, changed, err := c.filter.Apply(b, aborted)
	if changed && err == nil {
		return errChanged
	}
	return err
}

// mayJoin reports whether a segment can take all of the next.
func (c *cleaning) mayJoin(s, next *segment) bool {
	// Retention goes by a segment's newest record, so joining without end would keep the oldest for good.
	outlives := c.settings.Delete && s.firstTimestamp >= 0 && next.maxTimestamp-s.firstTimestamp > c.settings.Retention.Milliseconds()/2
	return s.end.offset == next.base && s.end.pos+next.end.pos <= c.settings.SegmentBytes && next.end.offset-s.base <= math.MaxInt32 && !outlives
}
