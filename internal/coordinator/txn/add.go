package txn

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Enlistment adds partitions to a transaction, or asks whether they are in it.
type Enlistment struct {
	ID         string
	ProducerID int64
	Epoch      int16
	VerifyOnly bool
	Partitions []Partition
}

var errNotAdded = kafkaerr.New(kerr.TransactionAbortable, "the partition has not been added to the transaction")

// failAll gives each partition the same error.
func (e *Enlistment) failAll(err error) []error {
	return slices.Repeat([]error{err}, len(e.Partitions))
}

// add answers with an error or nil for each partition.
func (sh *Shard) add(s *coordinator.Step, e Enlistment, reply coordinator.Reply[[]error]) {
	t, errs := sh.ids[e.ID], e.failAll(nil)
	refuse := func(s *coordinator.Step, err error) { reply.Send(s, e.failAll(err)) }
	isUnknown := func(p Partition) bool { return s.Image.Topic(p.Topic).Partition(p.Index) == nil }
	switch err := t.admit(Producer{ID: e.ProducerID, Epoch: e.Epoch}); {
	case !e.VerifyOnly && slices.ContainsFunc(e.Partitions, isUnknown):
		for i, p := range e.Partitions {
			if errs[i] = kerr.OperationNotAttempted; isUnknown(p) {
				errs[i] = kerr.UnknownTopicOrPartition
			}
		}
	case err != nil:
		errs = e.failAll(err)
	case t.isEnding() && e.VerifyOnly:
		// The next transaction has no partitions yet, so the write is late. If it were held, that one could take it in.
		errs = e.failAll(errEnding)
	case t.isEnding():
		sh.hold(s, t, func(s *coordinator.Step) { sh.add(s, e, reply) }, refuse)
		return
	case e.VerifyOnly:
		for i, p := range e.Partitions {
			if !t.has(p) {
				errs[i] = errNotAdded
			}
		}
	case !t.isOngoing() || slices.ContainsFunc(e.Partitions, func(p Partition) bool { return !t.has(p) }):
		next := t.state
		if !t.isOngoing() {
			next.phase, next.startedMs, next.previous = kmsg.TransactionStateOngoing, s.Now.UnixMilli(), Nobody
		}
		next.partitions = sorted(slices.Concat(t.partitions, e.Partitions))
		sh.save(s, t.id, next)
	}
	reply.Send(s, errs)
}
