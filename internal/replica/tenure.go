package replica

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

// Tenure is one leadership of a partition, for a coordinator on this node that
// is its only writer, or a queue that reads it. Every method fails once that leadership has ended.
type Tenure struct {
	partition *Partition
	epoch     int32
}

// Tenure returns the present leadership of a partition, if it is this node's.
func (m *Manager) Tenure(key metadata.PartitionKey) (Tenure, bool) {
	p := m.Hosted(key)
	if p == nil {
		return Tenure{}, false
	}
	status := p.Status()
	return Tenure{partition: p, epoch: status.LeaderEpoch}, status.Leads
}

// Epoch returns the leader epoch.
func (t Tenure) Epoch() int32 { return t.epoch }

// Leads reports whether the leadership lasts, as far as this node has heard.
func (t Tenure) Leads() bool {
	status := t.partition.Status()
	return status.Leads && status.LeaderEpoch == t.epoch
}

// Check also fails if another broker may have taken over unheard: no controller
// answers, and an in-sync follower has stopped fetching.
func (t Tenure) Check() error {
	p, m := t.partition, t.partition.manager
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(t.epoch); err != nil || !m.cutOff.Load() {
		return err
	}
	if slices.ContainsFunc(p.state.ISR, func(id int32) bool { return id != m.nodeID && m.contacts.isSilent(id, m.Settings().Broker()) }) {
		return kafkaerr.New(kerr.NotLeaderForPartition, "this broker is cut off, and may no longer lead partition %s", p.id)
	}
	return nil
}

// Writable reports whether enough replicas are in sync to commit.
func (t Tenure) Writable() bool {
	p := t.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.checkLeader(t.epoch) == nil && len(p.state.ISR) >= p.minISR
}

// Read appends to dst the whole batches from an offset on, committed or not, and
// returns the offset after them. It appends nothing at the log's end.
func (t Tenure) Read(dst []byte, offset int64, maxBytes int) (_ []byte, next int64, err error) {
	p := t.partition
	log := p.log.Offsets()
	if offset > 0 && offset < log.Start {
		// A reader that skipped what has just been trimmed could keep a key and miss its tombstone.
		return dst, offset, kafkaerr.New(kerr.OffsetOutOfRange, "partition %s was trimmed to %d while it was read at %d", p.id, log.Start, offset)
	}
	batches, err := p.log.Read(storage.ReadRequest{Offset: max(offset, log.Start), Limit: log.End, MaxBytes: maxBytes, AtLeastOne: true})
	if size := batches.Span.Len(); size > 0 {
		defer batches.Span.Close()
		dst = slices.Grow(dst, size)[:len(dst)+size]
		err = batches.Span.Fill(dst[len(dst)-size:])
	}
	if err == nil {
		_, err = p.asLeader(t.epoch)
	}
	return dst, batches.Next, err
}

// Append writes a batch that the node has built itself, whatever segment.bytes is:
// a coordinator cannot do without its upkeep. The Write waits for it to commit.
func (t Tenure) Append(b record.Batch) (Write, error) {
	return t.partition.appendAt(t.epoch, (*storage.Log).AppendAnySize, b, true, time.Now())
}

// Trim moves the log's start up to an offset that has committed.
func (t Tenure) Trim(before int64) error {
	_, err := t.partition.asLeader(t.epoch)
	if err == nil {
		// The records that replace those below must survive any power cut that the new start survives.
		err = t.partition.log.Sync()
	}
	if err == nil {
		_, err = t.partition.DeleteRecords(t.partition.manager.tiering.life, before)
	}
	return err
}

// Guard is the partition's.
func (t Tenure) Guard(producerID int64, epoch int16) (Guard, error) {
	return t.partition.guardAt(t.epoch, producerID, epoch)
}

// CheckTransactional tells whether AppendTransactional would take a producer's batch now.
func (t Tenure) CheckTransactional(producerID int64, epoch int16, g Guard) error {
	p := t.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkLeader(t.epoch); err != nil {
		return err
	}
	return cmp.Or(p.checkGuard(g), p.log.CheckTransactional(producerID, epoch, g.log))
}

// AppendTransactional is Append for a batch of a transaction, which has no sequence.
func (t Tenure) AppendTransactional(b record.Batch, g Guard) (Write, error) {
	return t.partition.appendTransactionalAt(t.epoch, b, g, false, true, time.Now())
}

// CheckMarker tells whether AppendMarker would take a marker now, given enough in-sync replicas.
func (t Tenure) CheckMarker(e Ending) error {
	p := t.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.checkEnding(t.epoch, e), p.log.CheckMarker(e.Marker, e.V2))
}

// AppendMarker is the partition's.
func (t Tenure) AppendMarker(e Ending) (Write, error) {
	return t.partition.appendMarkerAt(t.epoch, e, time.Now())
}

// Barrier returns a Write that waits for the whole log to commit.
func (t Tenure) Barrier() Write {
	return Write{partition: t.partition, goal: goal{leaderEpoch: t.epoch, highWatermark: t.partition.log.Offsets().End}}
}
