package simdisk

import (
	"math/rand/v2"
	"slices"
	"time"
)

// nameChange moves an inode between slots, atomically. A create has the zero
// slot for from, and a remove has it for to.
type nameChange struct {
	seq      uint64
	node     *inode
	from, to slot
	needs    []*nameChange // Earlier changes without which this one makes no sense.
	durable  bool
}

func (c *nameChange) touches(dir *inode) bool { return c.from.dir == dir || c.to.dir == dir }

// nameJournal holds the changes to directories that are not yet durable.
type nameJournal struct {
	seq         uint64
	pending     []*nameChange        // Oldest first.
	latest      map[slot]*nameChange // The last pending change to each slot.
	lastDirMove *nameChange          // The last time that a directory changed parents.
}

// move changes the cached directories and records the change as pending.
func (j *nameJournal) move(node *inode, from, to slot) {
	j.seq++
	c := &nameChange{seq: j.seq, node: node, from: from, to: to}
	if j.latest == nil {
		j.latest = map[slot]*nameChange{}
	}
	for _, s := range []slot{from, to} {
		if s.dir == nil {
			continue
		}
		if previous := j.latest[s]; previous != nil {
			c.needs = append(c.needs, previous)
		}
		j.latest[s] = c
		s.dir.modTime = time.Now()
	}
	if node.isDir() && from.dir != nil && from.dir != to.dir {
		j.orderDeparture(c)
	}
	j.pending = append(j.pending, c)

	if from.dir != nil {
		delete(from.dir.entries, from.name)
	}
	if to.dir != nil {
		to.dir.entries[to.name] = node
	}
}

// orderDeparture adds what a directory needs in order to leave its parent.
func (j *nameJournal) orderDeparture(c *nameChange) {
	if c.to.dir == nil {
		// Removed before it was emptied, it would take with it the files that
		// were only moved out.
		for _, earlier := range j.pending {
			if earlier.touches(c.node) {
				c.needs = append(c.needs, earlier)
			}
		}
		return
	}
	// Out of order, two moves could put two directories inside each other.
	if j.lastDirMove != nil {
		c.needs = append(c.needs, j.lastDirMove)
	}
	j.lastDirMove = c
}

// sync makes durable the changes to dir that are numbered up to seq.
func (j *nameJournal) sync(dir *inode, seq uint64) {
	j.syncWhere(func(c *nameChange) bool { return c.seq <= seq && c.touches(dir) })
}

func (j *nameJournal) syncWhere(covered func(*nameChange) bool) {
	for _, c := range j.pending {
		if covered(c) {
			j.persist(c)
		}
	}
	j.pending = slices.DeleteFunc(j.pending, func(c *nameChange) bool { return c.durable })
}

// crash makes some of the pending changes durable and forgets the rest.
func (j *nameJournal) crash(f fate, rng *rand.Rand) {
	keepChance := rng.Float64()
	for _, c := range j.pending {
		if f == keepAll || f == keepSome && rng.Float64() < keepChance {
			j.persist(c)
		}
	}
	*j = nameJournal{}
}

func (j *nameJournal) persist(c *nameChange) {
	if c.durable {
		return
	}
	for _, earlier := range c.needs {
		j.persist(earlier)
	}
	c.durable, c.needs = true, nil
	if c.from.dir != nil {
		delete(c.from.dir.durableEntries, c.from.name)
	}
	if c.to.dir != nil {
		c.to.dir.durableEntries[c.to.name] = c.node
	}
	for _, s := range []slot{c.from, c.to} {
		if j.latest[s] == c {
			delete(j.latest, s)
		}
	}
}
