package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/queue/window"
	"github.com/klamm-io/klamm/internal/replica"
)

const (
	// confirmAfter is how long a partition with nothing to deliver goes without asking the store whether it was reset.
	confirmAfter = 3 * time.Second
	// maxScans bounds the scans of one Acquire, which may find only aborted records. Await fires at once if there is more.
	maxScans = 8
	// A scan covers the bytes that the fetch wants, within these bounds.
	minScanBytes, maxScanBytes = 1 << 20, 64 << 20
)

// span is the offsets from one up to, but not including, another.
type span struct{ from, to int64 }

// Acquire locks records for a holder. It waits for the state to load and for the
// leadership to be confirmed, but not for records. After an error nothing is held, and no delivery is counted.
func (p *Partition) Acquire(ctx context.Context, holder Holder, want Want) (Delivery, error) {
	d, w, err := p.take(ctx, holder, want)
	if err != nil || d.Records == 0 {
		return d, err
	}
	runs := make([]source.Run, len(d.Acquired))
	for i, a := range d.Acquired {
		runs[i] = source.Run{First: a.First, Last: a.Last}
	}
	if d.Payload, err = p.cfg.Log.Payload(runs); err == nil {
		if d.Payload.Len() > 0 {
			return d, nil
		}
		d.Payload.Close()
	}
	return Delivery{}, p.unread(w, holder, d.Acquired, err)
}

// unread deals with records that were locked, and then could not be read or, if cause is nil, were gone.
func (p *Partition) unread(w *window.Window, holder Holder, acquired []Acquired, cause error) error {
	bounds, err := p.cfg.Log.Bounds()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end(err)
	if w != p.window {
		return p.err
	}
	p.observe(bounds)
	switch {
	case acquired[0].First < bounds.Start: // retention took some, and the window will drop those
		w.Undo(holder, acquired)
		cause = nil
	case cause == nil: // compaction took them all
		w.Discard(holder, acquired)
	default:
		w.Undo(holder, acquired)
	}
	p.advance(p.refresh())
	return cause
}

// take does all of Acquire but read the payload. It also returns the window that has the locks.
func (p *Partition) take(ctx context.Context, holder Holder, want Want) (Delivery, *window.Window, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.acquiring++
	defer func() {
		p.advance(p.now())
		p.acquiring--
		p.turn = nil
		p.wake()
	}()
	want.Arrived = min(want.Arrived, p.begun)
	now, err := p.prepare(ctx, want)
	if fenced(err) && p.err == nil { // perhaps only by a reset
		now, err = p.prepare(ctx, want)
	}
	if errors.Is(err, kerr.CoordinatorNotAvailable) {
		// Java's consumer throws that code at the application when a fetch has it. At this one it tries again.
		err = kafkaerr.New(kerr.NotLeaderForPartition, "the leadership cannot be confirmed: %w", err)
	}
	if err != nil {
		return Delivery{}, nil, err
	}
	var d Delivery
	d.Acquired, d.Records = p.window.Acquire(holder, window.Limits{
		MaxRecords: want.MaxRecords, MaxBytes: want.MaxBytes, BatchSize: want.BatchSize, Strict: want.Strict, AtLeastOne: want.AtLeastOne,
	}, now)
	if d.Records == 0 {
		scan, _ := p.window.Scan(1)
		d.Blocked = p.window.Blocked(holder, scan.From < p.readable())
		d.Holds = p.window.Holds(holder)
	}
	return d, p.window, nil
}

// prepare returns the time once the window is loaded and filled, and any records in it may leave.
// Locks are taken only then, so a failure has nothing to undo. It gives up mu while it waits.
func (p *Partition) prepare(ctx context.Context, want Want) (time.Duration, error) {
	looked, scans := false, 0
	for {
		if p.err != nil {
			return 0, p.err
		}
		if err := ctx.Err(); err != nil {
			return 0, kafkaerr.New(kerr.RequestTimedOut, "acquiring records: %w", err)
		}
		if !looked {
			p.look()
			looked = true
			continue
		}
		if p.window == nil {
			if err := p.await(ctx, p.load()); err != nil {
				return 0, err
			}
			looked = false
			continue
		}
		now := p.refresh()
		if scan, ok := p.nextScan(want.MaxRecords); ok && scans < maxScans && (scans == 0 || !p.window.Ready()) {
			scans++
			scan.MaxBytes = min(max(want.MaxBytes, minScanBytes), maxScanBytes)
			if err := p.scan(ctx, scan); err != nil {
				return 0, err
			}
			continue
		}
		due := p.window.Ready() || want.Fresh || now-p.answeredAt >= confirmAfter
		if !due || p.confirmed > want.Arrived {
			return now, nil
		}
		c := p.confirmation(want.Arrived)
		p.advance(now)
		if err := p.await(ctx, c); err != nil {
			return 0, err
		}
		looked, scans = !p.moved, 0
	}
}

func (p *Partition) await(ctx context.Context, c *call) error {
	p.mu.Unlock()
	defer p.mu.Lock()
	return c.wait(ctx)
}

// look reads the log's bounds, without mu.
func (p *Partition) look() {
	p.moved = false
	p.mu.Unlock()
	bounds, err := p.cfg.Log.Bounds()
	p.mu.Lock()
	p.end(err)
	p.observe(bounds)
}

// nextScan returns the scan that the window wants, if the log may have anything there.
func (p *Partition) nextScan(records int) (source.Scan, bool) {
	scan, ok := p.window.Scan(records)
	return scan, ok && scan.From < p.readable() && p.barren != span{scan.From, p.readable()} && p.changes >= p.loadedAt
}

// scan shows the window more of the log, or waits for another fetch that is doing so. It gives up mu meanwhile.
func (p *Partition) scan(ctx context.Context, scan source.Scan) error {
	if done := p.scanning; done != nil {
		return p.await(ctx, &call{done: done})
	}
	done, w, asked := make(chan struct{}), p.window, span{scan.From, p.readable()}
	p.scanning = done
	changes := p.changes
	p.mu.Unlock()
	batches, err := p.cfg.Log.Scan(scan)
	p.mu.Lock()
	p.scanning = nil
	close(done)
	switch {
	case errors.Is(err, replica.ErrLoading):
		p.loadedAt = changes + 1
	case err != nil:
		// It is no error if retention has passed that offset meanwhile. Nor does a
		// damaged batch keep back the records before it: its turn will come.
		if p.look(); scan.From >= p.bounds.Start && w == p.window && !w.Ready() {
			return err
		}
	case len(batches) == 0:
		p.barren = asked
	case w == p.window:
		w.Admit(scan, batches, p.now())
	}
	return nil
}
