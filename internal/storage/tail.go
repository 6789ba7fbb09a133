package storage

// tail lets a reader that keeps up skip the search for its position. It is the
// ends that the last segment had at the last few reads, one of which that reader asks for next.
type tail struct {
	segment *segment
	cuts    uint64
	// ends has the latest first.
	ends [4]boundary
}

// readTail returns all from the requested offset to the log's end, if that takes no look at the file. It needs l.mu.
func (l *Log) readTail(req ReadRequest) (_ Batches, found bool) {
	if len(l.segments) == 0 || req.Offset < l.active().base {
		return Batches{}, false
	}
	s, t := l.active(), l.tail
	if t == nil || t.segment != s || t.cuts != l.cuts {
		t = &tail{segment: s, cuts: l.cuts, ends: [...]boundary{s.end, s.end, s.end, s.end}}
		l.tail = t
	}
	from := s.end
	for _, end := range t.ends {
		if end.offset == req.Offset {
			from = end
		}
	}
	if t.ends[0] != s.end {
		copy(t.ends[1:], t.ends[:])
		t.ends[0] = s.end
	}
	size := s.end.pos - from.pos
	if size == 0 || size > int64(req.MaxBytes) || s.end.offset > req.Limit || s.currentIntegrity().checkedUntil(from.pos) < s.end.pos {
		return Batches{}, false
	}
	return Batches{Span: s.file.Span(from.pos, size), Next: s.end.offset}, true
}
