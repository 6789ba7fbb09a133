package storage

import (
	"cmp"
	"slices"
)

// offsetRange is the offsets from one up to another.
type offsetRange struct{ from, to int64 }

// damage is the offsets of a log that are known to be unreadable, in order of from.
type damage []offsetRange

// add reports whether the range is news. Past maxHoles the highest is forgotten,
// to be found again if it ever becomes the lowest.
func (d *damage) add(r offsetRange) bool {
	if r.from >= r.to || slices.ContainsFunc(*d, func(old offsetRange) bool { return old.from <= r.from && r.to <= old.to }) {
		return false
	}
	at, _ := slices.BinarySearchFunc(*d, r, func(a, b offsetRange) int { return cmp.Compare(a.from, b.from) })
	*d = slices.Insert(*d, at, r)
	*d = (*d)[:min(len(*d), maxHoles)]
	return at < maxHoles
}

func (d damage) within(start, end int64) (left damage) {
	for _, r := range d {
		left.add(offsetRange{max(r.from, start), min(r.to, end)})
	}
	return left
}

// Damage returns the lowest offset of the log that is known to be unreadable or missing.
func (l *Log) Damage() (offset int64, damaged bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.damage) == 0 {
		return NoOffset, false
	}
	return l.damage[0].from, true
}

// CutDamage durably cuts the log back to the last sound batch before its damage,
// if it has any. What is cut stays in .cut files until the log has grown back.
func (l *Log) CutDamage() error {
	return l.reshape(0, func(Offsets) error {
		// Each cut reads what comes before it, and may find more damage there.
		for offset, damaged := l.Damage(); damaged; offset, damaged = l.Damage() {
			c, err := l.planCut(offset, true)
			if err == nil {
				err = l.applyCut(c)
			}
			if err != nil {
				return err
			}
			l.dir.logger.Warn("cut a log back to before its damage", "partition", l.id.String(), "offset", c.end)
		}
		return nil
	})
}

// noteDamage needs l.mu, and reports whether the damage is news.
func (l *Log) noteDamage(from, to int64) bool {
	news := l.damage.add(offsetRange{max(from, l.offsets.Start), to})
	if news {
		l.dir.lost.Store(true)
	}
	return news
}

// noteDamage tells the log of a hole, unless the view is from before a cut.
func (v *view) noteDamage(h hole) {
	l := v.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cuts == v.cuts && l.noteDamage(h.from.offset, h.to.offset) {
		l.dir.syncs.submit(l.notify) // The reader may hold a lock that Notify needs.
	}
}

// locateDamage finds the offsets of the damage that recovery knows only by its
// position. It runs inside l.maintaining, and nobody else has the log yet.
func (l *Log) locateDamage(suspects map[*segment]int64) error {
	for _, s := range l.segments {
		if pos, suspect := suspects[s]; suspect {
			if err := l.locateDamageAt(s, pos); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Log) locateDamageAt(s *segment, pos int64) error {
	var v view
	v.openMaintained(l, s)
	defer v.close()
	e, err := v.floor(func(e indexEntry) bool { return int64(e.pos) <= pos })
	if err != nil {
		return err
	}
	for v.at = v.index.boundary(e); !v.done() && v.at.pos <= pos; {
		h, err := v.next()
		if err == nil {
			v.advance(h)
			continue
		}
		next := v.segment.end
		if isBadBatch(err) {
			if intact, err := v.nextIntact(); err == nil {
				next = intact
			}
		}
		l.mu.Lock()
		l.noteDamage(v.at.offset, next.offset)
		l.mu.Unlock()
		v.at = next
	}
	return nil
}
