package run

import (
	"sync/atomic"
	"time"
)

// pace keeps the work that cannot be interrupted well within a transaction's time-out. It outlasts
// sessions, or one that ran out of time would be followed by another that does just the same.
type pace struct {
	allowed time.Duration
	// dirtyLimit is how much uncommitted state brings on a commit, which runs all that is downstream of the caches.
	dirtyLimit, ceiling int64
	// singly has tasks look at the clock after every record, once some have proved slow.
	singly atomic.Bool
}

func newPace(cacheBytes int64, timeout time.Duration) *pace {
	return &pace{allowed: timeout / 4, dirtyLimit: cacheBytes, ceiling: cacheBytes}
}

// ran notes how long a stride of records took. It is safe for concurrent use.
func (p *pace) ran(took time.Duration) {
	if took > p.allowed {
		p.singly.Store(true)
	}
}

// committed notes a commit, whether or not it worked. No task may be running.
func (p *pace) committed(dirty int64, took time.Duration) {
	switch {
	case dirty > 0 && took > p.allowed:
		p.dirtyLimit = int64(float64(min(dirty, p.dirtyLimit)) * float64(p.allowed) / float64(took))
		p.singly.Store(true)
	case dirty > p.dirtyLimit && took < p.allowed/2:
		p.dirtyLimit = min(2*dirty, p.ceiling)
	}
}
