package replica

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/controller"
)

// The pause after a failed upload doubles from the first to the last.
const firstUploadBackoff, lastUploadBackoff = 500 * time.Millisecond, 30 * time.Second

// uploadsFrom returns where the next upload begins, if this replica is to upload. It needs p.mu.
func (p *Partition) uploadsFrom() (offset int64, ok bool) {
	if p.tiered == nil || p.leader == nil || p.manager.tiering.tier == nil || p.log.Settings().Tier.CopyDisabled {
		return 0, false
	}
	return max(p.tiered.chain.End(), p.log.Offsets().Start), true
}

// offerUpload joins the queue of uploads if a segment is ready. It needs p.mu.
func (p *Partition) offerUpload() {
	if p.tiered == nil || p.tiered.uploading {
		return
	}
	if from, ok := p.uploadsFrom(); ok && p.log.IsClosedAt(from, p.bounds.LastStable) {
		p.tiered.uploading = true
		p.manager.tiering.uploading.add(p)
	}
}

// uploadNext uploads one segment. For the next, the partition goes to the back of the queue.
func (p *Partition) uploadNext(ctx context.Context) {
	m := p.manager
	p.mu.Lock()
	t := p.tiered
	p.mu.Unlock()
	if t == nil {
		return
	}
	grew, err := p.upload(ctx, t)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil || ctx.Err() != nil || p.leader == nil {
		// Without progress, another try waits for a write or the next round.
		if t.uploading, t.backoff = false, 0; grew {
			p.offerUpload()
		}
		return
	}
	m.tiering.failedUploads.Add(1)
	if t.backoff == 0 && !isRaceWithMetadata(err) {
		m.logger.Warn("a segment could not be uploaded; it stays on disk, and is tried again", "partition", p.id, "err", err)
	}
	t.backoff = min(max(2*t.backoff, firstUploadBackoff), lastUploadBackoff)
	time.AfterFunc(t.backoff, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		t.uploading = false
		p.offerUpload()
	})
}

func (p *Partition) upload(ctx context.Context, t *tiered) (grew bool, err error) {
	change, err := p.copyNext(ctx, t)
	if change == nil {
		return false, err
	}
	refusals, err := p.manager.alterTier(ctx, *change)
	p.mu.Lock()
	defer p.mu.Unlock()
	// A full catalog may take these objects later, and new ones would only pile up.
	refusal := errors.Join(refusals...)
	if t.inDoubt = nil; err != nil || errors.Is(refusal, kerr.PolicyViolation) {
		t.inDoubt = change
	}
	err = cmp.Or(err, refusal)
	return err == nil, err
}

// copyNext returns what the controller must record, if anything, once it is in the store.
func (p *Partition) copyNext(ctx context.Context, t *tiered) (*controller.TierChange, error) {
	m := p.manager
	p.mu.Lock()
	from, ok := p.uploadsFrom()
	// The objects are named after a version that has this leadership and this tier id.
	image := m.arriving.Load()
	if !ok || p.tiered != t || image.TierID() != t.place.TierID {
		p.mu.Unlock()
		return nil, nil
	}
	c, limit, inDoubt := t.cold, p.bounds.LastStable, t.inDoubt
	change := &controller.TierChange{Partition: p.key(), LeaderEpoch: p.state.LeaderEpoch, Start: -1}
	p.mu.Unlock()
	if inDoubt != nil && inDoubt.LeaderEpoch == change.LeaderEpoch && inDoubt.Add.Base <= from && from < inDoubt.Add.Next {
		return inDoubt, nil
	}
	previous := c.chain.Last()
	if from > c.chain.End() {
		change.Start, previous = from, nil
	}
	var err error
	if change.Add, err = m.tiering.tier.Upload(ctx, c.place, p.log, from, limit, previous, change.LeaderEpoch, image.Version); err != nil || change.Add == nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tiered != t {
		return nil, nil // Tiering has been turned off meanwhile, which gave the objects up.
	}
	return change, nil
}
