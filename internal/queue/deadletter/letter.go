package deadletter

import (
	"slices"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/internal/queue/deadletter/header"
	"github.com/klamm-io/klamm/internal/record"
)

// Cause is why a record became a dead letter.
type Cause int8

// The causes. Unknown is that of a record found Archiving at a load.
const (
	Rejected Cause = iota
	Exhausted
	Unknown
)

// Letter is a record that its group has given up on.
type Letter struct {
	Offset     int64
	Deliveries int16
	Cause      Cause
}

// The values of header.Message are Kafka's, since programs compare them.
const (
	rejectedMessage  = "Offset rejected by client."
	exhaustedMessage = "Offset delivery count exceeded the threshold."
)

// The values of header.Omitted.
const (
	tooLarge = "the record is too large for the dead-letter topic"
	gone     = "the record is no longer in its topic"
)

// origin is what the letters of one Send share.
type origin struct {
	group, topic  string
	partition     int32
	deliveryLimit int
}

// draft is a letter on its way to a batch.
type draft struct {
	Letter
	// copied is empty if the group copies no records, or if omitted says why.
	copied  record.Record
	omitted string
}

// bytes is about what the copy takes in a batch.
func (d *draft) bytes() int {
	size := len(d.copied.Key) + len(d.copied.Value)
	for _, h := range d.copied.Headers {
		size += 2 + len(h.Key) + len(h.Value)
	}
	return size
}

func (o *origin) record(d *draft, now time.Time) record.Record {
	// A record that has been a letter before keeps only its latest story.
	headers := slices.DeleteFunc(slices.Clone(d.copied.Headers), func(h record.Header) bool { return header.Added(h.Key) })
	add := func(name, value string) { headers = append(headers, record.Header{Key: name, Value: []byte(value)}) }
	add(header.Topic, o.topic)
	add(header.Partition, strconv.Itoa(int(o.partition)))
	add(header.Offset, strconv.FormatInt(d.Offset, 10))
	add(header.Group, o.group)
	add(header.Deliveries, strconv.Itoa(int(d.Deliveries)))
	if d.Cause == Exhausted || d.Cause == Unknown && int(d.Deliveries) >= o.deliveryLimit {
		add(header.Message, exhaustedMessage)
	} else {
		add(header.Message, rejectedMessage)
	}
	if d.omitted != "" {
		add(header.Omitted, d.omitted)
	}
	// With the record's own time, retention could take the letter at once.
	return record.Record{Timestamp: now.UnixMilli(), Key: d.copied.Key, Value: d.copied.Value, Headers: headers}
}
