// Package source reads a partition's log for the queues on it.
package source

import (
	"errors"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

// Reader opens the logs that this node leads.
type Reader struct{}

// NewReader returns the node's Reader.
func NewReader(*replica.Manager) *Reader { return &Reader{} }

// Open returns the present leadership of a partition.
func (r *Reader) Open(metadata.PartitionKey) (*Log, error) { return nil, errors.ErrUnsupported }

// Log is one leadership of a partition.
type Log struct{}

// Epoch returns the leader epoch.
func (l *Log) Epoch() int32 { return 0 }

// Name names the partition.
func (l *Log) Name() (topic string, partition int32) { return "", 0 }

// Bounds returns the offsets between which the log can be read.
func (l *Log) Bounds() (replica.Bounds, error) { return replica.Bounds{}, errors.ErrUnsupported }

// Watch calls changed, under the partition's lock, when the bounds or the leadership may have changed.
// It must not block, call the Log, or take a lock that is held around a call of the Log.
func (l *Log) Watch(changed func()) (stop func()) { return func() {} }

// Scan asks for batches.
type Scan struct {
	From                 int64
	Committed, Keys      bool
	MaxRecords, MaxBytes int
}

// Batch describes a batch.
type Batch struct {
	First, Last int64
	Bytes       int
	Skip        bool
	Records     []Entry
}

// Entry describes a record.
type Entry struct {
	Offset int64
	Key    uint64
}

// Scan describes the batches from the one that holds From.
func (l *Log) Scan(Scan) ([]Batch, error) { return nil, errors.ErrUnsupported }

// Run is the offsets from First to Last.
type Run struct{ First, Last int64 }

// Payload is record batches for a reply. The zero Payload is empty.
type Payload struct{}

// Len is the number of bytes.
func (p *Payload) Len() int { return 0 }

// Close releases the files.
func (p *Payload) Close() {}

// AppendTo adds Len bytes to a reply, which takes over closing the files, and empties the Payload.
func (p *Payload) AppendTo(*wire.Reply) error { return nil }

// Bytes returns a copy of the batches.
func (p *Payload) Bytes() ([]byte, error) { return nil, nil }

// Payload returns the batches that hold runs, which ascend.
func (l *Log) Payload(runs []Run) (Payload, error) { return Payload{}, errors.ErrUnsupported }

// Records returns copies of a run's records.
func (l *Log) Records(Run) ([]record.Record, error) { return nil, errors.ErrUnsupported }
