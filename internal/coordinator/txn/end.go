package txn

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
)

// End commits or aborts a transaction.
type End struct {
	ID       string
	Producer Producer
	Commit   bool
	// V2 raises the epoch, and so lets a repeat be told from the next transaction's end.
	V2 bool
}

// outcome is why a transaction has ended, as its metric's label.
type outcome string

const (
	committed outcome = "committed"
	aborted   outcome = "aborted"
	timedOut  outcome = "timed_out"
	takenOver outcome = "fenced"
)

// decision is the markers that a transaction needs.
type decision struct {
	record.Marker
	id         string
	v2         bool
	partitions []Partition
	// inherited is set if an earlier machine may have sent some of them.
	inherited bool
}

func (t *transaction) decision(s *coordinator.Step, inherited bool) decision {
	return decision{
		Marker: record.Marker{ProducerID: t.ID, Epoch: t.Epoch, Commit: t.commits(), CoordinatorEpoch: s.Epoch},
		id:     t.id, v2: t.v2, partitions: t.partitions, inherited: inherited,
	}
}

func (sh *Shard) end(s *coordinator.Step, req End, spareID int64, reply grantReply) {
	t := sh.ids[req.ID]
	// A version 1 end changes no epoch, so its repeat looks like the first.
	repeat := t != nil && t.phase != kmsg.TransactionStateEmpty && !t.isOngoing() &&
		(req.V2 && req.Producer == t.previous && req.Producer != Nobody || !req.V2 && t.admit(req.Producer) == nil)
	switch err := t.admit(req.Producer); {
	case err != nil && !repeat:
		reply.refuse(s, err)
	case repeat && req.Commit != t.commits(), !repeat && !t.isOngoing() && (req.Commit || !req.V2):
		reply.refuse(s, kafkaerr.New(kerr.InvalidTxnState, "no transaction is under way; the state is %s", t.phase))
	case t.isEnding() && repeat && t.successor().Epoch <= lastEpoch:
		// It is not decided again: by then a request ahead of it may have begun the next transaction, which it would end.
		next := t.successor()
		sh.hold(s, t, func(s *coordinator.Step) { reply.allow(s, next) }, reply.refuse)
	case t.isEnding():
		sh.hold(s, t, func(s *coordinator.Step) { sh.end(s, req, spareID, reply) }, reply.refuse)
	case repeat && t.Epoch <= lastEpoch:
		reply.allow(s, t.Producer)
	case req.V2 && t.Epoch >= lastEpoch && spareID == noID:
		reply.refuse(s, errNeedsID)
	case repeat:
		// A time-out has used the last epoch up.
		next := t.state
		next.Producer = Producer{ID: spareID}
		sh.save(s, t.id, next)
		reply.allow(s, t.Producer)
	default:
		sh.endAsAsked(s, t, req, spareID)
		reply.allow(s, t.successor())
	}
}

func (sh *Shard) endAsAsked(s *coordinator.Step, t *transaction, req End, spareID int64) {
	next, why := t.state, aborted
	if next.phase, next.v2 = kmsg.TransactionStatePrepareAbort, req.V2; req.Commit {
		next.phase, why = kmsg.TransactionStatePrepareCommit, committed
	}
	if !t.isOngoing() {
		next.startedMs = s.Now.UnixMilli()
	}
	if req.V2 {
		if next.previous, next.Epoch = t.Producer, t.Epoch+1; next.Epoch > lastEpoch {
			next.nextID = spareID
		}
	}
	sh.decide(s, t, next, why)
}

// fence aborts a transaction at a raised epoch, which only heir may learn.
func (sh *Shard) fence(s *coordinator.Step, t *transaction, heir Producer, why outcome) {
	next := t.state
	next.phase, next.v2, next.previous, next.Epoch = kmsg.TransactionStatePrepareAbort, true, heir, min(t.Epoch, lastEpoch)+1
	sh.decide(s, t, next, why)
}

func (sh *Shard) decide(s *coordinator.Step, t *transaction, next state, why outcome) {
	sh.finisher.count(why)
	sh.save(s, t.id, next)
	sh.finisher.finish(sh, s, t.decision(s, false))
}

// complete follows the last marker of a decision.
func (sh *Shard) complete(s *coordinator.Step, id string) {
	t := sh.ids[id]
	next := t.state
	next.Producer, next.nextID, next.partitions, next.phase = t.successor(), noID, nil, kmsg.TransactionStateCompleteAbort
	if t.commits() {
		next.phase = kmsg.TransactionStateCompleteCommit
	}
	sh.save(s, id, next)
	sh.release(s, t)
}
