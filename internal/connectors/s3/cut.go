package s3

import (
	"context"
	"time"
)

// maxCutObjects bounds what a cut takes beyond its records, since each object has a key and perhaps a schema.
const maxCutObjects = 1000

func nextOnSchedule(now time.Time, every time.Duration) time.Time {
	year, month, day := now.Date()
	midnight := time.Date(year, month, day, 0, 0, 0, 0, now.Location())
	next := midnight.Add(now.Sub(midnight).Truncate(every)).Add(every)
	if tomorrow := midnight.AddDate(0, 0, 1); next.After(tomorrow) {
		return tomorrow
	}
	return next
}

// Flush writes the cuts that are due, and then others until the queues fit in memory.
func (s *sink) Flush(ctx context.Context) error {
	for {
		var largest *partition
		var total int64
		for _, p := range s.partitions {
			if err := s.drain(ctx, p); err != nil {
				return err
			}
			if total += p.bytes; largest == nil || p.bytes > largest.bytes {
				largest = p
			}
		}
		if total <= s.bufferBytes {
			return nil
		}
		if err := s.cut(ctx, largest, len(largest.queue)); err != nil {
			return err
		}
	}
}

func (s *sink) drain(ctx context.Context, p *partition) error {
	for {
		if err := p.ledger.settle(ctx); err != nil {
			return err
		}
		if len(p.queue) > 0 && max(p.queue[0].offset, p.explained) < p.ledger.Next {
			s.env.Logger.Info("skipping records that the store already has", "ledger", p.ledger.key, "from", p.queue[0].offset, "before", p.ledger.Next)
			p.explained = p.ledger.Next
		}
		for len(p.queue) > 0 && p.queue[0].offset < p.ledger.Next {
			if err := p.ledger.covers(p.queue[0].offset, p.queue[0].timestamp); err != nil {
				return err
			}
			p.bytes -= p.queue[0].bytes()
			p.queue[0] = entry{}
			p.queue, p.scanned = p.queue[1:], 0
		}
		if len(p.queue) == 0 {
			p.queue = nil
			return nil
		}
		n := s.due(p)
		if n == 0 {
			return nil
		}
		if err := s.cut(ctx, p, n); err != nil {
			return err
		}
	}
}

// due returns how many records at the head of the queue are to be written now.
func (s *sink) due(p *partition) int {
	spans := func(until int64) bool {
		return s.interval > 0 && until-p.queue[0].extracted >= s.interval.Milliseconds()
	}
	for ; p.scanned < len(p.queue); p.scanned++ {
		if int64(p.scanned) == s.flushSize || spans(p.queue[p.scanned].extracted) {
			return p.scanned
		}
	}
	now := s.now()
	if int64(len(p.queue)) == s.flushSize || s.schedule > 0 && !now.Before(p.deadline) || s.layout.extractor == "Wallclock" && spans(now.UnixMilli()) {
		return len(p.queue)
	}
	return 0
}

// cut puts up to n records in a settled ledger, as an object for each directory and schema.
func (s *sink) cut(ctx context.Context, p *partition, n int) error {
	type group struct{ dir, shape string }
	next, places := p.ledger.progress, map[group]int{}
	if next.Next == 0 {
		next.First = p.queue[0].offset
	}
	var rows [][]row
	for _, e := range p.queue[:n] {
		g := group{e.dir, e.shape()}
		if _, found := places[g]; !found {
			if len(rows) == maxCutObjects {
				break
			}
			places[g], rows = len(rows), append(rows, nil)
			next.Pending = append(next.Pending, object{Key: s.layout.key(e.dir, p.id, e.offset) + s.format.extension()})
		}
		rows[places[g]] = append(rows[places[g]], e.row)
		next.Next, next.Newest = e.offset+1, max(next.Newest, e.timestamp)
	}
	for i := range rows {
		body, err := s.format.build(rows[i])
		if err != nil {
			return err
		}
		next.Pending[i].body, next.Pending[i].Size = body, len(body)
	}
	p.explained = next.Next
	return p.ledger.write(ctx, next)
}
