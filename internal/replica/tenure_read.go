package replica

import (
	"context"

	"github.com/klamm-io/klamm/internal/storage"
)

// ID names the partition.
func (t Tenure) ID() storage.PartitionID { return t.partition.id }

// Bounds returns the offsets between which a consumer can read.
func (t Tenure) Bounds() (Bounds, error) {
	leader, err := t.partition.asLeader(t.epoch)
	return leader.Bounds, err
}

// Watch calls changed whenever a consumer's fetch would be woken: the bounds or the
// leadership may have changed. It runs under the partition's lock, and never after stop has returned.
func (t Tenure) Watch(changed func()) (stop func()) {
	e := &fetchEntry{session: &session{notify: changed}, reader: byConsumer}
	t.partition.watch(e)
	return func() { t.partition.unwatch(e) }
}

func (p *Partition) wakeWatchers() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.watchers {
		if e.session.notify != nil {
			e.session.notify()
		}
	}
}

// ListOffset is the partition's, for a consumer that reads uncommitted.
func (t Tenure) ListOffset(timestamp int64) (storage.Found, error) {
	m := t.partition.manager
	ctx, cancel := context.WithTimeout(m.tiering.life, m.Settings().Broker().Tier.LookupTimeout)
	defer cancel()
	return t.partition.ListOffset(ctx, timestamp, t.epoch, false)
}

// Consume reads no further than a consumer may. Under readCommitted it also returns
// the aborted transactions that overlap the batches. The caller closes their Span.
// Unless told to wait for the tier, it fails with ErrLoading, and watchers hear when to ask again.
func (t Tenure) Consume(req storage.ReadRequest, readCommitted, wait bool) (batches storage.Batches, aborted []storage.Aborted, err error) {
	bounds, err := t.Bounds()
	// Unlike a consumer's, this offset may be one that an admin has set past the end.
	if req.Limit = min(req.Limit, bounds.end(readCommitted)); err != nil || req.Offset >= req.Limit && req.Offset >= bounds.Start {
		return storage.Batches{Next: req.Offset}, nil, err
	}
	if req.Offset < bounds.Start {
		return storage.Batches{Next: req.Offset}, nil, t.partition.belowStart(req.Offset, bounds.Start)
	}
	if readCommitted {
		batches, aborted, err = t.partition.log.ReadStable(req, maxAborted)
	} else {
		batches, err = t.partition.log.Read(req)
	}
	if c, ok := t.partition.coldInstead(req.Offset, err); ok {
		wake := t.partition.wakeWatchers
		if wait {
			wake = nil
		}
		batches, aborted, err = t.partition.readCold(c, req, readCommitted, wake)
	}
	// After an unclean election, even committed records may have been replaced meanwhile.
	if _, ended := t.Bounds(); ended != nil {
		batches.Span.Close()
		return storage.Batches{Next: req.Offset}, nil, ended
	}
	return batches, aborted, err
}

// Recheck has the log verify the batch at an offset, which its reader found bad.
func (t Tenure) Recheck(offset int64) { t.partition.log.Recheck(offset) }

// CountOut adds to the bytes that the partition has served to consumers.
func (t Tenure) CountOut(bytes int) { t.partition.bytesOut.Add(int64(bytes)) }
