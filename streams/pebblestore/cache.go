package pebblestore

import (
	"hash/maphash"
	"sync"
)

const (
	cacheShards = 16
	// entryBytes is roughly what an entry and its place in a map take, besides the key and value.
	entryBytes = 128
)

// cache holds what point reads have found lately, or not found, within one budget for all
// tables. A key enters only by being read, so a restore or a store that only scans evicts nothing.
type cache struct {
	seed   maphash.Seed
	shards [cacheShards]shard
}

// shard evicts its oldest entry, but gives one that was read meanwhile another turn.
type shard struct {
	mu             sync.Mutex
	entries        map[string]*entry
	oldest, newest *entry
	size, budget   int64
}

type entry struct {
	key string
	// value is nil for an absent key. It is replaced and never changed, since readers keep it.
	value []byte
	newer *entry
	read  bool
}

func (e *entry) size() int64 { return int64(len(e.key)+len(e.value)) + entryBytes }

func newCache(budget int64) *cache {
	c := &cache{seed: maphash.MakeSeed()}
	for i := range c.shards {
		c.shards[i].entries, c.shards[i].budget = map[string]*entry{}, budget/cacheShards
	}
	return c
}

func (c *cache) shard(key []byte) *shard { return &c.shards[maphash.Bytes(c.seed, key)%cacheShards] }

func (s *shard) get(key []byte) (value []byte, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[string(key)]
	if e == nil {
		return nil, false
	}
	e.read = true
	return e.value, true
}

// add keeps the value, unless it would push out most others.
func (s *shard) add(key, value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if int64(len(key)+len(value)) > s.budget/2 || s.entries[string(key)] != nil {
		return
	}
	e := &entry{key: string(key), value: value}
	s.entries[e.key] = e
	s.size += e.size()
	s.push(e)
	s.evict()
}

// update copies the new value of a key, if the key is here.
func (s *shard) update(key, value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[string(key)]
	if e == nil {
		return
	}
	s.size += int64(len(value) - len(e.value))
	if e.value = nil; value != nil {
		e.value = clone(value)
	}
	s.evict()
}

func (s *shard) push(e *entry) {
	if s.oldest == nil {
		s.oldest = e
	} else {
		s.newest.newer = e
	}
	s.newest, e.newer = e, nil
}

func (s *shard) evict() {
	for s.size > s.budget {
		e := s.oldest
		if s.oldest = e.newer; e.read {
			e.read = false
			s.push(e)
		} else {
			delete(s.entries, e.key)
			s.size -= e.size()
		}
	}
}
