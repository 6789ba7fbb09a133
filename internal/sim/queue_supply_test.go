package sim_test

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

const transactionalID = "supplier"

// supplier writes jobs, and does not mind which of them arrive: the checks go by the log.
type supplier struct {
	*caller
	keys, serial int
}

func (q *queue) newSupplier(name string) *supplier {
	return &supplier{caller: q.newCaller(name, q.rng), keys: q.keys}
}

// jobs returns a request for one batch, and the number of its records. Keys go out of use, so that a slow one does not pile up.
func (s *supplier) jobs(to sim.Partition, from *record.Producer) (*kmsg.ProduceRequest, int32) {
	records := make([]record.Record, 1+s.rng.IntN(6))
	for i := range records {
		s.serial++
		records[i] = record.Record{Timestamp: time.Now().UnixMilli(), Value: fmt.Append(nil, s.name, s.serial)}
		if !s.oneIn(6) {
			records[i].Key = fmt.Append(nil, "k", s.serial/10+s.rng.IntN(s.keys))
		}
	}
	request := testnode.At(12, testnode.Produce(to.Topic, to.Index, -1, testnode.Build(record.BuildOptions{Producer: from}, records...)))
	request.TimeoutMillis = int32(callLimit.Milliseconds() * 2 / 3)
	return request, int32(len(records))
}

func (s *supplier) rest() bool { return s.clients.pause(s.upTo(50 * time.Millisecond)) }

func (s *supplier) writePlain() {
	defer s.hangUp()
	for s.rest() {
		to := pick(s.rng, jobPartitions...)
		request, _ := s.jobs(to, nil)
		if _, err := s.call(to, request); err == nil {
			s.acknowledged(to)
		}
	}
}

// writeTransactions takes a new epoch after any error and at the end, which aborts what is open.
func (s *supplier) writeTransactions() {
	defer s.hangUp()
	for {
		self := identity{id: transactionalID, producerID: -1, epoch: -1, v2: true}
		reply, err := s.insist(repairLimit, txnShard(self.id), self.initRequest(3*time.Second))
		if err != nil {
			s.clients.stuck("starting %s: %v", self.id, err)
			return
		}
		if isClosed(s.clients.winding) {
			return
		}
		given := reply.(*kmsg.InitProducerIDResponse)
		self.producerID, self.epoch = given.ProducerID, given.ProducerEpoch
		for err == nil && s.rest() {
			err = s.transact(&self)
		}
	}
}

func (s *supplier) transact(self *identity) error {
	sequences := map[sim.Partition]int32{}
	for range 1 + s.rng.IntN(2) {
		to := pick(s.rng, jobPartitions...)
		request, count := s.jobs(to, &record.Producer{ID: self.producerID, Epoch: self.epoch, BaseSequence: sequences[to], Transactional: true})
		request.TransactionID = &self.id
		if _, err := s.insist(time.Second, to, request); err != nil {
			return err
		}
		sequences[to] += count
		s.rest()
	}
	reply, err := s.insist(time.Second, txnShard(self.id), self.endRequest(!s.oneIn(3)))
	if err == nil {
		next := reply.(*kmsg.EndTxnResponse)
		self.producerID, self.epoch = next.ProducerID, next.ProducerEpoch
	}
	return err
}
