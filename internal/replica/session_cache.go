package replica

import (
	"math"
	"slices"
	"sync"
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
	// followerSessionSlots are those beyond the setting's, so that consumers cannot take them all.
	followerSessionSlots = 1000
)

// sessionCache holds the sessions that outlast a request.
type sessionCache struct {
	mu      sync.Mutex
	byID    map[int32]*session
	entries int
	lastID  int32
	// removed holds the sessions that unlock is to close.
	removed []*session
}

// unlock closes sessions outside the lock, since that waits for their partitions,
// and one slow append must not hold up every session's fetches.
func (c *sessionCache) unlock() {
	removed := c.removed
	c.removed = nil
	c.mu.Unlock()
	for _, s := range removed {
		s.close()
	}
}

// begin returns the session for a request, which the caller must end, and its
// id, which is zero if it is not cached.
func (c *sessionCache) begin(req *FetchRequest, slots int, now time.Time) (*session, int32, error) {
	if req.SessionID == 0 && req.SessionEpoch == NoSession {
		return newSession(), 0, nil
	}
	// Nothing else bounds the names that a session would keep.
	cacheable := !slices.ContainsFunc(req.Partitions, func(p FetchPartition) bool { return len(p.Topic) > metadata.MaxTopicNameLength })
	c.mu.Lock()
	defer c.unlock()
	s := c.byID[req.SessionID]
	if req.isFull() {
		c.remove(s)
		s = newSession()
		if req.SessionEpoch == OpenSession && cacheable && len(req.Partitions) > 0 && c.makeRoom(slots, len(req.Partitions), now) {
			s.epoch, s.byID, s.busy = 1, req.ByID, true
			c.add(s, len(req.Partitions), now)
		}
		return s, s.id, nil
	}
	switch {
	case s == nil:
		return nil, 0, kerr.FetchSessionIDNotFound
	case s.epoch != req.SessionEpoch || s.busy:
		return nil, 0, kerr.InvalidFetchSessionEpoch
	case s.byID != req.ByID:
		return nil, 0, kerr.FetchSessionTopicIDError
	case !cacheable:
		c.remove(s)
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
	c.mu.Lock()
	defer c.unlock()
	if s.busy, s.lastUsed = false, time.Now(); c.byID[id] != s {
		c.removed = append(c.removed, s)
		return
	}
	c.entries += len(s.entries) - s.charged
	// Only growth passes the bound, so the session that grew is the one to go.
	if s.charged = len(s.entries); c.entries > maxSessionEntries {
		c.remove(s)
	}
}

func (c *sessionCache) add(s *session, entries int, now time.Time) {
	// Starting from the clock keeps a client's id from before a restart off another's session.
	if c.lastID == 0 {
		c.lastID = int32(now.UnixMicro() % math.MaxInt32)
	}
	for s.id == 0 || c.byID[s.id] != nil {
		c.lastID = c.lastID%math.MaxInt32 + 1
		s.id = c.lastID
	}
	c.byID[s.id], s.charged = s, entries
	c.entries += entries
}

// remove leaves a busy session for its fetch to close.
func (c *sessionCache) remove(s *session) {
	if s == nil {
		return
	}
	delete(c.byID, s.id)
	c.entries -= s.charged
	if !s.busy {
		c.removed = append(c.removed, s)
	}
}

func (c *sessionCache) makeRoom(slots, entries int, now time.Time) bool {
	fits := func() bool { return len(c.byID) < slots && c.entries+entries <= maxSessionEntries }
	if !fits() {
		c.removeIdle(now.Add(-sessionEvictableAfter))
	}
	return fits()
}

func (c *sessionCache) removeIdle(since time.Time) {
	for _, s := range c.byID {
		if !s.busy && s.lastUsed.Before(since) {
			c.remove(s)
		}
	}
}

func (c *sessionCache) expire(now time.Time) {
	c.mu.Lock()
	defer c.unlock()
	c.removeIdle(now.Add(-sessionExpiresAfter))
}

func (c *sessionCache) len() int {
	c.mu.Lock()
	defer c.unlock()
	return len(c.byID)
}
