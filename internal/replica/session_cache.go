package replica

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/metadata"
)

// The session epochs with a special meaning in a fetch.
const (
	// OpenSession asks for a new session.
	OpenSession = 0
	// NoSession asks for a fetch without one.
	NoSession = -1
)

const (
	// sessionEvictableAfter is how long a session must be idle to lose its slot to a new one.
	sessionEvictableAfter = 2 * time.Minute
	// sessionExpiresAfter is how long an idle session lasts in any case.
	sessionExpiresAfter = 10 * time.Minute
	// maxSessionEntries bounds the partitions of all sessions together. A client
	// that is refused a session goes on with full fetches.
	maxSessionEntries = 1_000_000
	// Followers have this much room beyond the limits, so that consumers cannot take
	// it all. Without a session, a follower could answer no probe.
	followerSessionSlots, followerSessionEntries = 1000, 1_000_000

	sessionShards = 64
)

// sessionCache holds the sessions that outlast a request. A fetch locks only its own session's shard.
type sessionCache struct {
	shards [sessionShards]sessionShard
	// count and entries are raised before a session is added, so that two cannot take the same room.
	count, entries atomic.Int64
	lastID         atomic.Uint32
	// idleSince is a time, in Unix nanoseconds, before which no session fell idle. It spares
	// the clients that a full cache turns away a search of it in each of their fetches.
	idleSince atomic.Int64
}

type sessionShard struct {
	mu   sync.Mutex
	byID map[int32]*session
	// removed holds the sessions that unlock is to close.
	removed []*session
}

func (c *sessionCache) lock(id int32) *sessionShard {
	shard := &c.shards[uint32(id)%sessionShards]
	shard.mu.Lock()
	return shard
}

// unlock closes sessions outside the lock, since that waits for their partitions,
// and one slow append must not hold up other sessions' fetches.
func (h *sessionShard) unlock() {
	removed := h.removed
	h.removed = nil
	h.mu.Unlock()
	for _, s := range removed {
		s.close()
	}
}

// sessionOf returns nil for another's session too, since ids are easy to guess.
func (h *sessionShard) sessionOf(req *FetchRequest) *session {
	if s := h.byID[req.SessionID]; s != nil && s.owner == req.Owner {
		return s
	}
	return nil
}

// begin returns the session for a request, which the caller must end, and its
// id, which is zero if it is not cached.
func (c *sessionCache) begin(req *FetchRequest, slots int, now time.Time) (*session, int32, error) {
	if req.SessionID == 0 && req.SessionEpoch == NoSession {
		return newSession(), 0, nil
	}
	// Nothing else bounds the names that a session would keep.
	cacheable := !slices.ContainsFunc(req.Partitions, func(p FetchPartition) bool { return len(p.Topic) > metadata.MaxTopicNameLength })
	if !req.isFull() {
		return c.resume(req, cacheable)
	}
	if req.SessionID != 0 {
		shard := c.lock(req.SessionID)
		c.remove(shard, shard.sessionOf(req))
		shard.unlock()
	}
	s := newSession()
	if s.entryLimit = maxSessionEntries; req.Follower != nil {
		s.entryLimit += followerSessionEntries
	}
	if req.SessionEpoch == OpenSession && cacheable && len(req.Partitions) > 0 && c.makeRoom(slots, len(req.Partitions), s.entryLimit, now) {
		s.epoch, s.owner, s.byID, s.busy, s.charged = 1, req.Owner, req.ByID, true, len(req.Partitions)
		c.add(s, now)
	}
	return s, s.id, nil
}

func (c *sessionCache) resume(req *FetchRequest, cacheable bool) (*session, int32, error) {
	shard := c.lock(req.SessionID)
	defer shard.unlock()
	s := shard.sessionOf(req)
	switch {
	case s == nil:
		return nil, 0, kerr.FetchSessionIDNotFound
	case s.epoch != req.SessionEpoch || s.busy:
		return nil, 0, kerr.InvalidFetchSessionEpoch
	case s.byID != req.ByID:
		return nil, 0, kerr.FetchSessionTopicIDError
	case !cacheable:
		c.remove(shard, s)
		return nil, 0, kerr.FetchSessionIDNotFound
	}
	s.epoch, s.busy = s.epoch%math.MaxInt32+1, true
	return s, s.id, nil
}

func (c *sessionCache) end(s *session, id int32) {
	if id == 0 {
		s.close()
		return
	}
	shard := c.lock(id)
	defer shard.unlock()
	if s.busy, s.lastUsed = false, time.Now(); shard.byID[id] != s {
		shard.removed = append(shard.removed, s)
		return
	}
	growth := int64(len(s.entries) - s.charged)
	// Only growth passes the bound, so the session that grew is the one to go.
	if s.charged = len(s.entries); growth != 0 && c.entries.Add(growth) > int64(s.entryLimit) && growth > 0 {
		c.remove(shard, s)
	}
}

func (c *sessionCache) add(s *session, now time.Time) {
	// Starting from the clock keeps a client's id from before a restart off another's session.
	c.lastID.CompareAndSwap(0, uint32(now.UnixMicro()))
	for s.id == 0 {
		id := int32(c.lastID.Add(1) & math.MaxInt32)
		shard := c.lock(id)
		if shard.byID == nil {
			shard.byID = map[int32]*session{}
		}
		if id != 0 && shard.byID[id] == nil {
			s.id, shard.byID[id] = id, s
		}
		shard.unlock()
	}
}

// remove leaves a busy session for its fetch to close.
func (c *sessionCache) remove(shard *sessionShard, s *session) {
	if s == nil {
		return
	}
	delete(shard.byID, s.id)
	c.count.Add(-1)
	c.entries.Add(-int64(s.charged))
	if !s.busy {
		shard.removed = append(shard.removed, s)
	}
}

// makeRoom charges the cache for one more session, if that fits.
func (c *sessionCache) makeRoom(slots, entries, entryLimit int, now time.Time) bool {
	if takeRoom(&c.count, 1, slots) {
		if takeRoom(&c.entries, entries, entryLimit) {
			return true
		}
		c.count.Add(-1)
	}
	since := now.Add(-sessionEvictableAfter)
	return c.idleSince.Load() < since.UnixNano() && c.removeIdle(since, now) && c.makeRoom(slots, entries, entryLimit, now)
}

func takeRoom(used *atomic.Int64, more, limit int) bool {
	for old := used.Load(); old+int64(more) <= int64(limit); old = used.Load() {
		if used.CompareAndSwap(old, old+int64(more)) {
			return true
		}
	}
	return false
}

// removeIdle reports whether any session had been idle since before the given time.
func (c *sessionCache) removeIdle(since, now time.Time) (found bool) {
	oldest := now
	for i := range int32(sessionShards) {
		shard := c.lock(i)
		for _, s := range shard.byID {
			switch {
			case s.busy:
			case s.lastUsed.Before(since):
				c.remove(shard, s)
				found = true
			case s.lastUsed.Before(oldest):
				oldest = s.lastUsed
			}
		}
		shard.unlock()
	}
	c.idleSince.Store(oldest.UnixNano())
	return found
}

func (c *sessionCache) expire(now time.Time) { c.removeIdle(now.Add(-sessionExpiresAfter), now) }

func (c *sessionCache) len() int { return int(c.count.Load()) }
