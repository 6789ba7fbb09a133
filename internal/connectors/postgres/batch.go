package postgres

import "github.com/klamm-io/klamm/connect"

// batch gathers the records of a poll, and keeps the task's position.
type batch struct {
	partition connect.Fields
	records   []connect.SourceRecord
	// bytes is the size of their rows as the server sent them.
	bytes int
	// at is how far the task has read, and given is the last position that a record had.
	at, given position
	offset    connect.Fields // of given
}

func (b *batch) position() connect.Position {
	if b.at != b.given {
		b.given, b.offset = b.at, b.at.fields()
	}
	return connect.Position{Partition: b.partition, Offset: b.offset}
}

// add appends a record at the current position.
func (b *batch) add(r connect.Record) {
	b.records = append(b.records, connect.SourceRecord{Record: r, Position: b.position()})
}

// advance moves past the records of one change. Only the last has the new position,
// so a task that is restarted between them gives the change again.
func (b *batch) advance(to position, records []connect.Record) {
	for i, r := range records {
		if i == len(records)-1 {
			b.at = to
		}
		b.add(r)
	}
	b.at = to
}

// take ends the poll. A position that has moved is passed on even with no record, or the slot would keep the log for ever.
func (b *batch) take() []connect.SourceRecord {
	if b.at != b.given {
		if len(b.records) == 0 {
			b.add(connect.Record{})
		}
		b.records[len(b.records)-1].Position = b.position()
	}
	records := b.records
	b.records, b.bytes = nil, 0
	return records
}
