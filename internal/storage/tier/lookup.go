package tier

import (
	"context"
	"slices"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

// FindByTime returns the chain's first record whose timestamp is at least the given one, or storage.NotFound.
func (t *Tier) FindByTime(ctx context.Context, p Place, chain *metadata.Chain, timestamp int64) (storage.Found, error) {
	for s := range chain.From(chain.Start()) {
		if s.MaxTimestamp < timestamp {
			continue
		}
		if found, err := t.findIn(ctx, p, s, max(chain.Start(), s.Base), timestamp); err != nil || found != storage.NotFound {
			return found, err
		}
	}
	return storage.NotFound, nil
}

func (t *Tier) findIn(ctx context.Context, p Place, s *metadata.TieredSegment, from, timestamp int64) (storage.Found, error) {
	found := storage.NotFound
	err := t.inspect(ctx, p, s, func(c *cursor) error {
		latest := c.GetStretchTimestamps()
		for i := c.stretchHolding(from); i < len(latest) && found == storage.NotFound; i++ {
			if latest[i] < timestamp {
				continue
			}
			from = max(from, c.stretchStart(i).offset) // Where to go on after a wait.
			err := c.walk(i, from, func(h record.Batch) (more bool, err error) {
				if storage.LatestIn(h) < timestamp {
					return true, nil
				}
				match, ok, err := h.Find(from, timestamp, t.cfg.Settings().MaxDecompressedBytes)
				if ok {
					found = storage.Found{Offset: match.Offset, Timestamp: match.Timestamp, LeaderEpoch: h.LeaderEpoch()}
				}
				return !ok, err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return found, err
}

// FindLatestTime returns the chain's first record that has its greatest timestamp, or storage.NotFound.
func (t *Tier) FindLatestTime(ctx context.Context, p Place, chain *metadata.Chain) (storage.Found, error) {
	first := chain.Holding(chain.Start())
	if first == nil {
		return storage.NotFound, nil
	}
	latest := int64(record.NoTimestamp)
	for s := range chain.From(first.Next) {
		latest = max(latest, s.MaxTimestamp)
	}
	// The first segment's greatest may be that of a record below the start.
	if first.MaxTimestamp > latest {
		inFirst, err := t.latestFrom(ctx, p, first, chain.Start())
		if err != nil {
			return storage.NotFound, err
		}
		latest = max(latest, inFirst)
	}
	if latest == record.NoTimestamp {
		return storage.NotFound, nil
	}
	return t.FindByTime(ctx, p, chain, latest)
}

func (t *Tier) latestFrom(ctx context.Context, p Place, s *metadata.TieredSegment, from int64) (latest int64, err error) {
	err = t.inspect(ctx, p, s, func(c *cursor) error {
		i, stretches := c.stretchHolding(from), c.GetStretchTimestamps()
		if latest = record.NoTimestamp; i+1 < len(stretches) {
			latest = slices.Max(stretches[i+1:])
		}
		if stretches[i] <= latest {
			return nil
		}
		return c.walk(i, from, func(h record.Batch) (more bool, err error) {
			inBatch := storage.LatestIn(h)
			if h.BaseOffset() < from && inBatch > latest {
				inBatch, err = storage.LatestFrom(h, from, t.cfg.Settings().MaxDecompressedBytes)
			}
			latest = max(latest, inBatch)
			return true, err
		})
	})
	return latest, err
}
