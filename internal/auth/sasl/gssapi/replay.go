package gssapi

import (
	"crypto/sha256"
	"errors"
	"maps"
	"sync"
	"time"
)

const (
	maxReplays  = 1 << 18
	sweepPeriod = 10 * time.Second
)

var (
	errReplay      = errors.New("the authenticator has been used before")
	errReplaysFull = errors.New("there were too many recent Kerberos logins to tell this one from a replay")
)

// replays is shared, since listeners with one principal would take each other's authenticators.
var replays = replayCache{limit: maxReplays}

// replayCache remembers authenticators for as long as their time would be accepted.
type replayCache struct {
	limit int

	mu    sync.Mutex
	until map[[16]byte]int64
	swept time.Time
}

func (c *replayCache) add(authenticator []byte, until time.Time) error {
	sum := sha256.Sum256(authenticator)
	id, now := [16]byte(sum[:]), time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.until == nil {
		c.until = map[[16]byte]int64{}
	}
	if now.Sub(c.swept).Abs() >= sweepPeriod {
		c.swept = now
		maps.DeleteFunc(c.until, func(_ [16]byte, until int64) bool { return until < now.Unix() })
	}
	if _, seen := c.until[id]; seen {
		return errReplay
	}
	if len(c.until) >= c.limit {
		return errReplaysFull
	}
	c.until[id] = until.Unix()
	return nil
}
