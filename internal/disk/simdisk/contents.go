package simdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// noSector marks an edit that changes only the extent.
const noSector = -1

// edit is one unsynced change to a file: a new version of one sector, or a new
// extent.
type edit struct {
	seq    uint64
	index  int64
	sector sector
	extent extent // As the edit left it.
}

// contents is the data of one file. Replaying pending over durable gives cached,
// unless a sync has failed.
type contents struct {
	cached  image
	durable image
	pending []edit // Oldest first.
	seq     uint64
	failed  bool // A sync has dropped edits since the last power cut.
}

func newContents() *contents {
	return &contents{
		cached:  image{sectors: map[int64]sector{}},
		durable: image{sectors: map[int64]sector{}},
	}
}

func (c *contents) record(index int64, s sector) {
	c.seq++
	c.pending = append(c.pending, edit{seq: c.seq, index: index, sector: s, extent: c.cached.extent})
}

// write stores p at offset. The file must be large enough already.
func (c *contents) write(p []byte, offset int64) {
	for len(p) > 0 {
		index, at := locate(offset)
		n := min(len(p), sectorBytes-at)
		s := c.cached.sectors[index].with(p[:n], at)
		c.cached.sectors[index] = s
		c.record(index, s)
		p, offset = p[n:], offset+int64(n)
	}
}

func (c *contents) resize(e extent) {
	if e != c.cached.extent {
		c.cached.resize(e)
		c.record(noSector, nil)
	}
}

// sync makes the edits numbered up to seq durable.
func (c *contents) sync(seq uint64) {
	n := 0
	for ; n < len(c.pending) && c.pending[n].seq <= seq; n++ {
		c.persist(c.pending[n])
	}
	c.pending = slices.Delete(c.pending, 0, n)
}

// failSync drops the sector edits numbered up to seq. Sizes stay pending, so the
// next sync succeeds and leaves a hole, or old bytes, where the data should be.
func (c *contents) failSync(seq uint64) {
	c.failed = true
	c.pending = slices.DeleteFunc(c.pending, func(e edit) bool { return e.seq <= seq && e.index != noSector })
}

func (c *contents) persist(e edit) {
	if e.index == noSector {
		c.durable.resize(e.extent)
	} else {
		c.durable.sectors[e.index] = e.sector
	}
}

// crash makes some of the pending edits durable and empties the cache.
func (c *contents) crash(f fate, rng *rand.Rand) {
	if len(c.pending) == 0 && !c.failed {
		return
	}
	switch f {
	case keepAll:
		c.sync(c.seq)
	case keepSome:
		c.persistSome(rng)
	default:
	}
	c.cached = image{extent: c.durable.extent, sectors: maps.Clone(c.durable.sectors)}
	c.pending, c.failed = nil, false
}

func (c *contents) persistSome(rng *rand.Rand) {
	lastResize, final := c.pickExtent(rng)
	survivors := c.pickVersions(rng)
	for _, e := range c.pending {
		if e.index == noSector && e.seq <= lastResize || e.index != noSector && survivors[e.index] == e.seq {
			c.persist(e)
		}
	}
	// Sectors may have landed beyond the size that did.
	c.durable.dropFrom(final.size)
	c.durable.extent = final
}

// pickExtent chooses the last resize to reach the disk, and the extent that the
// file ends with: that one's, or part of the way to the next.
func (c *contents) pickExtent(rng *rand.Rand) (lastResize uint64, final extent) {
	history := []edit{{extent: c.durable.extent}}
	for _, e := range c.pending {
		if e.index == noSector {
			history = append(history, e)
		}
	}
	// A full-length file with holes is the hardest case for recovery, and a
	// uniform choice over a long history would rarely produce it.
	i := len(history) - 1
	if rng.IntN(3) != 0 {
		i = rng.IntN(len(history))
	}
	final = history[i].extent
	if i+1 < len(history) && rng.IntN(2) == 0 {
		next := history[i+1].extent.size
		low, high := min(final.size, next), max(final.size, next)
		final.size = low + rng.Int64N(high-low+1)
	}
	return history[i].seq, final
}

// pickVersions chooses, for each dirty sector, the number of the edit that
// reaches the disk, or zero for none.
func (c *contents) pickVersions(rng *rand.Rand) map[int64]uint64 {
	versions := map[int64][]uint64{}
	for _, e := range c.pending {
		if e.index != noSector {
			versions[e.index] = append(versions[e.index], e.seq)
		}
	}
	// Cubing favours light damage, so that the first bad sector of a long tail
	// is not always near its start.
	r := rng.Float64()
	staleChance := r * r * r
	survivors := make(map[int64]uint64, len(versions))
	for _, index := range slices.Sorted(maps.Keys(versions)) {
		seqs := versions[index]
		kept := len(seqs)
		if rng.Float64() < staleChance {
			kept = rng.IntN(len(seqs))
		}
		if kept > 0 {
			survivors[index] = seqs[kept-1]
		}
	}
	return survivors
}

// flip damages one byte in every version of the file that has it.
func (c *contents) flip(offset int64, mask byte) {
	index, at := locate(offset)
	inHole := at >= len(c.cached.sectors[index])
	for _, im := range []*image{&c.cached, &c.durable} {
		if offset < im.size {
			im.sectors[index] = im.sectors[index].flipped(at, mask)
		}
	}
	for i, e := range c.pending {
		if e.index == index && offset < e.extent.size {
			c.pending[i].sector = e.sector.flipped(at, mask)
		}
	}
	if inHole {
		// If the hole is unsynced, no other edit carries the damage to the disk.
		c.record(index, c.cached.sectors[index])
	}
}
