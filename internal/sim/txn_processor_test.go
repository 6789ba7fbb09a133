package sim_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
)

// processor is one instance of a station's read-process-write loop, in raw requests.
// It lasts until its first doubt, and a successor then sorts things out.
type processor struct {
	*caller
	identity
	station  *station
	instance int
	timeout  time.Duration
	// patience is how long it repeats a request.
	patience  time.Duration
	sequences map[sim.Partition]int32
	position  int64
	// spent says that under version 1, a request of this epoch may yet land in the epoch's next transaction.
	spent bool
	// fenced is set once it knows of its successor, and carries on regardless.
	fenced bool
	// stalled is set while its transaction has outlasted the time-out.
	stalled bool
}

// runProcessors runs one instance after another until the input is processed, and leaves a transaction open.
func (s *station) runProcessors(rng *rand.Rand) {
	last := identity{id: s.id, producerID: -1, epoch: -1}
	for instance := 1; s.clients.ctx.Err() == nil; instance++ {
		p := &processor{
			caller: s.newCaller(fmt.Sprint(s.id, "#", instance), rng), identity: last, station: s, instance: instance,
			timeout: pick(rng, time.Second, 2*time.Second, 3*time.Second), patience: pick(rng, 0, 3*time.Second, 10*time.Second, 10*time.Second),
			sequences: map[sim.Partition]int32{},
		}
		// A new process knows no epoch. One that recovers from an error asks for the next.
		if p.v2 = pick(rng, s.v2...); p.v2 != last.v2 || p.oneIn(2) {
			p.producerID, p.epoch = -1, -1
		}
		err := p.run()
		s.note("%s ends: %v", p.name, err)
		if errors.Is(err, errPaused) {
			last.producerID, last.epoch = -1, -1
			continue
		}
		if p.hangUp(); err == nil {
			return
		}
		if last = p.identity; isFencing(err) {
			last.producerID, last.epoch = -1, -1
		}
		time.Sleep(p.upTo(callBackoff))
	}
	s.clients.stuck("the processors of %s did not finish", s.input)
}

func isFencing(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch)
}

var errSpent = errors.New("its epoch is not safe for another transaction")

func (p *processor) run() error {
	reply, err := p.insist(repairLimit, p.station.shard, p.initRequest(p.timeout))
	if err != nil {
		return err
	}
	given := reply.(*kmsg.InitProducerIDResponse)
	p.producerID, p.epoch = given.ProducerID, given.ProducerEpoch
	p.history.Add(sim.Initialized{Input: p.station.input, Instance: p.instance})
	p.station.wakeZombies()
	for first := true; ; first = false {
		// Fetching the offset waits for the last markers, so without it a transaction runs into them.
		if first || p.oneIn(4) {
			if p.position, err = p.resume(p.station); err != nil {
				return err
			}
		}
		if p.position >= inputRecords {
			<-p.clients.winding
			return p.leaveOpen()
		}
		if err := p.process(); err != nil {
			return err
		}
		if p.spent && !p.v2 {
			// No transaction is open, and the epoch is still the strays'.
			if p.oneIn(2) {
				time.Sleep(p.upTo(callBackoff))
				p.station.releaseDelayed(p.rng)
			}
			return errSpent
		}
		p.clients.pause(pick(p.rng, 0, p.upTo(60*time.Millisecond)))
	}
}

// process reads some input and runs a transaction for it. After an error, the processor is of no more use.
func (p *processor) process() error {
	reply, err := p.insist(repairLimit, p.station.input, readCommittedRequest(p.station.input, p.position, 1))
	if err != nil {
		return err
	}
	inputs, _, err := committedRecords(reply, p.position)
	if err != nil || len(inputs) == 0 {
		return errors.Join(err, errors.New("there is no input"))
	}
	t := p.station.plan(p.rng, p.instance, inputs[:min(len(inputs), p.station.appetite(p.rng))])
	defer p.station.countFailovers()()
	p.unanswered, p.stalled = false, false
	steps := p.steps(t)
	interrupted := p.rng.IntN(len(steps) + 1)
	for i, step := range append(steps, func() error { return nil }) {
		if i == interrupted && !isClosed(p.clients.winding) {
			if err := p.interrupt(t, steps[i:]); err != nil {
				return err
			}
		}
		if err := step(); err != nil {
			p.countTimeout(err)
			time.Sleep(p.upTo(callBackoff))
			// Under version 1, only a new epoch says which sequence is next.
			p.spent = true
			return errors.Join(p.conclude(t, false), unlessPassing(err))
		}
	}
	p.station.releaseDelayed(p.rng)
	return p.conclude(t, isClosed(p.clients.winding) || !p.oneIn(4))
}

func unlessPassing(err error) error {
	if passing(err) {
		return nil
	}
	return err
}

// steps returns a transaction's writes. That of the offset may come anywhere.
func (p *processor) steps(t sim.Begun) (steps []func() error) {
	for _, to := range outputPartitions {
		outputs := slices.DeleteFunc(slices.Clone(t.Outputs), func(o sim.Output) bool { return o.Partition != to })
		for batch := range slices.Chunk(outputs, pick(p.rng, 1+len(outputs)/2, inputBatch)) {
			steps = append(steps, func() error {
				request := p.produceRequest(p.sequences[to], batch...)
				p.sequences[to] += int32(len(batch))
				return p.write(p.addPartitionRequest(to), to, request)
			})
		}
	}
	return slices.Insert(steps, p.rng.IntN(len(steps)+1), func() error {
		return p.write(p.addOffsetsRequest(), p.station.groupShard, p.offsetRequest(t.Input, t.To))
	})
}

// write adds a partition to the transaction, if its version needs that, and sends to it.
func (p *processor) write(add kmsg.Request, to sim.Partition, request kmsg.Request) error {
	if !p.v2 {
		if _, err := p.insist(p.patience, p.station.shard, add); err != nil && !p.fenced {
			return err
		}
	}
	if p.mishap(40) {
		p.delay(to, request, longestDelay)
		return errUnanswered
	}
	_, err := p.insist(p.patience, to, request)
	switch {
	case errors.Is(err, kerr.OutOfOrderSequenceNumber) && !p.fenced:
		p.clients.stuck("the broker lost %s's place in %s", p.name, to)
	case err == nil && p.mishap(20):
		// Sequences guard against a repeated batch. Nothing guards against repeated offsets.
		p.spent = p.spent || to == p.station.groupShard
		p.delay(to, request, longestDelay)
	}
	if err == nil {
		p.acknowledged(to)
	}
	return err
}

// leaveOpen writes everywhere in a transaction that only its time-out will end.
func (p *processor) leaveOpen() error {
	for _, step := range p.steps(p.station.planFarewell(p.instance)) {
		if err := step(); err != nil {
			return err
		}
	}
	p.tally.add("transactions: left open at the end", 1)
	return nil
}
