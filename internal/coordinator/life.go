package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
)

const (
	// fullBatchBytes ends a batch at the next boundary between steps, and maxBatchBytes bounds one step.
	fullBatchBytes = 512 << 10
	maxBatchBytes  = 256 << 20
	// maxUncommitted bounds the batches whose replies are held.
	maxUncommitted = 256
	cutOffCheck    = time.Second
)

var (
	// errResumed gives members fresh time-outs after a spell in which their heartbeats were refused.
	errResumed  = errors.New("the shard can commit again")
	errReadOnly = kafkaerr.New(kerr.CoordinatorNotAvailable, "the coordinator's partition has too few in-sync replicas")
)

type call struct {
	access Access
	decide func(*Step)
	refuse func(error)
	// solo is nil for a call that may share a batch.
	solo solo
}

// life is one loaded machine, from its load until it is given up.
type life[M Machine] struct {
	shard   *shard[M]
	machine M
	calls   chan call
	// over is closed once no more replies will come.
	over        chan struct{}
	uncommitted chan held

	// The rest belongs to the shard's goroutine.
	ctx        context.Context
	batch      Outcome
	batchBytes int
	// readOnly is set once the partition has had too few replicas to commit.
	readOnly bool
	// cutOff is set once the leadership has been in doubt.
	cutOff bool
}

// held is effects that wait for a write.
type held struct {
	write    replica.Write
	deadline time.Time
	effects  []func(error)
}

func newLife[M Machine](s *shard[M], machine M) *life[M] {
	return &life[M]{
		shard: s, machine: machine, calls: make(chan call, maxQueuedCalls), over: make(chan struct{}), uncommitted: make(chan held, maxUncommitted),
	}
}

func (l *life[M]) run(ctx context.Context) error {
	ctx, end := context.WithCancel(ctx)
	var releasing sync.WaitGroup
	releasing.Go(func() { l.release(ctx) })
	defer close(l.over)
	defer releasing.Wait()
	defer close(l.uncommitted)
	defer end()

	l.ctx, l.readOnly = ctx, !l.shard.tenure.Writable()
	l.step(l.machine, l.machine.Loaded)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		if err := l.flush(writePlain); err != nil {
			return err
		}
		l.arm(timer)
		select {
		case c := <-l.calls:
			if refusal := l.checkTenure(); refusal != nil || !l.cutOff {
				if err := l.takeCalls(c, refusal); err != nil {
					return err
				}
				continue
			}
			c.refuse(errLoading)
			return errResumed
		case <-timer.C:
			if l.checkTenure() != nil {
				continue
			}
			if l.cutOff {
				return errResumed
			}
			l.step(l.machine, l.machine.Tick)
		case <-l.shard.changed:
			if writable := l.shard.tenure.Writable(); writable && (l.readOnly || l.cutOff && l.checkTenure() == nil) {
				return errResumed
			} else if l.readOnly = !writable; l.readOnly {
				continue
			}
			if topics := l.shard.takeTopics(); len(topics) > 0 {
				l.step(l.machine, func(s *Step) { l.machine.TopicsChanged(s, topics) })
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *life[M]) arm(timer *time.Timer) {
	switch due := l.machine.Deadline(); {
	case due.IsZero() || l.readOnly:
		timer.Stop()
	case l.cutOff:
		// No event says that contact is back, and a time-out must not wait for the next request.
		timer.Reset(cutOffCheck)
	default:
		timer.Reset(time.Until(due))
	}
}

// checkTenure returns why calls are refused, if they are. That stops the timers until the next load.
func (l *life[M]) checkTenure() error {
	err := l.shard.tenure.Check()
	l.cutOff = l.cutOff || err != nil
	return forClient(err)
}

// takeCalls decides a call and those that wait behind it, for one batch if they can share it.
func (l *life[M]) takeCalls(c call, refusal error) error {
	for taken := 1; ; taken++ {
		switch {
		case refusal != nil:
			c.refuse(refusal)
		case l.readOnly && c.access == Writes:
			c.refuse(errReadOnly)
		case c.solo != nil:
			return l.takeSolo(c)
		default:
			l.step(l.machine, c.decide)
		}
		if len(l.calls) == 0 || taken == maxQueuedCalls || l.batchBytes >= fullBatchBytes || l.batch.Err != nil {
			return nil
		}
		c = <-l.calls
	}
}

// takeSolo gives a call a batch of its own, after all that was decided before it.
func (l *life[M]) takeSolo(c call) error {
	if err := l.flush(writePlain); err != nil {
		c.refuse(forClient(err))
		return err
	}
	if refusal := c.solo.check(l.shard.tenure); refusal != nil {
		c.refuse(refusal)
		return nil
	}
	l.step(c.solo.applier(l.machine), c.decide)
	return l.flush(c.solo.write)
}

func (l *life[M]) step(machine Applier, decide func(*Step)) {
	cfg := &l.shard.runtime.cfg
	outcome := Decide(machine, World{
		Now: time.Now(), Image: cfg.Replicas.Image(), Settings: cfg.Replicas.Settings(), Random: cfg.Random, Logger: cfg.Logger,
		Epoch: l.shard.tenure.Epoch(), Life: l.ctx,
	}, decide)
	if outcome.TrimBefore > 0 {
		outcome.Effects = append(outcome.Effects, l.shard.trimming(outcome.TrimBefore))
	}
	for _, r := range outcome.Records {
		l.batchBytes += len(r.Key) + len(r.Value)
	}
	l.batch = Outcome{
		Records: append(l.batch.Records, outcome.Records...), Effects: append(l.batch.Effects, outcome.Effects...),
		Confirm: l.batch.Confirm || outcome.Confirm, Err: outcome.Err,
	}
}

// flush appends the batch and hands its effects on. After an error the machine is ahead of its log.
func (l *life[M]) flush(write func(replica.Tenure, []Record, record.Codec) (replica.Write, error)) (err error) {
	batch, size := l.batch, l.batchBytes
	l.batch, l.batchBytes = Outcome{}, 0
	cfg := &l.shard.runtime.cfg
	writing := cfg.Writing(cfg.Replicas.Settings().Broker())
	next := held{effects: batch.Effects, deadline: time.Now().Add(writing.Timeout)}
	switch {
	case batch.Err != nil:
		err = batch.Err
	case size > maxBatchBytes/2:
		err = fmt.Errorf("one change takes %d bytes, and the limit is %d", size, maxBatchBytes/2)
	case len(batch.Records) == 0 && batch.Confirm && !l.readOnly:
		next.write = l.shard.tenure.Confirm()
	case len(batch.Records) > 0 || len(batch.Effects) > 0:
		next.write, err = write(l.shard.tenure, batch.Records, writing.Codec)
	}
	if err != nil {
		next.finish(err)
	} else if len(next.effects) > 0 {
		l.uncommitted <- next
	}
	return err
}

func writePlain(t replica.Tenure, records []Record, codec record.Codec) (replica.Write, error) {
	if len(records) == 0 {
		return t.Barrier(), nil
	}
	built, err := record.Build(records, record.BuildOptions{Codec: codec})
	if err != nil {
		return replica.Write{}, err
	}
	return t.Append(built)
}

func (l *life[M]) release(ctx context.Context) {
	for h := range l.uncommitted {
		h.finish(h.write.Wait(ctx, h.deadline))
	}
}

func (h *held) finish(err error) {
	err = forClient(err)
	for _, effect := range h.effects {
		effect(err)
	}
}
