package run

import (
	"bytes"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/state"
)

const (
	progressInterval, progressLogInterval = 100 * time.Millisecond, 10 * time.Second
	// checkpointAge is how old the checkpoint of an idle table gets before it is written again.
	checkpointAge = 10 * time.Minute
)

// follower applies one partition of a topic to a table.
type follower struct {
	*cluster.Cursor
	store *graph.Store
	at    state.Checkpoint
	apply func([]*kgo.Record, state.Checkpoint) error
	// first and firstEnd are Next and End as they were at the start.
	first, firstEnd int64

	reportedAt, loggedAt time.Time
	reportedAll          bool
}

// distrust says why a table cannot be brought up to date from its checkpoint, if it cannot.
func (s *session) distrust(at state.Checkpoint, p cluster.Partition, b bounds, transactional bool) string {
	missed := b.end[p] - at.Offset
	if transactional {
		missed-- // The last is a marker.
	}
	switch {
	case at == state.Checkpoint{}:
		return ""
	case at.TopicID != s.topics[p.Topic].ID:
		return "it was filled from an earlier topic of the same name"
	case at.Offset > b.end[p]:
		return "it is ahead of its topic"
	case at.Offset < b.start[p]:
		return "its topic has lost records that it lacks"
	case missed > 0 && time.Now().UnixMilli()-at.WholeMs > s.layout.tombstoneMs[p.Topic]:
		return "it is older than its topic's delete.retention.ms, and may have missed deletions"
	}
	return ""
}

// renew replaces a table by an empty one.
func (s *session) renew(id state.ID, why string) (state.Table, error) {
	s.cfg.Logger.Warn("rebuilding a store from its topic", "store", id.Store, "partition", id.Partition, "because", why)
	if err := s.db.Drop(id); err != nil {
		return nil, err
	}
	return s.db.Table(id)
}

// follow starts fetching from a checkpoint that can be trusted.
func (s *session) follow(store *graph.Store, p cluster.Partition, at state.Checkpoint, b bounds) *follower {
	if at == (state.Checkpoint{}) {
		at = state.Checkpoint{TopicID: s.topics[p.Topic].ID, Offset: b.start[p], WholeMs: time.Now().UnixMilli()}
	}
	f := &follower{Cursor: b.cursor(p, at.Offset), store: store, at: at, first: at.Offset, firstEnd: b.end[p], loggedAt: time.Now()}
	f.reportedAll = f.remaining() == 0
	s.fetcher.Add(f.Cursor)
	return f
}

// changelogApplier is for a changelog, whose keys and values are its table's.
func changelogApplier(table state.Table) func([]*kgo.Record, state.Checkpoint) error {
	return func(records []*kgo.Record, at state.Checkpoint) error {
		return table.Apply(func(yield func(key, value []byte) bool) {
			for _, r := range records {
				// A value that the table kept would pin its whole fetch.
				if r.Key != nil && !yield(r.Key, bytes.Clone(r.Value)) {
					return
				}
			}
		}, at)
	}
}

// remaining counts to the high watermark and not to the last stable offset, since an open
// transaction may hide committed ones after it. A global table's topic need never rest, so it has a fixed goal.
func (f *follower) remaining() int64 {
	if f.store.Global {
		return max(f.firstEnd-f.Next, 0)
	}
	return max(f.End-f.Next, 0)
}

// advance applies what has been fetched.
func advance(followers []*follower, count *tally) error {
	for _, f := range followers {
		if !f.Ready() {
			continue
		}
		records, err := f.Take()
		if err != nil {
			return err
		}
		if f.at.Offset = f.Next; !f.Behind() {
			f.at.WholeMs = f.HeardAt.UnixMilli()
		}
		if err := f.apply(records, f.at); err != nil {
			return fatal(fmt.Errorf("filling the store %s: %w", f.store.Name, err))
		}
		count.restored += int64(len(records))
	}
	return nil
}

// report tells the user of a restore that has anything to read.
func (f *follower) report(cfg *Config) {
	if f.reportedAll {
		return
	}
	p := Progress{Store: f.store.Name, Partition: f.Index, Restored: f.Next - f.first, Remaining: f.remaining()}
	if f.reportedAll = p.Remaining == 0; !f.reportedAll && time.Since(f.reportedAt) < progressInterval {
		return
	}
	f.reportedAt = time.Now()
	cfg.OnRestore(p)
	if f.reportedAll {
		cfg.Logger.Info("restored a store", "store", p.Store, "partition", p.Partition, "offsets", p.Restored)
	} else if time.Since(f.loggedAt) >= progressLogInterval {
		f.loggedAt = time.Now()
		cfg.Logger.Info("restoring a store", "store", p.Store, "partition", p.Partition, "offsets", p.Restored, "remaining", p.Remaining)
	}
}
