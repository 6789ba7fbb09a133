package web

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
)

const (
	maxSessionIdle = time.Hour
	maxSessionAge  = 12 * time.Hour
	maxSessions    = 1024
	// maxSessionsOfUser keeps one user's logins from displacing everyone else's.
	maxSessionsOfUser = 16
)

// sessions are the logins made with the form. They end with the process.
type sessions struct {
	mu sync.Mutex
	// byHash does not use the id itself, so that the time of a look-up tells nothing about it.
	byHash map[[sha256.Size]byte]*session
}

type session struct {
	user            auth.Principal
	resume          Resume
	beganAt, usedAt time.Time
}

func (s *session) expired(now time.Time) bool {
	return now.Sub(s.usedAt) > maxSessionIdle || now.Sub(s.beganAt) > maxSessionAge
}

func (all *sessions) begin(user auth.Principal, resume Resume, now time.Time) (id string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byHash == nil {
		all.byHash = map[[sha256.Size]byte]*session{}
	}
	maps.DeleteFunc(all.byHash, func(_ [sha256.Size]byte, s *session) bool { return s.expired(now) })
	all.makeRoom(maxSessionsOfUser, func(s *session) bool { return s.user == user })
	all.makeRoom(maxSessions, func(*session) bool { return true })
	id = rand.Text()
	all.byHash[sha256.Sum256([]byte(id))] = &session{user: user, resume: resume, beganAt: now, usedAt: now}
	return id
}

// makeRoom ends the longest unused of some sessions, if they have reached a limit.
func (all *sessions) makeRoom(limit int, among func(*session) bool) {
	var stalest [sha256.Size]byte
	count := 0
	for hash, s := range all.byHash {
		if !among(s) {
			continue
		}
		if count++; count == 1 || s.usedAt.Before(all.byHash[stalest].usedAt) {
			stalest = hash
		}
	}
	if count >= limit {
		delete(all.byHash, stalest)
	}
}

// use returns nil unless the session is in force.
func (all *sessions) use(id string, now time.Time) Resume {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byHash[sha256.Sum256([]byte(id))]
	if s == nil || s.expired(now) {
		return nil
	}
	s.usedAt = now
	return s.resume
}

func (all *sessions) end(id string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byHash, sha256.Sum256([]byte(id)))
}
