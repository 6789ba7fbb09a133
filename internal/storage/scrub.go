package storage

import (
	"context"
	"errors"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// scrubDelay keeps the scrub out of the way of a start, and is how soon it
	// notices a change of its settings.
	scrubDelay = 10 * time.Second
	// scrubStepBytes is checked between two pauses. A smaller segment is charged
	// as much, since opening it has a cost of its own.
	scrubStepBytes = 256 << 10
)

func (d *Dir) startScrub() {
	ctx, stop := context.WithCancel(context.Background())
	d.stopScrub = stop
	d.scrubbing.Go(func() {
		var began time.Time
		for sleep.For(ctx, min(scrubDelay, d.settings().ScrubInterval)) {
			if s := d.settings(); s.ScrubBytesPerSecond > 0 && (began.IsZero() || time.Since(began) >= s.ScrubInterval) {
				began = time.Now()
				d.scrub(ctx, spread(began.String()))
			}
		}
	})
}

// scrub checks every batch once. Each pass starts at a different offset of a
// different log and wraps round, so that a node that restarts often still gets
// to all of them.
func (d *Dir) scrub(ctx context.Context, startAt float64) {
	logs := d.allLogs()
	if len(logs) == 0 {
		return
	}
	whole, part := math.Modf(startAt * float64(len(logs)))
	first := int(whole)
	offsets := logs[first].Offsets()
	middle := offsets.Start + int64(part*float64(offsets.End-offsets.Start))
	if !logs[first].scrubRange(ctx, Offsets{Start: middle, End: offsets.End}) {
		return
	}
	for _, l := range slices.Concat(logs[first+1:], logs[:first]) {
		if !l.scrubRange(ctx, l.Offsets()) {
			return
		}
	}
	logs[first].scrubRange(ctx, Offsets{Start: offsets.Start, End: middle})
}

// scrubRange reports whether the pass is to go on.
func (l *Log) scrubRange(ctx context.Context, left Offsets) bool {
	for left.Start < left.End {
		var read int64
		left.Start, read = l.scrubStep(left)
		rate := l.Dir().settings().ScrubBytesPerSecond
		l.Dir().metrics.scrubbedBytes.Add(float64(read))
		if rate <= 0 || !sleep.For(ctx, time.Duration(float64(max(read, scrubStepBytes))/float64(rate)*float64(time.Second))) {
			return false
		}
	}
	return true
}

// Recheck verifies the batch at an offset and some after it, even if this
// process wrote them. What it finds shows in Damage.
func (l *Log) Recheck(offset int64) { l.scrubStep(Offsets{Start: offset}) }

// scrubStep checks some batches from left.Start on, whether or not they were
// checked before, and returns where to go on. It holds no file between steps,
// so a slow scrub does not keep deleted data on disk.
func (l *Log) scrubStep(left Offsets) (next, read int64) {
	var v view
	if ok, _ := v.openFirst(l, left.Start, func(*segment) bool { return true }); !ok {
		return left.End, 0
	}
	defer v.close()
	e, err := v.floor(func(e indexEntry) bool { return v.base+int64(e.offsetDelta) <= left.Start })
	if err != nil {
		return v.segment.end.offset, 0
	}
	v.at, v.readAhead = v.index.boundary(e), farBytes
	for from := v.at.pos; !v.done(); read = v.at.pos - from {
		if read >= scrubStepBytes && v.at.offset > left.Start {
			return v.at.offset, read
		}
		if v.scrubBatch() != nil {
			break // The error has been logged, and the next pass tries again.
		}
	}
	return v.segment.end.offset, read
}

// scrubBatch moves past the next batch, or past the damage that is in its place.
func (v *view) scrubBatch() error {
	h, err := v.verified()
	if errors.Is(err, syscall.EIO) {
		v.readAhead = 0 // The fault may lie beyond this batch.
		h, err = v.verified()
	}
	if err == nil {
		v.advance(h)
		return nil
	}
	if !errors.Is(err, syscall.EIO) {
		err = v.skipDamage(err)
	}
	if errors.Is(err, syscall.EIO) {
		return v.skipUnreadable(err)
	}
	return err
}

// skipUnreadable moves to an indexed batch that can be read, and reports the
// stretch before it the first time. Its strides double, since a disk can take
// seconds over each read that fails.
func (v *view) skipUnreadable(cause error) error {
	h := hole{from: v.at, to: v.segment.end}
	for stride := int64(record.HeaderSize); stride < 2*v.segment.end.pos; stride *= 2 {
		e, err := v.floor(func(e indexEntry) bool { return int64(e.pos) <= h.from.pos+stride })
		if err != nil {
			return err
		}
		if int64(e.pos) <= v.at.pos {
			continue
		}
		v.at, v.readAhead = v.index.boundary(e), 0
		if _, err := v.verified(); !errors.Is(err, syscall.EIO) {
			h.to = v.at
			break
		}
	}
	v.noteDamage(h)
	if v.at = h.to; v.integrity.noteUnreadable(h.from.pos) {
		v.log.reportDamage(&v.segment, h, cause)
	}
	return nil
}
