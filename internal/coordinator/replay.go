package coordinator

import (
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/internal/record"
)

// Replay folds whole batches of a shard's log into a machine that has not been loaded yet.
func Replay(machine Machine, batches []byte) error {
	for len(batches) > 0 {
		header, err := record.ParseHeader(batches)
		if err != nil {
			return err
		}
		if header.Size() > len(batches) {
			return errors.New("the log holds part of a batch")
		}
		batch := record.Batch(batches[:header.Size()])
		// The log vouches for bytes only until they rot, and this state is built to last.
		if err := batch.Verify(); err != nil {
			return err
		}
		if err := replayBatch(machine, batch); err != nil {
			return fmt.Errorf("the batch at offset %d: %w", batch.BaseOffset(), err)
		}
		batches = batches[len(batch):]
	}
	return nil
}

func replayBatch(machine Machine, batch record.Batch) error {
	var applier Applier = machine
	switch participant, takesPart := machine.(Participant); {
	case batch.Control():
		// Compaction empties a marker once none of its records counts, so any that were read before then are dropped.
		if marker, whole := batch.Marker(); takesPart && (whole || batch.Transactional() && batch.Count() == 0) {
			participant.ApplyMarker(batch.ProducerID(), marker.Commit)
		}
		return nil
	case batch.Count() == 0:
		return nil
	case batch.Transactional() && !takesPart:
		return errors.New("it belongs to a transaction, in which this coordinator takes no part")
	case batch.Transactional():
		applier = AsProducer(participant, batch.ProducerID())
	}
	for r, err := range batch.Records(maxBatchBytes) {
		if err == nil {
			err = applier.Apply(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
