package wire

import (
	"context"
	"slices"
	"sort"
	"sync"
)

// budget bounds the memory of the frames being read and handled. The smallest
// waiter goes first, so that a queue of huge claims cannot hold up ordinary
// requests, as it would behind a fair semaphore.
type budget struct {
	mu      sync.Mutex
	limit   int64
	used    int64
	waiting []*claim // In order of size, then of arrival.
}

type claim struct {
	bytes   int64
	granted chan struct{}
}

// fits lets a lone frame through even if rounding has made it larger than the limit.
func (b *budget) fits(bytes int64) bool { return b.used == 0 || b.used+bytes <= b.limit }

func (b *budget) acquire(ctx context.Context, bytes int64) error {
	b.mu.Lock()
	if b.fits(bytes) {
		b.used += bytes
		b.mu.Unlock()
		return nil
	}
	me := &claim{bytes: bytes, granted: make(chan struct{})}
	b.waiting = slices.Insert(b.waiting, sort.Search(len(b.waiting), func(i int) bool { return b.waiting[i].bytes > bytes }), me)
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
	return ctx.Err()
}

func (b *budget) release(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= bytes
	for len(b.waiting) > 0 && b.fits(b.waiting[0].bytes) {
		b.used += b.waiting[0].bytes
		close(b.waiting[0].granted)
		b.waiting = slices.Delete(b.waiting, 0, 1)
	}
}

func (b *budget) state() (used int64, contended bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used, len(b.waiting) > 0
}
