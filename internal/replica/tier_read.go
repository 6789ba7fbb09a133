package replica

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier"
)

// ErrLoading says that records are on their way from the tier.
var ErrLoading = tier.ErrLoading

func (p *Partition) belowStart(offset, start int64) error {
	return kafkaerr.New(kerr.OffsetOutOfRange, "offset %d is outside partition %s, which starts at %d", offset, p.id, start)
}

// coldInstead returns the tiered part if that has an offset which the log has refused. The
// log is asked first, so the chain is never older than the trim that it must make up for.
func (p *Partition) coldInstead(offset int64, refusal error) (_ cold, ok bool) {
	if !errors.Is(refusal, kerr.OffsetOutOfRange) && !errors.Is(refusal, kerr.CorruptMessage) {
		return cold{}, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.cold()
	return c, offset >= p.bounds.Start && c.chain.Holding(offset) != nil
}

// readCold fails with ErrLoading, and calls wake later, unless wake is nil: then it waits.
func (p *Partition) readCold(c cold, ask storage.ReadRequest, readCommitted bool, wake func()) (batches storage.Batches, aborted []storage.Aborted, err error) {
	m := p.manager
	switch t := m.tiering.tier; {
	case ask.Offset >= ask.Limit:
		batches.Next = ask.Offset
	case t == nil:
		err = errNoTier
	case wake != nil:
		batches, aborted, err = t.TryRead(c.place, c.chain, ask, readCommitted, wake)
	default:
		ctx, cancel := context.WithTimeout(m.tiering.life, m.Settings().Broker().Tier.LookupTimeout)
		defer cancel()
		batches, aborted, err = t.Read(ctx, c.place, c.chain, ask, readCommitted)
	}
	if err == nil {
		return batches, aborted, nil
	}
	if !errors.Is(err, ErrLoading) {
		err = p.storeFault(err)
	}
	return storage.Batches{Next: ask.Offset}, nil, err
}

// readCold gives a consumer what the log has refused it, if the tier has that at hand. A follower is sent there.
func (f *fetch) readCold(p *Partition, e *fetchEntry, ask storage.ReadRequest, r *Fetched, refusal error) error {
	c, ok := p.coldInstead(ask.Offset, refusal)
	if !ok {
		return refusal
	}
	if e.reader == byFollower {
		return kerr.OffsetMovedToTieredStorage
	}
	stable := e.reader == byCommittedConsumer
	if stable {
		r.Aborted = []storage.Aborted{}
	}
	// What has no room in this reply is not loaded for it, and goes first in the next.
	if !ask.AtLeastOne && (ask.MaxBytes <= 0 || f.aborted >= maxAborted) {
		r.behind = true
		return nil
	}
	batches, aborted, err := p.readCold(c, ask, stable, func() { e.session.noteChanged(e, true) })
	if errors.Is(err, ErrLoading) {
		r.behind, r.held, f.loading = false, true, true
		return nil
	}
	if len(aborted) > 0 {
		r.Aborted = aborted
	}
	r.Records, r.behind = batches.Span, batches.Next < ask.Limit
	return err
}

// findAcross looks up a time, or the greatest, in both tiers. It asks the store only if the answer may be there alone.
func (p *Partition) findAcross(ctx context.Context, timestamp, end int64) (storage.Found, error) {
	if p.currentCold().on {
		if err := p.followChainStart(); err != nil {
			return storage.NotFound, err
		}
	}
	var found storage.Found
	var err error
	if timestamp == MaxTimestamp {
		found, err = p.log.FindLatestTime(end)
	} else {
		found, err = p.log.FindByTime(timestamp, end)
	}
	// What was trimmed during the search counts as not searched.
	local := p.log.Offsets().Start
	c := p.currentCold()
	wanted := timestamp
	if timestamp == MaxTimestamp {
		wanted = max(found.Timestamp, 0)
	}
	if !c.reaches(wanted, local) {
		return found, err
	}
	t := p.manager.tiering.tier
	if t == nil {
		return storage.NotFound, errNoTier
	}
	var older storage.Found
	var failure error
	if timestamp == MaxTimestamp {
		older, failure = t.FindLatestTime(ctx, c.place, c.chain)
	} else {
		older, failure = t.FindByTime(ctx, c.place, c.chain, timestamp)
	}
	switch {
	case failure != nil:
		return storage.NotFound, p.storeFault(failure)
	case older == storage.NotFound || older.Timestamp < wanted || older.Offset >= end || err != nil && timestamp == MaxTimestamp:
		return found, err
	}
	return older, nil
}

// reaches reports whether a record below the log's start may have a time, or a later one.
func (c cold) reaches(timestamp, local int64) bool {
	start := c.start(local)
	for s := range c.chain.From(start) {
		if max(s.Base, start) >= local {
			break
		}
		if s.MaxTimestamp >= timestamp {
			return true
		}
	}
	return false
}

// tieredOffset answers LatestTiered and EarliestPendingUpload.
func (p *Partition) tieredOffset(timestamp, start int64) storage.Found {
	found := storage.NotFound
	switch c := p.currentCold(); {
	case !c.on:
	case timestamp == EarliestPendingUpload:
		found.Offset = max(c.chain.End(), start)
		found.LeaderEpoch = p.epochAt(found.Offset)
	case !c.chain.IsEmpty():
		found.Offset = c.chain.End() - 1
		found.LeaderEpoch = c.chain.EpochAt(found.Offset)
	}
	return found
}
