package sim_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/sim"
)

// readRecords returns a replica's committed records from one offset to at least another, and how far it got.
func (m *member) readRecords(r *replica.Partition, index int32, from, to int64) (records []*kgo.Record, end int64, err error) {
	for from < to {
		batches, err := r.ReadCommitted(from, 1<<20)
		if err != nil {
			return records, from, err
		}
		fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from},
			&kmsg.FetchResponseTopicPartition{RecordBatches: batches}, m.cluster.decompressor, nil)
		records = append(records, fetched.Records...)
		if fetched.Err != nil {
			m.cluster.history.Add(sim.Garbled{Node: m.id, Partition: m.cluster.watched[index], Offset: next, Why: fetched.Err.Error()})
			return records, next, fetched.Err
		}
		if next == from {
			return records, from, fmt.Errorf("nothing at offset %d", from)
		}
		from = next
	}
	return records, from, nil
}

// heldFrom returns the first offset that a replica serves from its own disk. Below a tiered
// partition's start, a deposed leader may still have records that were never committed.
func heldFrom(status replica.Status) int64 { return max(status.Start, status.LocalStart) }

// readReplica writes down what readRecords gives of steadyTopic.
func (m *member) readReplica(r *replica.Partition, index int32, from, to int64) (int64, error) {
	records, end, err := m.readRecords(r, index, from, to)
	held := sim.Held{Node: m.id, Partition: m.cluster.watched[index]}
	for _, record := range records {
		held.Records = append(held.Records, decode(record))
	}
	if len(held.Records) > 0 {
		m.cluster.history.Add(held)
	}
	return end, err
}

// readCompacted reads a whole replica. A reader that takes longer than delete.retention.ms may miss a tombstone.
func (m *member) readCompacted(r *replica.Partition, index int32) ([]*kgo.Record, int64, error) {
	began, status := time.Now(), r.Status()
	records, end, err := m.readRecords(r, index, heldFrom(status), status.HighWatermark)
	if err == nil && time.Since(began) > 0 {
		err = errors.New("the read took time")
	}
	return records, end, err
}

// readWhole reads all that a replica has committed, which finds any damage, and writes down what the checks need.
func (m *member) readWhole(r *replica.Partition, index int32) error {
	if status := r.Status(); m.cluster.watched[index].Topic == steadyTopic {
		_, err := m.readReplica(r, index, heldFrom(status), status.HighWatermark)
		return err
	}
	records, end, err := m.readCompacted(r, index)
	if err == nil && m.cluster.watched[index].Topic == tableTopic {
		scan := sim.Scanned{Node: m.id, Partition: m.cluster.watched[index], End: end, Final: m.cluster.written}
		for _, record := range records {
			scan.Records = append(scan.Records, decodeEntry(record))
		}
		m.cluster.history.Add(scan)
	}
	return err
}
