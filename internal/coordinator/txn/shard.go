package txn

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// maxShardBytes bounds the ids of one shard, each of which counts as its length and idBytes.
	maxShardBytes = 256 << 20
	idBytes       = 256
)

// Shard is the transactional ids of one partition. It is a coordinator.Machine.
type Shard struct {
	finisher finisher
	ids      map[string]*transaction
	// open has the ids whose transaction is under way or ending.
	open  map[string]*transaction
	bytes int
	holds holds
	// The next searches for overdue transactions and for unused ids. Each is zero while there is nothing to search.
	abortAt, expireAt time.Time
}

type transaction struct {
	state
	id   string
	held []*hold
}

// finisher is the world outside a shard. Its methods must not block.
type finisher interface {
	// finish writes markers, once the step has committed, and then has the shard's complete called.
	finish(*Shard, *coordinator.Step, decision)
	// count notes how a transaction has ended.
	count(outcome)
}

func newShard(f finisher) *Shard {
	return &Shard{finisher: f, ids: map[string]*transaction{}, open: map[string]*transaction{}}
}

// Apply implements coordinator.Machine.
func (sh *Shard) Apply(r coordinator.Record) error {
	key := kbin.Reader{Src: r.Key}
	if version := key.Int16(); key.Ok() && version != keyVersion {
		return nil
	}
	id := key.Span(int(key.Int16()))
	if !key.Ok() {
		return fmt.Errorf("the key %q names no transactional id", r.Key[:min(len(r.Key), 100)])
	}
	t := sh.ids[string(id)]
	if r.Value == nil {
		if t != nil {
			delete(sh.ids, t.id)
			delete(sh.open, t.id)
			sh.bytes -= len(id) + idBytes
		}
		return nil
	}
	st, err := decodeState(r)
	if err != nil {
		return fmt.Errorf("the state of transactional id %.100q: %w", id, err)
	}
	if t == nil {
		t = &transaction{id: string(id)}
		sh.ids[t.id] = t
		sh.bytes += len(id) + idBytes
	}
	if t.state = st; t.isOngoing() || t.isEnding() {
		sh.open[t.id] = t
	} else {
		delete(sh.open, t.id)
	}
	return nil
}

func (sh *Shard) save(s *coordinator.Step, id string, st state) {
	st.updatedMs = s.Now.UnixMilli()
	s.Write(st.record(id))
	sh.schedule(s)
}

// schedule goes by the clock rather than by the load, so that no run of failovers can put a search off for good.
func (sh *Shard) schedule(s *coordinator.Step) {
	settings := &s.Settings.Broker().Transactions
	if sh.abortAt.IsZero() && len(sh.open) > 0 {
		sh.abortAt = s.Now.Truncate(settings.AbortInterval).Add(settings.AbortInterval)
	}
	if sh.expireAt.IsZero() && len(sh.ids) > 0 {
		sh.expireAt = s.Now.Truncate(settings.ExpiryInterval).Add(settings.ExpiryInterval)
	}
}

// Loaded implements coordinator.Machine.
func (sh *Shard) Loaded(s *coordinator.Step) {
	for _, id := range slices.Sorted(maps.Keys(sh.open)) {
		if t := sh.open[id]; t.isEnding() {
			sh.finisher.finish(sh, s, t.decision(s, true))
		}
	}
	sh.schedule(s)
}

// Deadline implements coordinator.Machine.
func (sh *Shard) Deadline() time.Time {
	return coordinator.Earlier(sh.holds.deadline(), coordinator.Earlier(sh.abortAt, sh.expireAt))
}

// Tick implements coordinator.Machine.
func (sh *Shard) Tick(s *coordinator.Step) {
	sh.holds.expire(s)
	nowMs, lifeMs := s.Now.UnixMilli(), s.Settings.Broker().Transactions.IDExpiration.Milliseconds()
	search(s, &sh.abortAt, sh.open,
		func(t *transaction) bool { return t.isOngoing() && nowMs-t.startedMs > int64(t.timeoutMs) },
		func(t *transaction) {
			s.Logger.Info("a transaction has timed out, and is aborted", "id", t.id, "producer", t.ID, "timeout_ms", t.timeoutMs)
			sh.fence(s, t, t.Producer, timedOut)
		})
	search(s, &sh.expireAt, sh.ids,
		func(t *transaction) bool { return !t.isOngoing() && !t.isEnding() && nowMs-t.updatedMs >= lifeMs },
		func(t *transaction) { s.Write(tombstone(t.id)) })
	sh.schedule(s)
}

// search acts on the matching ids if it is due. It stays due until it has got through them all.
func search(s *coordinator.Step, due *time.Time, among map[string]*transaction, matches func(*transaction) bool, act func(*transaction)) {
	if due.IsZero() || due.After(s.Now) {
		return
	}
	var found []string
	for id, t := range among {
		if matches(t) {
			found = append(found, id)
		}
	}
	slices.Sort(found)
	for _, id := range found {
		if s.ShouldYield() {
			return
		}
		act(among[id])
	}
	*due = time.Time{}
}

// TopicsChanged implements coordinator.Machine. A deleted topic is noticed when its marker is due.
func (sh *Shard) TopicsChanged(*coordinator.Step, []metadata.ID) {}
