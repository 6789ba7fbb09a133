// Package delivery hands out the records of one partition to one share group,
// on the partition's leader. Package window decides; this package reads the
// log, stores the state, keeps the time and wakes those who wait.
//
// An acknowledgement is confirmed only once it is durable. Acquisitions are not
// stored, but no record leaves before the store has answered a call that began
// after the fetch arrived, so a deposed leader never delivers what its
// successor has confirmed. All that is pending goes in one write.
//
// A Partition is safe for concurrent use, and its errors carry the code for
// the client. An idle one has no goroutine and no running timer.
package delivery

import (
	"context"
	"log/slog"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/queue/deadletter"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/queue/window"
)

// Store keeps the durable state. *share.Client is one.
type Store interface {
	Read(ctx context.Context, key share.Key, leaderEpoch int32) (share.State, error)
	Write(ctx context.Context, key share.Key, update share.Update) error
	Confirm(ctx context.Context, key share.Key, stateEpoch, leaderEpoch int32) error
}

// Letters writes dead letters. *deadletter.Writer is one.
type Letters interface {
	Send(ctx context.Context, group string, settings config.ShareGroup, from *source.Log, letters []deadletter.Letter) error
}

// Config is what a Partition is made of.
type Config struct {
	Key     share.Key
	Log     *source.Log
	Store   Store
	Letters Letters
	// Settings is called for every request, under the partition's lock: it must be cheap and must not block.
	Settings func() config.ShareGroup
	Logger   *slog.Logger
}

type (
	// Holder is who holds the lock of a record.
	Holder = window.Holder
	// Ack is a holder's word on a run of offsets.
	Ack = window.Ack
	// Acquired is a run of offsets that a fetch has locked.
	Acquired = window.Acquired
	// Totals counts records by what happened to them.
	Totals = window.Totals
)

// Ticket marks the moment at which a fetch arrived.
type Ticket uint64

// Want is what a fetch asks of one partition.
type Want struct {
	MaxRecords, MaxBytes, BatchSize int
	// Strict forbids passing MaxRecords to finish a batch.
	Strict bool
	// AtLeastOne allows a first batch that is larger than MaxBytes.
	AtLeastOne bool
	// Fresh marks a session's first fetch of the partition.
	Fresh   bool
	Arrived Ticket
}

// Delivery is what a fetch got. If Records is above 0, the caller closes Payload.
type Delivery struct {
	Acquired []Acquired
	Records  int
	Payload  source.Payload
	// Blocked means that there is nothing now, and that only this holder's own acknowledgements could change that.
	Blocked bool
	// Holds means that there is nothing now, and that this holder has records still to acknowledge.
	Holds bool
}

// Stats describes a partition. Its counts are of offsets, so they include any that compaction has emptied.
type Stats struct {
	// Start is the offset below which all is settled, or -1 until the state is loaded.
	Start int64
	// Backlog is what is not settled, up to the end of the readable log.
	Backlog int64
	// InFlight is held by consumers, Delayed waits out a back-off, and Archiving waits for its dead letter.
	InFlight, Delayed, Archiving int64
	// Totals run from Open.
	Totals
}
