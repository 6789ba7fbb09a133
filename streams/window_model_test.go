package streams_test

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/streams"
)

// timedRecord is an input of the models. An empty key and the id 0 are nulls.
type timedRecord struct {
	key    string
	id, ms int64
	// now is the stream time of the record's partition once it has arrived.
	now int64
}

type windowID struct {
	key        string
	start, end int64
}

// windowContent is the ids in a window, sorted, and the time of its row.
type windowContent struct {
	ids []int64
	ms  int64
}

// windowModel computes the windows of one key from all its records at once.
type windowModel struct {
	kind                 string
	size, advance, grace int64
}

func (m windowModel) windows() streams.Windows {
	size := time.Duration(m.size) * time.Millisecond
	return map[string]streams.Windows{
		"tumbling": streams.Tumbling(size),
		"hopping":  streams.Hopping(size, time.Duration(m.advance)*time.Millisecond),
		"sliding":  streams.Sliding(size),
		"session":  streams.Session(size),
	}[m.kind].Grace(time.Duration(m.grace) * time.Millisecond)
}

func (m windowModel) isOpen(end, now int64) bool {
	switch m.kind {
	case "sliding":
		return now <= end+m.grace
	case "session":
		return now <= end+m.size+m.grace
	}
	return now < end+m.grace
}

func (m windowModel) compute(records []timedRecord) map[windowID]windowContent {
	result := map[windowID]windowContent{}
	fill := func(start, end int64, from []timedRecord, holds func(timedRecord) bool) {
		var c windowContent
		for _, r := range from {
			if holds(r) {
				c.ids, c.ms = append(c.ids, r.id), max(c.ms, r.ms)
			}
		}
		if slices.Sort(c.ids); c.ids != nil {
			result[windowID{records[0].key, start, end}] = c
		}
	}
	switch m.kind {
	case "sliding":
		timely := slices.DeleteFunc(slices.Clone(records), func(r timedRecord) bool { return !m.isOpen(r.ms, r.now) })
		for _, edge := range timely {
			for _, start := range []int64{max(0, edge.ms-m.size), edge.ms + 1} {
				fill(start, start+m.size, timely, func(r timedRecord) bool { return start <= r.ms && r.ms <= start+m.size })
			}
		}
	case "session":
		for _, members := range m.sessions(records) {
			fill(members[0].ms, members[len(members)-1].ms, members, func(timedRecord) bool { return true })
		}
	default:
		for start := int64(0); start <= records[len(records)-1].now; start += m.advance {
			end := start + m.size
			fill(start, end, records, func(r timedRecord) bool { return start <= r.ms && r.ms < end && m.isOpen(end, r.now) })
		}
	}
	return result
}

// sessions links each record to the open sessions that have a record within the gap. Each result is sorted by time.
func (m windowModel) sessions(records []timedRecord) (sessions [][]timedRecord) {
	for _, r := range records {
		linked, others := []timedRecord{r}, [][]timedRecord{}
		for _, s := range sessions {
			near := slices.ContainsFunc(s, func(o timedRecord) bool { return max(o.ms-r.ms, r.ms-o.ms) <= m.size })
			if near && m.isOpen(s[len(s)-1].ms, r.now) {
				linked = append(linked, s...)
			} else {
				others = append(others, s)
			}
		}
		slices.SortFunc(linked, func(a, b timedRecord) int { return int(a.ms - b.ms) })
		if m.isOpen(linked[len(linked)-1].ms, r.now) {
			others = append(others, linked)
			sessions = others
		}
	}
	return sessions
}
