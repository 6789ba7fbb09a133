package coordinator

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
)

// Participant is a machine whose records may belong to producers' transactions.
type Participant interface {
	Machine
	// ApplyPending is Apply for a record that counts only if its producer's next marker commits it.
	ApplyPending(producerID int64, r Record) error
	// ApplyMarker ends a producer's transaction, of which it may have seen nothing.
	ApplyMarker(producerID int64, commit bool)
}

// AsProducer returns the machine as the records of a producer's transaction find it.
func AsProducer(machine Participant, producerID int64) Applier {
	return asProducer{machine, producerID}
}

type asProducer struct {
	machine Participant
	id      int64
}

func (p asProducer) Apply(r Record) error { return p.machine.ApplyPending(p.id, r) }

// solo is the part of a call that needs a batch to itself, which the partition may refuse.
type solo interface {
	// check comes before the machine is changed, so that a refusal costs no load.
	check(replica.Tenure) error
	applier(Machine) Applier
	write(replica.Tenure, []Record, record.Codec) (replica.Write, error)
}

// Transaction is a producer's, at one epoch.
type Transaction struct {
	ProducerID int64
	Epoch      int16
	// Enlist has the transaction's coordinator confirm that a shard's partition is part of it.
	Enlist func(ctx context.Context, partition int32) error
}

// Transact is Ask for a step whose records all belong to a transaction. Besides a call's
// errors and Enlist's, it fails with INVALID_PRODUCER_EPOCH or INVALID_TXN_STATE.
func Transact[M Participant, T any](ctx context.Context, r *Runtime[M], key string, txn Transaction, decide func(M, *Step) T) (answer T, err error) {
	s := r.shardOf(key)
	switch {
	case s == nil:
		return answer, errNotCoordinator
	case txn.ProducerID < 0:
		return answer, kafkaerr.New(kerr.InvalidProducerIDMapping, "no producer has the id %d", txn.ProducerID)
	case txn.Epoch < 0:
		return answer, kafkaerr.New(kerr.InvalidProducerEpoch, "no producer has the epoch %d", txn.Epoch)
	}
	// The guard comes first, to catch a marker that overtakes the coordinator's answer.
	batch := &producerBatch{id: txn.ProducerID, epoch: txn.Epoch}
	if batch.guard, err = s.tenure.Guard(batch.id, batch.epoch); err != nil {
		return answer, forProducer(err)
	}
	if !batch.guard.Open {
		if err := txn.Enlist(ctx, s.index); err != nil {
			return answer, err
		}
	}
	return startOn(ctx, s, Writes, batch, func(m M, s *Step, reply Reply[T]) { reply.Send(s, decide(m, s)) }).Wait(ctx)
}

// forProducer keeps the refusals that are about the producer.
func forProducer(err error) error {
	if errors.Is(err, kerr.InvalidProducerEpoch) || errors.Is(err, kerr.InvalidTxnState) {
		return err
	}
	return forClient(err)
}

type producerBatch struct {
	id    int64
	epoch int16
	guard replica.Guard
}

func (b *producerBatch) check(t replica.Tenure) error {
	return forProducer(t.CheckTransactional(b.id, b.epoch, b.guard))
}

func (b *producerBatch) applier(m Machine) Applier { return AsProducer(m.(Participant), b.id) }

func (b *producerBatch) write(t replica.Tenure, records []Record, codec record.Codec) (replica.Write, error) {
	if len(records) == 0 {
		return t.Barrier(), nil
	}
	producer := record.Producer{ID: b.id, Epoch: b.epoch, BaseSequence: -1, Transactional: true}
	built, err := record.Build(records, record.BuildOptions{Codec: codec, Producer: &producer})
	if err != nil {
		return replica.Write{}, err
	}
	return t.AppendTransactional(built, b.guard)
}

// StartMarker returns once a marker has its place among a shard's writes. wait answers once
// it has committed, and may be called once or never. Its errors are those of a partition.
func StartMarker[M Participant](ctx context.Context, r *Runtime[M], partition int32, e replica.Ending) (wait func() error) {
	s := (*r.shards.Load())[partition]
	if s == nil {
		return func() error { return forSender(errNotCoordinator) }
	}
	pending := startOn(ctx, s, Writes, markerBatch(e), func(m M, s *Step, reply Reply[struct{}]) {
		m.ApplyMarker(e.ProducerID, e.Commit)
		reply.Send(s, struct{}{})
	})
	return func() error {
		_, err := pending.Wait(ctx)
		return forSender(err)
	}
}

// forSender gives a call's failure a code on which a marker is sent again.
func forSender(err error) error {
	switch {
	case errors.Is(err, errReadOnly):
		return kafkaerr.New(kerr.NotEnoughReplicas, "%v", err.Error())
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return kafkaerr.New(kerr.RequestTimedOut, "%v", err.Error())
	case errors.Is(err, kerr.NotCoordinator), errors.Is(err, kerr.CoordinatorLoadInProgress):
		return kafkaerr.New(kerr.NotLeaderForPartition, "%v", err.Error())
	}
	return err
}

type markerBatch replica.Ending

func (b markerBatch) check(t replica.Tenure) error { return t.CheckMarker(replica.Ending(b)) }

func (b markerBatch) applier(m Machine) Applier { return m }

func (b markerBatch) write(t replica.Tenure, _ []Record, _ record.Codec) (replica.Write, error) {
	return t.AppendMarker(replica.Ending(b))
}
