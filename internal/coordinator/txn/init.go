package txn

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// errNeedsID asks for the request again, with a spare producer id. Getting one may block, which a shard cannot.
var errNeedsID = errors.New("a new producer id is needed")

// grant is the identity that a client is to go on with, or why it may not.
type grant struct {
	Producer
	err error
}

type grantReply struct{ coordinator.Reply[grant] }

func (r grantReply) allow(s *coordinator.Step, p Producer) { r.Send(s, grant{Producer: p}) }
func (r grantReply) refuse(s *coordinator.Step, err error) { r.Send(s, grant{Nobody, err}) }

// Init asks for the identity of a transactional id's one producer.
type Init struct {
	ID string
	// Producer is Nobody from a new instance, which takes over from any other.
	Producer  Producer
	TimeoutMs int32
}

func (sh *Shard) init(s *coordinator.Step, req Init, spareID int64, reply grantReply) {
	t := sh.ids[req.ID]
	again := func(s *coordinator.Step) { sh.init(s, req, spareID, reply) }
	switch limit := s.Settings.Broker().Transactions.MaxTimeout; {
	case req.TimeoutMs <= 0 || time.Duration(req.TimeoutMs)*time.Millisecond > limit:
		reply.refuse(s, kafkaerr.New(kerr.InvalidTransactionTimeout, "the time-out must be from 1 to transaction.max.timeout.ms, %d", limit.Milliseconds()))
	case t == nil && sh.bytes >= maxShardBytes:
		reply.refuse(s, kafkaerr.New(kerr.PolicyViolation, "the coordinator has no room for more transactional ids until some expire"))
		s.Logger.Warn("a coordinator is full, and refuses a new transactional id; lower transactional.id.expiration.ms", "ids", len(sh.ids))
	case t == nil:
		sh.renew(s, req, Producer{ID: noID, Epoch: lastEpoch + 1}, spareID, reply)
	case req.Producer != Nobody && req.Producer != t.successor() && req.Producer != t.previous:
		reply.refuse(s, t.fenced(req.Producer))
	case t.isOngoing():
		sh.fence(s, t, req.Producer, takenOver)
		sh.hold(s, t, again, reply.refuse)
	case t.isEnding():
		sh.hold(s, t, again, reply.refuse)
	case req.Producer != Nobody && req.Producer == t.previous:
		sh.renew(s, req, t.Producer, spareID, reply)
	default:
		sh.renew(s, req, Producer{ID: t.ID, Epoch: min(t.Epoch, lastEpoch) + 1}, spareID, reply)
	}
}

// renew gives the caller an identity that has no transaction: next, or a new id if next's epoch is not for clients.
func (sh *Shard) renew(s *coordinator.Step, req Init, next Producer, spareID int64, reply grantReply) {
	if next.Epoch > lastEpoch {
		if next = (Producer{ID: spareID}); spareID == noID {
			reply.refuse(s, errNeedsID)
			return
		}
	}
	sh.save(s, req.ID, state{Producer: next, phase: kmsg.TransactionStateEmpty, previous: req.Producer, nextID: noID, timeoutMs: req.TimeoutMs, startedMs: -1})
	reply.allow(s, next)
}

func (t *transaction) fenced(p Producer) error {
	return kafkaerr.New(kerr.ProducerFenced, "producer %d at epoch %d has been replaced by producer %d at epoch %d", p.ID, p.Epoch, t.ID, t.Epoch)
}

// admit refuses all but the holder of the identity for the present or the next transaction. t may be nil.
func (t *transaction) admit(p Producer) error {
	switch {
	case t == nil:
		return kafkaerr.New(kerr.InvalidProducerIDMapping, "the transactional id is unknown, or has expired")
	case p == t.successor() && p.Epoch <= lastEpoch:
		return nil
	case p.ID == t.ID:
		return t.fenced(p)
	}
	return kafkaerr.New(kerr.InvalidProducerIDMapping, "the transactional id belongs to producer %d, not %d", t.ID, p.ID)
}
