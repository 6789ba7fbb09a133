package topics

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

const (
	pageRecords = 50
	// maxLanes keeps a cursor within a URL.
	maxLanes = 1000
	// askTimeout is all that a silent broker may cost one step of a page.
	askTimeout = 3 * time.Second
)

// budget bounds one scan. What is left unread stays ahead of the scan's cursor.
type budget struct {
	records int
	bytes   int64
	time    time.Duration
}

var pageBudget = budget{records: 100_000, bytes: 64e6, time: 5 * time.Second}

// reader reads some partitions of a topic, as they were when it was opened.
//
// It fetches by hand. A consumer waits for records that may never come, since it
// cannot tell a gap at the end of a log or a partition without a leader from a slow broker.
type reader struct {
	client *kgo.Client
	// topic has only the partitions that are read, one for each lane.
	topic     kmsg.MetadataResponseTopic
	committed bool
	lanes     []*lane
	// keep, if set, is the most records that the scan can take from one lane.
	keep int
}

func openReader(ctx context.Context, client *kgo.Client, topic kmsg.MetadataResponseTopic, committed bool) *reader {
	rd := &reader{client: client, topic: topic, committed: committed}
	var starts, ends, stable kadm.ListedOffsets
	var asking sync.WaitGroup
	asking.Go(func() { starts = rd.offsets(ctx, admin.StartOffset, false) })
	asking.Go(func() { ends = rd.offsets(ctx, admin.EndOffset, false) })
	if committed {
		asking.Go(func() { stable = rd.offsets(ctx, admin.EndOffset, true) })
	}
	asking.Wait()
	if !committed {
		stable = ends
	}
	name := *topic.Topic
	for _, p := range topic.Partitions {
		start, end, stable := starts[name][p.Partition], ends[name][p.Partition], stable[name][p.Partition]
		l := &lane{partition: p.Partition, leader: p.Leader, err: cmp.Or(start.Err, end.Err, stable.Err), fetchBytes: firstFetchBytes(len(topic.Partitions))}
		if l.err == nil {
			l.start, l.end = start.Offset, max(start.Offset, min(stable.Offset, end.Offset))
			l.held = max(end.Offset-l.end, 0)
		}
		rd.lanes = append(rd.lanes, l)
	}
	return rd
}

func (rd *reader) offsets(ctx context.Context, timestamp int64, committed bool) kadm.ListedOffsets {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return admin.AskLeaders(ctx, rd.client, []kmsg.MetadataResponseTopic{rd.topic}, timestamp, committed)
}

// place returns the cursor that has offset(lane) for each lane that can be read.
func (rd *reader) place(offset func(*lane) int64) cursor {
	c := make(cursor, len(rd.lanes))
	for i, l := range rd.lanes {
		if c[i] = unplaced; l.err == nil {
			c[i] = offset(l)
		}
	}
	return c
}

func (rd *reader) ends() cursor { return rd.place(func(l *lane) int64 { return l.end }) }

// placeAt returns the cursor of an origin. A scan brings it within each partition's bounds.
func (rd *reader) placeAt(ctx context.Context, o admin.Origin) cursor {
	switch o.Kind {
	case admin.FromStart, admin.FromOffset:
		return rd.place(func(*lane) int64 { return o.Value })
	case admin.FromTail:
		return rd.place(func(l *lane) int64 { return max(l.end-o.Value, 0) })
	case admin.FromTime:
	}
	found := rd.offsets(ctx, o.Value, rd.committed)[*rd.topic.Topic]
	return rd.place(func(l *lane) int64 {
		l.err = found[l.partition].Err
		return max(found[l.partition].Offset, unplaced)
	})
}

// scan is the outcome of reading from a cursor.
type scan struct {
	// records are in the order of reading.
	records []*kgo.Record
	// examined counts the records that the filter saw.
	examined int
	// older and newer enclose what was examined.
	older, newer cursor
	// spent is set if the budget ended the scan.
	spent bool
}

// scan merges the lanes by time, keeping each one's order, until it has limit
// records that contain text.
func (rd *reader) scan(ctx context.Context, from cursor, backward bool, text string, limit int, b budget) scan {
	ctx, cancel := context.WithTimeout(ctx, b.time)
	defer cancel()
	for i, l := range rd.lanes {
		l.seek(from.at(i), backward)
	}
	if rd.keep = 0; text == "" {
		rd.keep = limit
	}
	s := scan{older: rd.position()}
	memory, needle := admin.NewAllowance(rd.client, b.bytes), bytes.ToLower([]byte(text))
	for len(s.records) < limit {
		if !s.spent && slices.ContainsFunc(rd.lanes, (*lane).hungry) {
			// Once spent, it goes on with what has been fetched, so that every scan advances.
			if s.spent = memory.Spent() || ctx.Err() != nil; !s.spent {
				rd.fetch(ctx, memory)
				continue
			}
		}
		r := rd.take(backward)
		if r == nil {
			break
		}
		if contains(r, needle) {
			s.records = append(s.records, r)
		}
		if s.examined++; s.examined == b.records {
			s.spent = true
			break
		}
	}
	if s.newer = rd.position(); backward {
		s.older, s.newer = s.newer, s.older
	}
	return s
}

func (rd *reader) position() cursor {
	c := make(cursor, len(rd.lanes))
	for i, l := range rd.lanes {
		c[i] = l.position()
	}
	return c
}

// take removes the newest or the oldest of the lanes' next records. Ties fall so
// that the two directions give the same order.
func (rd *reader) take(newest bool) *kgo.Record {
	var best *lane
	for _, l := range rd.lanes {
		if len(l.ready) > 0 && (best == nil || l.ready[0].Timestamp.Before(best.ready[0].Timestamp) != newest) {
			best = l
		}
	}
	if best == nil {
		return nil
	}
	r := best.ready[0]
	best.ready = best.ready[1:]
	return r
}

// beyond reports whether there are offsets older than one cursor, and newer than another.
func (rd *reader) beyond(older, newer cursor) (hasOlder, hasNewer bool) {
	for i, l := range rd.lanes {
		if l.err == nil {
			hasOlder, hasNewer = hasOlder || older[i] > l.start, hasNewer || newer[i] < l.end
		}
	}
	return hasOlder, hasNewer
}

// contains looks for a needle in lower case, whatever the case of the record.
func contains(r *kgo.Record, needle []byte) bool {
	in := func(b []byte) bool { return bytes.Contains(bytes.ToLower(b), needle) }
	return len(needle) == 0 || in(r.Key) || in(r.Value) ||
		slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return in([]byte(h.Key)) || in(h.Value) })
}
