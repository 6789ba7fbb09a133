//go:build integration

package soak

import (
	"fmt"
	"sync"
	"time"
)

// place is a record's position in its topic.
type place struct {
	partition int32
	offset    int64
}

// id names the serial-th record that a producer sent.
type id struct {
	producer string
	serial   int
}

func (i id) String() string { return fmt.Sprintf("%s %d", i.producer, i.serial) }

// entry is a record as it was acknowledged or read.
type entry struct {
	place
	id id
}

func (e entry) String() string { return fmt.Sprintf("%q at %d/%d", e.id, e.partition, e.offset) }

// outcome is what a processor was told of its transaction.
type outcome int

const (
	inDoubt outcome = iota
	committed
	aborted
)

// output is what a transaction writes for one input.
type output struct {
	input       id
	transaction int
}

// transaction is identified by its index in the history.
type transaction struct {
	inputs  []id
	outcome outcome
}

// delivery is a job that a worker got from a fetch which began no sooner than asked, which is zero if unknown.
type delivery struct {
	job   id
	asked time.Time
}

// acceptance is one that a worker sent. Confirmed is zero unless the broker confirmed it.
type acceptance struct {
	job       id
	confirmed time.Time
}

// change is a write to the compacted topic. An empty value is a tombstone.
type change struct{ key, value string }

// history is all that the clients were told, each list in the order of telling.
type history struct {
	events, eventsRead []entry
	eventsByGroup      map[string][]entry

	orders       []entry
	transactions []transaction
	invoicesRead []output

	jobs        []entry
	deliveries  []delivery
	acceptances []acceptance
	deadLetters []id

	changes, changesRead []change

	// progress has the times, since the start, at which each workload got something done.
	progress map[string][]time.Duration
	samples  []sample
}

// journal owns the history while the load runs.
type journal struct {
	began time.Time

	mu      sync.Mutex
	history history
}

func newJournal() *journal {
	return &journal{began: time.Now(), history: history{eventsByGroup: map[string][]entry{}, progress: map[string][]time.Duration{}}}
}

func (j *journal) with(use func(*history)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	use(&j.history)
}

// count notes one step of a workload.
func (j *journal) count(workload string) {
	j.with(func(h *history) { h.progress[workload] = append(h.progress[workload], time.Since(j.began)) })
}
