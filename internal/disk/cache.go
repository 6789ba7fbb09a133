package disk

import (
	"container/list"
	"sync"
)

// Cache keeps about a given number of files open. Files in use are never
// closed, so it exceeds the limit by at most the number of calls under way.
//
// Using an open file takes only that Handle's lock. The cache's own lock is
// taken on a miss, which is why eviction is a clock rather than an LRU list.
type Cache struct {
	fs    FS
	limit int

	mu   sync.Mutex // Taken before any Handle's.
	ring list.List  // Of *Handle. The front is next in line for eviction.
}

// NewCache returns a cache of at most limit idle files.
func NewCache(fsys FS, limit int) *Cache { return &Cache{fs: fsys, limit: max(limit, 1)} }

// Handle returns a handle on an existing file without opening it.
func (c *Cache) Handle(name string) *Handle {
	h := &Handle{cache: c}
	h.name.Store(&name)
	return h
}

// Create makes an empty file and returns its handle.
func (c *Cache) Create(name string) (*Handle, error) {
	f, err := c.fs.Create(name)
	if err != nil {
		return nil, err
	}
	h := c.Handle(name)
	h.file, h.recent = f, true
	c.admit(h)
	return h, nil
}

// Len returns how many files are open.
func (c *Cache) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ring.Len()
}

func (c *Cache) admit(h *Handle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.place == nil {
		h.place = c.ring.PushBack(h)
	}
	// Two turns suffice: the first clears every handle's recent flag.
	for turns := 2 * c.ring.Len(); c.ring.Len() > c.limit && turns > 0; turns-- {
		front := c.ring.Front()
		if victim, _ := front.Value.(*Handle); victim.evict() {
			c.ring.Remove(front)
			victim.place = nil
		} else {
			c.ring.MoveToBack(front)
		}
	}
}

func (c *Cache) forget(h *Handle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h.place != nil {
		c.ring.Remove(h.place)
		h.place = nil
	}
}
