package storage

import (
	"errors"
	"slices"
)

// before returns the state as of an offset, as far as it is remembered, and reports whether that is all of it.
func (t *transactions) before(end int64) (past *transactions, exact bool) {
	n := t.endedBelow(end)
	past = &transactions{ended: slices.Clone(t.ended[:n]), committed: min(t.committed, end), afterDamage: min(t.afterDamage, end)}
	for _, txn := range t.open[:t.position(end)] {
		past.begin(txn)
	}
	for _, e := range t.ended[n:] {
		if e.first < end {
			past.begin(e.transaction)
		}
	}
	return past, end >= max(t.committed, t.afterDamage)
}

// before returns a copy of the index without the markers from an offset on.
func (x *aborts) before(end int64) (*aborts, error) {
	number, entries, at, err := x.find(end)
	if err != nil {
		return nil, err
	}
	short := *x
	short.pages, short.syncedPages, short.tail = number, min(x.syncedPages, number), slices.Clone(entries[:at])
	return &short, nil
}

// planTransactions reopens the transactions whose markers a cut takes, and forgets
// those whose first batch it takes. A follower's usual cut is above its high
// watermark, where all that is in memory. A deeper one replays the log. It runs
// inside l.maintaining.
func (l *Log) planTransactions(c *cut, kept []*segment) error {
	l.mu.Lock()
	if l.txns == nil || len(kept) == 0 {
		l.mu.Unlock()
		return nil
	}
	past, exact := l.txns.before(c.end)
	l.mu.Unlock()
	c.txns = past
	if x := c.last.aborts; exact && x != nil {
		short, err := x.before(c.end)
		if err != nil && !errors.Is(err, errBadIndex) {
			return err
		}
		c.last.aborts, exact = short, err == nil && !x.hasDoubt()
	}
	if !exact {
		r, err := l.replayTransactions(kept, c.end)
		if err != nil {
			return err
		}
		// What is remembered goes first, since it knows first offsets that are no longer in the log.
		for _, txn := range r.txns.open {
			past.begin(txn)
		}
		c.last.aborts = r.index
	}
	l.noteOldestOpen(&c.last, past.oldest())
	return nil
}
