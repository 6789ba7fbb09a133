package storage

import (
	"cmp"
	"slices"
	"sync"
)

const (
	// maxCheckedExtents bounds the memory that scattered reads of a segment can take.
	maxCheckedExtents = 64
	// maxHoles bounds how many damaged stretches of a segment are remembered.
	maxHoles = 1024
)

// extent is a range of positions that starts and ends between batches.
type extent struct{ from, to int64 }

// hole is a damaged stretch of a segment.
type hole struct{ from, to boundary }

// integrity is what this process has learnt about the bytes of one segment.
type integrity struct {
	mu sync.Mutex
	// checked is sorted, and its extents do not touch.
	checked []extent
	holes   []hole
	// unreadable is where the disk has refused batches. These are no holes, since a later read may succeed.
	unreadable []int64
}

// checkedUntil returns the end of the checked extent that holds pos, or pos.
func (g *integrity) checkedUntil(pos int64) int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, e := range g.checked {
		if e.from <= pos && pos < e.to {
			return e.to
		}
	}
	return pos
}

func (g *integrity) noteChecked(e extent) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.checked = slices.DeleteFunc(g.checked, func(old extent) bool {
		touches := old.from <= e.to && e.from <= old.to
		if touches {
			e = extent{min(e.from, old.from), max(e.to, old.to)}
		}
		return touches
	})
	if len(g.checked) == maxCheckedExtents {
		g.checked = slices.Delete(g.checked, 0, 1)
	}
	at, _ := slices.BinarySearchFunc(g.checked, e, func(a, b extent) int { return cmp.Compare(a.from, b.from) })
	g.checked = slices.Insert(g.checked, at, e)
}

// forget has every batch checked again.
func (g *integrity) forget() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.checked = nil
}

func (g *integrity) holeAt(pos int64) (hole, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, h := range g.holes {
		if h.from.pos == pos {
			return h, true
		}
	}
	return hole{}, false
}

// noteHole reports whether the hole is news. A file that has changed under this
// process may have changed elsewhere too, so all of it must be checked again.
func (g *integrity) noteHole(h hole) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.checked = nil
	if slices.ContainsFunc(g.holes, func(old hole) bool { return old.from == h.from }) {
		return false
	}
	if len(g.holes) < maxHoles {
		g.holes = append(g.holes, h)
	}
	return true
}

// noteUnreadable is noteHole for a batch that the disk refuses to read.
func (g *integrity) noteUnreadable(pos int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.checked = nil
	news := !slices.Contains(g.unreadable, pos)
	if news && len(g.unreadable) < maxHoles {
		g.unreadable = append(g.unreadable, pos)
	}
	return news
}
