package sim

import "time"

// Job names a record in one share group's view of a partition.
type Job struct {
	Group     string
	Partition Partition
	Offset    int64
}

// Span is when a request was sent and when its sender stopped waiting, from the start of the run.
type Span struct{ Asked, Answered time.Duration }

// Handed is a record that a fetch acquired, for the Deliveries-th time.
type Handed struct {
	Offset     int64
	Deliveries int
	Value      string
}

// Logged is a record in a queue's partition. An empty Key is a null one.
type Logged struct {
	Offset     int64
	Key, Value string
	Aborted    bool
}

// Verdict is the type of an acknowledgement, as on the wire.
type Verdict int8

// The verdicts on a record.
const (
	Accept Verdict = iota + 1
	Release
	Reject
	Renew
)

// Outcome is what the sender of an acknowledgement was told.
type Outcome string

// The outcomes of an acknowledgement.
const (
	Confirmed Outcome = "confirmed"
	Refused   Outcome = "refused"
	InDoubt   Outcome = "in doubt"
)

// NoEpoch is for a request whose partition may have changed leader while it was served.
const NoEpoch = -1

type (
	// Ruled is a share group's settings, which do not change.
	Ruled struct {
		Group                                  string
		Limit                                  int
		Lock, Backoff, MaxBackoff              time.Duration
		OrderByKey, ReadCommitted, DeadLetters bool
		// Prefetched says that the group's consumers do not know when a fetch began, nor
		// what it acquired. Their Span starts at 0, and no acknowledgement is confirmed.
		Prefetched bool
	}
	// Taken is the records that a fetch acquired. A consumer is one share session.
	Taken struct {
		Group, Consumer string
		Partition       Partition
		Span
		Epoch   int32
		Records []Handed
	}
	// Missed is a fetch without a reply, which may have acquired anything, then or later.
	Missed struct {
		Group     string
		Partition Partition
		Span
	}
	// Judged is an acknowledgement of records, each as its consumer was last handed it.
	Judged struct {
		Group, Consumer string
		Partition       Partition
		Span
		Epoch    int32
		Verdicts map[int64]Verdict
		Outcome  Outcome
	}
	// Parted is the earliest that a consumer's session can have ended, unless its leader's epoch did.
	Parted struct {
		Consumer string
		At       time.Duration
	}
	// Filled is a queue's whole partition, once nobody was writing to it.
	Filled struct {
		Partition Partition
		End       int64
		Records   []Logged
	}
	// Drained is a share group's start offset, once its consumers had had time to finish.
	Drained struct {
		Group     string
		Partition Partition
		Start     int64
	}
	// Lettered is a dead letter that was in its topic at the end.
	Lettered struct {
		Job
		Value string
	}
)

func (Ruled) event()    {}
func (Taken) event()    {}
func (Missed) event()   {}
func (Judged) event()   {}
func (Parted) event()   {}
func (Filled) event()   {}
func (Drained) event()  {}
func (Lettered) event() {}
