package replica

import (
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
)

// session is the partitions that one client fetches. A fetch without a session
// gets one that lasts for that request. Only the fetch under way touches a
// session, apart from the fields that say otherwise.
type session struct {
	entries map[Key]*fetchEntry
	// carried holds the entries that the next fetch must look at even if nothing
	// changes. Those that the last one had no room for come first.
	carried []*fetchEntry
	// timeout is nil until a fetch has waited.
	timeout *time.Timer
	// entryLimit is the most entries that the whole cache may have after this session has grown.
	entryLimit int
	// checkedAt is the version of the metadata at which the owner could read all that is watched.
	checkedAt uint64

	// Guarded by the lock of its shard of the cache.
	id, epoch int32
	owner     auth.Principal
	byID      bool
	busy      bool
	lastUsed  time.Time
	// charged is how many entries count against the cache's bound.
	charged int

	// notify is set if the session fetches nothing, and only watches for a Tenure.
	notify func()

	// wake has a value if changed may have grown.
	wake    chan struct{}
	mu      sync.Mutex
	changed []*fetchEntry
}

// fetchEntry is one partition of a session.
type fetchEntry struct {
	session *session
	want    FetchPartition
	// partition is the one being watched, if any.
	partition *Partition
	// reader changes only while no partition is watched.
	reader reader
	// reported is what the client was last told, or unreported.
	reported Bounds
	told     Compaction
	probe    sentProbe
	// slot is one more than the entry's index in the fetch under way, or zero.
	slot    int
	removed bool
	// queued is set while the entry is in session.changed, whose lock guards it.
	queued bool
}

// reader says how far a fetch may read.
type reader uint8

const (
	byConsumer reader = iota
	byCommittedConsumer
	byFollower
)

var unreported = Bounds{Start: -1, HighWatermark: -1, LastStable: -1}

func newSession() *session {
	return &session{entries: map[Key]*fetchEntry{}, wake: make(chan struct{}, 1)}
}

// put adds or updates an entry.
func (s *session) put(want FetchPartition) *fetchEntry {
	e := s.entries[want.Key]
	if e == nil {
		e = &fetchEntry{session: s, reported: unreported}
		s.entries[want.Key] = e
	}
	// A follower that has not moved on has truncated, or dropped the last answer, and with it the bounds.
	if e.reader == byFollower && want.Offset <= e.want.Offset {
		e.reported = unreported
	}
	e.want = want
	return e
}

func (s *session) forget(key Key) {
	if e := s.entries[key]; e != nil {
		e.watch(nil, e.reader)
		e.removed = true
		delete(s.entries, key)
	}
}

func (s *session) close() {
	for _, e := range s.entries {
		e.watch(nil, e.reader)
	}
}

// noteChanged is called by a watched partition, under its lock. Unless the
// news is pressing, a fetch under way hears of it only when it ends.
func (s *session) noteChanged(e *fetchEntry, pressing bool) {
	if s.notify != nil {
		s.notify()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !e.queued {
		e.queued, s.changed = true, append(s.changed, e)
	}
	if pressing {
		signal(s.wake)
	}
}

// takeChanged appends to dst the entries that have changed since the last call.
func (s *session) takeChanged(dst []*fetchEntry) []*fetchEntry {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.wake:
	default:
	}
	for _, e := range s.changed {
		e.queued = false
	}
	dst = append(dst, s.changed...)
	s.changed = slices.Delete(s.changed, 0, len(s.changed))
	return dst
}

func (e *fetchEntry) watch(p *Partition, by reader) {
	if e.partition == p && e.reader == by {
		return
	}
	if e.partition != nil {
		e.partition.unwatch(e)
	}
	if e.partition, e.reader = p, by; p != nil {
		p.watch(e)
	}
}
