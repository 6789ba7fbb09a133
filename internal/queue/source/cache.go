package source

import (
	"container/list"
	"hash/maphash"
	"sync"
	"unsafe"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

const (
	// cacheBytes bounds the opened batches that a node keeps. One that would take over half is not kept.
	cacheBytes = 64 << 20
	// maxOpening bounds the batches that are being read and decompressed for the cache.
	maxOpening = 4
)

// opened is a batch's records, and what scans have made of them.
type opened struct {
	*record.Opened
	plain, keyed entryList
}

type entryList struct {
	once    sync.Once
	entries []Entry
}

// entries lists the records. All callers share the result.
func (o *opened) entries(keys bool, seed maphash.Seed) []Entry {
	l := &o.plain
	if keys {
		l = &o.keyed
	}
	l.once.Do(func() {
		l.entries = make([]Entry, o.Len())
		for i := range l.entries {
			l.entries[i].Offset = o.Offset(i)
			if key := o.Key(i); keys && key != nil {
				l.entries[i].Key = max(maphash.Bytes(seed, key), 1)
			}
		}
	})
	return l.entries
}

// memoryBytes counts both lists, whether or not they have been made.
func (o *opened) memoryBytes() int {
	const overhead = 512
	return overhead + o.MemoryBytes() + 2*o.Len()*int(unsafe.Sizeof(Entry{}))
}

// batchKey names a batch's contents. Within a leadership only compaction changes those, and with them the CRC.
type batchKey struct {
	topic            metadata.ID
	partition, epoch int32
	base             int64
	crc              uint32
}

// cache keeps the opened batches that were used last.
type cache struct {
	limit   int
	opening chan struct{}

	mu    sync.Mutex
	slots map[batchKey]*slot
	// recent has the slots that are loaded, the latest first, and bytes is their memory.
	recent list.List
	bytes  int
}

type slot struct {
	key batchKey
	// ready is closed once batch or err is set.
	ready chan struct{}
	batch *opened
	err   error
	place *list.Element
}

func newCache(limit int) *cache {
	return &cache{limit: limit, opening: make(chan struct{}, maxOpening), slots: map[batchKey]*slot{}}
}

// get returns a batch. Of the callers that miss it together, one loads it for all.
func (c *cache) get(key batchKey, load func() (*opened, error)) (*opened, error) {
	s, isNew := c.find(key)
	if isNew {
		c.opening <- struct{}{}
		s.batch, s.err = load()
		<-c.opening
		c.keep(s)
		close(s.ready)
	}
	<-s.ready
	return s.batch, s.err
}

func (c *cache) find(key batchKey) (_ *slot, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.slots[key]
	if s == nil {
		s = &slot{key: key, ready: make(chan struct{})}
		c.slots[key] = s
		return s, true
	}
	if s.place != nil {
		c.recent.MoveToFront(s.place)
	}
	return s, false
}

func (c *cache) keep(s *slot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.err != nil || s.batch.memoryBytes() > c.limit/2 {
		delete(c.slots, s.key)
		return
	}
	s.place = c.recent.PushFront(s)
	for c.bytes += s.batch.memoryBytes(); c.bytes > c.limit; {
		oldest, _ := c.recent.Remove(c.recent.Back()).(*slot)
		delete(c.slots, oldest.key)
		c.bytes -= oldest.batch.memoryBytes()
	}
}
