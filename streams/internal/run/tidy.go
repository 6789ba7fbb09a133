package run

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/state"
)

const (
	tidyInterval = 10 * time.Second
	// tableGrace is how long the tables of a task that has gone are kept, in case it comes back.
	tableGrace = 10 * time.Minute
)

// tidy does the chores that no result waits for. Nothing may be uncommitted.
func (s *session) tidy() error {
	s.tidiedAt = time.Now()
	s.background.Go(s.purge(tidyInterval))
	if err := s.renewCheckpoints(); err != nil {
		return err
	}
	return s.dropUnused(s.tidiedAt)
}

// purge returns a job for any goroutine, which deletes what has been read from repartition topics.
func (s *session) purge(timeout time.Duration) func() {
	before := map[cluster.Partition]int64{}
	for _, u := range s.units {
		for _, in := range u.inputs {
			if in.internal && in.committed > in.purged {
				before[in.Partition], in.purged = in.committed, in.committed
			}
		}
	}
	return func() {
		if len(before) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(s.ctx, timeout)
		defer cancel()
		if err := cluster.Purge(ctx, s.client, before); err != nil && s.ctx.Err() == nil {
			s.cfg.Logger.Warn("cannot purge repartition topics", "error", err)
		}
	}
}

// renewCheckpoints keeps idle tables that are up to date from seeming older than their topics' tombstones.
func (s *session) renewCheckpoints() error {
	oldMs := s.tidiedAt.Add(-checkpointAge).UnixMilli()
	var followers []*follower
	for _, g := range s.globals {
		followers = append(followers, g.followers...)
	}
	for _, u := range s.units {
		followers = append(followers, u.followers...)
		for _, st := range u.stores {
			if st.at.WholeMs < oldMs {
				if err := st.checkpoint(); err != nil {
					return err
				}
			}
		}
	}
	for _, f := range followers {
		if heardMs := f.HeardAt.UnixMilli(); f.at.WholeMs < oldMs && heardMs > oldMs && !f.Behind() {
			f.at.WholeMs = heardMs
			if err := f.apply(nil, f.at); err != nil {
				return fatal(fmt.Errorf("the state store has failed: %w", err))
			}
		}
	}
	return nil
}

func (s *session) dropUnused(now time.Time) error {
	if !s.joined {
		return nil
	}
	tables, unused := s.db.Checkpoints(), map[state.ID]time.Time{}
	for _, g := range s.globals {
		delete(tables, state.ID{Store: g.node.Stores[0].Name})
	}
	for _, u := range s.units {
		for _, store := range u.part.Stores {
			delete(tables, state.ID{Store: store.Name, Partition: u.id.Partition})
		}
	}
	for id := range tables {
		switch since, known := s.unusedSince[id]; {
		case !known:
			unused[id] = now
		case now.Sub(since) < tableGrace:
			unused[id] = since
		default:
			s.cfg.Logger.Info("dropping a store that is no longer used here", "store", id.Store, "partition", id.Partition)
			if err := s.db.Drop(id); err != nil {
				return fatal(fmt.Errorf("dropping the store %s: %w", id.Store, err))
			}
		}
	}
	s.unusedSince = unused
	return nil
}
