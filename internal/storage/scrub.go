package storage

import (
	"context"
	"slices"
	"time"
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
		for sleep(ctx, min(scrubDelay, d.settings().ScrubInterval)) {
			if s := d.settings(); s.ScrubBytesPerSecond > 0 && (began.IsZero() || time.Since(began) >= s.ScrubInterval) {
				began = time.Now()
				d.scrub(ctx, spread(began.String()))
			}
		}
	})
}

// scrub checks every batch once. Each pass starts at a different log, so that
// a node that restarts often still gets round to all of them.
func (d *Dir) scrub(ctx context.Context, startAt float64) {
	logs := d.allLogs()
	first := int(startAt * float64(len(logs)))
	for _, l := range slices.Concat(logs[first:], logs[:first]) {
		for offsets := l.Offsets(); offsets.Start < offsets.End; {
			var read int64
			offsets.Start, read = l.scrubStep(offsets)
			rate := d.settings().ScrubBytesPerSecond
			d.metrics.scrubbedBytes.Add(float64(read))
			if rate <= 0 || !sleep(ctx, time.Duration(float64(max(read, scrubStepBytes))/float64(rate)*float64(time.Second))) {
				return
			}
		}
	}
}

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
		if h, err := v.verified(); err == nil {
			v.advance(h)
		} else if v.skipDamage(err) != nil {
			break // The error has been logged, and the next pass tries again.
		}
	}
	return v.segment.end.offset, read
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
