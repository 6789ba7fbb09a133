package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// Partition names a partition of one incarnation of a topic.
type Partition struct {
	// Topic differs between topics that had the same name.
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

// Value identifies a record: the Serial-th that a producer sent.
type Value struct {
	Producer string
	Serial   int
}

// Placed is a record at an offset.
type Placed struct {
	Offset int64
	Value  Value
	// LeaderEpoch is not known to a producer.
	LeaderEpoch int32
}

// Event is something that a client did or was told, or that a node showed.
type Event interface{ event() }

type (
	// Sent is a record handed to an idempotent producer.
	Sent struct {
		Partition Partition
		Value     Value
	}
	// Acked is a record acknowledged under acks=all.
	Acked struct {
		Partition Partition
		Offset    int64
		Value     Value
	}
	// Read is a record that reached the partition's one tailing consumer.
	Read struct {
		Partition Partition
		Record    Placed
	}
	// Audited is all that a partition served once nobody was writing to it.
	Audited struct {
		Partition  Partition
		Start, End int64
		Records    []Placed
	}
	// Trimmed is an acknowledged DeleteRecords.
	Trimmed struct {
		Partition Partition
		Before    int64
	}
	// Released is a DeleteRecords that was sent. It excuses a loss and promises none.
	Released struct {
		Partition Partition
		Before    int64
	}
	// Held is consecutive records that a replica had below its own high watermark.
	Held struct {
		Node      int32
		Partition Partition
		Records   []Placed
	}
	// Garbled is bytes below a replica's high watermark that it served and that do not parse.
	Garbled struct {
		Node      int32
		Partition Partition
		Offset    int64
		Why       string
	}
	// Assigned is the leader in a serving node's metadata, or -1 for none.
	Assigned struct {
		Node          int32
		Partition     Partition
		Epoch, Leader int32
	}
	// Claimed is a replica that acted as its partition's leader.
	Claimed struct {
		Node      int32
		Partition Partition
		Epoch     int32
	}
	// Presided is a node that acted as the quorum's leader.
	Presided struct {
		Node int32
		Term uint64
	}
	// Changed is an acknowledged change to a fact, such as a setting or a topic's
	// id. Every fact starts empty, and one client at a time changes and observes it.
	Changed struct{ Fact, Value string }
	// Observed is the value that the cluster gave for a fact.
	Observed struct{ Fact, Value string }
	// Led is a leader epoch from a Metadata reply, asked for after the last one came.
	Led struct {
		Partition Partition
		Epoch     int32
	}
	// Issued is a producer id given to a new producer.
	Issued struct{ ProducerID int64 }
	// Stuck is a node or a client that could not go on, and no fault excuses it.
	Stuck struct{ Why string }
	// Note is for the reader of a failed history, such as a fault or a node's warning.
	Note struct{ Text string }
)

func (Sent) event()     {}
func (Acked) event()    {}
func (Read) event()     {}
func (Audited) event()  {}
func (Trimmed) event()  {}
func (Released) event() {}
func (Held) event()     {}
func (Garbled) event()  {}
func (Assigned) event() {}
func (Claimed) event()  {}
func (Presided) event() {}
func (Changed) event()  {}
func (Observed) event() {}
func (Led) event()      {}
func (Issued) event()   {}
func (Stuck) event()    {}
func (Note) event()     {}

// History is the events of one run. It is safe for concurrent use.
type History struct {
	mu     sync.Mutex
	events []Event
	times  []time.Time
}

// Add appends an event.
func (h *History) Add(e Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events, h.times = append(h.events, e), append(h.times, time.Now())
}

// Events returns the events so far, in order.
func (h *History) Events() []Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.events)
}

// String returns one line an event.
func (h *History) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var text strings.Builder
	for i, e := range h.events {
		kind := strings.TrimPrefix(fmt.Sprintf("%T", e), "sim.")
		fmt.Fprintf(&text, "%9.4fs %-8s %v\n", h.times[i].Sub(h.times[0]).Seconds(), kind, e)
	}
	return text.String()
}
