package wire

import (
	"context"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// budget bounds the memory of the frames being read and handled. The smallest
// waiter goes first, so that a queue of huge claims cannot hold up ordinary
// requests, as it would behind a fair semaphore. It takes a lock only while somebody waits.
type budget struct {
	limit int64
	used  atomic.Int64
	// contended is set while waiting has a claim.
	contended atomic.Bool

	mu      sync.Mutex
	waiting []*claim // In order of size, then of arrival.
}

type claim struct {
	bytes   int64
	granted chan struct{}
}

// take lets a lone frame through even if rounding has made it larger than the limit.
func (b *budget) take(bytes int64) bool {
	for {
		used := b.used.Load()
		if used > 0 && used+bytes > b.limit {
			return false
		}
		if b.used.CompareAndSwap(used, used+bytes) {
			return true
		}
	}
}

func (b *budget) acquire(ctx context.Context, bytes int64) error {
	if b.take(bytes) {
		return nil
	}
	me := &claim{bytes: bytes, granted: make(chan struct{})}
	b.mu.Lock()
	b.waiting = slices.Insert(b.waiting, sort.Search(len(b.waiting), func(i int) bool { return b.waiting[i].bytes > bytes }), me)
	// A release either sees the flag or has made its room before this grant looks.
	b.contended.Store(true)
	b.grant()
	b.mu.Unlock()
	select {
	case <-me.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.waiting, me)
	if i < 0 {
		return nil
	}
	b.waiting = slices.Delete(b.waiting, i, i+1)
	b.grant()
	return ctx.Err()
}

func (b *budget) release(bytes int64) {
	if b.used.Add(-bytes); b.contended.Load() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.grant()
	}
}

// grant needs b.mu.
func (b *budget) grant() {
	for len(b.waiting) > 0 && b.take(b.waiting[0].bytes) {
		close(b.waiting[0].granted)
		b.waiting = slices.Delete(b.waiting, 0, 1)
	}
	b.contended.Store(len(b.waiting) > 0)
}

func (b *budget) state() (used int64, contended bool) { return b.used.Load(), b.contended.Load() }
