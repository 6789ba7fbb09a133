package importer

import (
	"encoding/binary"
	"fmt"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/importer/kafkalog"
	"github.com/klamm-io/klamm/internal/record"
)

// The last type of record that Kafka 4.3 has in each internal topic.
const lastGroupType, lastTransactionType, lastShareType = 23, 0, 1

// stateChecker returns a check for one partition's batches, in order. In an internal topic, it
// fails for a record that the coordinator would pass over, or that would keep it from loading.
func stateChecker(topic string) func(record.Batch) error {
	switch topic {
	case group.Topic:
		shard := group.NewShard()
		return func(b record.Batch) error {
			if err := checkRecords(b, lastGroupType, func(record.Record) error { return nil }); err != nil {
				return err
			}
			return coordinator.Replay(shard, b)
		}
	case txn.Topic:
		return func(b record.Batch) error { return checkRecords(b, lastTransactionType, txn.CheckRecord) }
	case share.Topic:
		return func(b record.Batch) error {
			return checkRecords(b, lastShareType, func(r record.Record) error {
				_, _, err := share.Decode(r)
				return err
			})
		}
	}
	return func(record.Batch) error { return nil }
}

func checkRecords(b record.Batch, lastType uint16, check func(record.Record) error) error {
	if b.Control() {
		return nil
	}
	for r, err := range b.Records(kafkalog.MaxBatchBytes) {
		if err != nil {
			return err
		}
		if len(r.Key) >= 2 && r.Value != nil && binary.BigEndian.Uint16(r.Key) > lastType {
			return fmt.Errorf("record %d has type %d, which is unknown: it may be from a Kafka later than 4.3", r.Offset, binary.BigEndian.Uint16(r.Key))
		}
		if err := check(r); err != nil {
			return fmt.Errorf("record %d: %w", r.Offset, err)
		}
	}
	return nil
}
