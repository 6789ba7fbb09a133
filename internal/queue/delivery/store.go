package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/queue/window"
)

// maxFlying bounds the writes under way. With one, an acknowledgement would
// wait for the rest of another's write and then for the whole of its own.
const maxFlying = 3

// call is a read, write or confirmation that others wait for.
type call struct {
	ticket Ticket // above that of every fetch that arrived before it began
	done   chan struct{}
	err    error
}

func newCall() *call { return &call{done: make(chan struct{})} }

func (c *call) finish(err error) {
	c.err = err
	close(c.done)
}

func (c *call) wait(ctx context.Context) error {
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return kafkaerr.New(kerr.RequestTimedOut, "waiting for the share group's state: %w", ctx.Err())
	}
}

// Receipt is the outcome of an acknowledgement.
type Receipt struct {
	call *call
	err  error
}

// Wait returns nil once the acknowledgement is durable. If it could not be
// stored, the holder still has the records, unless the partition has moved or been reset.
func (r Receipt) Wait(ctx context.Context) error {
	if r.call == nil {
		return r.err
	}
	return r.call.wait(ctx)
}

// Arrive marks the arrival of a fetch. Call it before the fetch's
// acknowledgements, so that their write also confirms the leadership.
func (p *Partition) Arrive() Ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.begun
}

// Load begins to load the state, if need be, and does not wait for it.
func (p *Partition) Load() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.window == nil && p.err == nil {
		p.load()
	}
}

// load returns the call that loads the window, and begins it if need be. It
// registers the leader epoch, so it confirms the leadership as a write does.
func (p *Partition) load() *call {
	if p.loading != nil {
		return p.loading
	}
	c := newCall()
	p.begun++
	p.loading, c.ticket = c, p.begun
	p.tasks.Go(func() {
		state, err := p.read()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.loading = nil
		if p.err != nil {
			err = p.err
		}
		if err == nil {
			p.settings, p.stateEpoch = p.cfg.Settings(), state.StateEpoch
			p.window = window.New(state, p.settings, &p.totals)
			p.confirmed, p.answeredAt = c.ticket, p.now()
		}
		c.finish(err)
	})
	return c
}

// read returns the stored state. If that has no start offset, it stores one first:
// another leader would choose a later "latest", and skip what this one had delivered.
func (p *Partition) read() (share.State, error) {
	epoch := p.cfg.Log.Epoch()
	state, err := p.cfg.Store.Read(p.ctx, p.cfg.Key, epoch)
	if err != nil || state.Start >= 0 {
		return state, forClient(err)
	}
	if state.Start, err = p.cfg.Log.Begin(p.cfg.Settings().Reset, time.Now()); err != nil {
		return state, err
	}
	update := share.Update{StateEpoch: state.StateEpoch, LeaderEpoch: epoch, Start: state.Start}
	return state, forClient(p.cfg.Store.Write(p.ctx, p.cfg.Key, update))
}

// gather returns the next call to begin, which advance will see to.
func (p *Partition) gather() *call {
	if p.gathering == nil {
		p.gathering = newCall()
	}
	return p.gathering
}

// confirmation returns the first call that began, or will begin, after a fetch arrived.
func (p *Partition) confirmation(arrived Ticket) *call {
	for _, c := range p.flying {
		if c.ticket > arrived {
			return c
		}
	}
	return p.gather()
}

// startWrite writes all that is pending, or only confirms the leadership if nothing is.
func (p *Partition) startWrite(now time.Duration) {
	w := p.window
	dirty := w.Dirty()
	if len(p.flying) == maxFlying || p.gathering == nil && !dirty {
		return
	}
	if p.gathering == nil && now < p.writes.at {
		p.wakeAt(p.writes.at, now)
		return
	}
	c := p.gather()
	p.begun++
	p.gathering, p.flying, c.ticket = nil, append(p.flying, c), p.begun
	var write window.Write
	if dirty {
		write = w.Write()
	}
	stateEpoch := p.stateEpoch
	p.tasks.Go(func() {
		update := share.Update{StateEpoch: stateEpoch, LeaderEpoch: p.cfg.Log.Epoch(), Start: write.Start, Ranges: write.Ranges}
		if dirty {
			p.written(c, w, write, p.cfg.Store.Write(p.ctx, p.cfg.Key, update))
		} else {
			p.written(c, w, write, p.cfg.Store.Confirm(p.ctx, p.cfg.Key, stateEpoch, update.LeaderEpoch))
		}
	})
}

func (p *Partition) written(c *call, w *window.Window, write window.Write, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.now()
	p.flying = slices.DeleteFunc(p.flying, func(other *call) bool { return other == c })
	switch {
	case p.err != nil:
		if err != nil {
			err = p.err
		}
	case w != p.window:
		// Even if it was stored, the window that replaces w may have been read before.
		err = forClient(kafkaerr.New(kerr.FencedStateEpoch, "it changed during the write"))
	case err == nil:
		w.Commit(write, now)
		p.confirmed, p.answeredAt, p.writes = max(p.confirmed, c.ticket), now, retry{}
	case fenced(err) || vanished(err):
		p.cfg.Logger.Info("a share group's state was reset, deleted or taken by another leader", "cause", err)
		err = forClient(err)
		p.drop(err)
	default:
		w.Fail(write)
		if p.writes.failed(now) {
			p.cfg.Logger.Warn("cannot store a share group's state", "error", err)
		}
		err = forClient(err)
	}
	c.finish(err)
	p.advance(now)
}

func fenced(err error) bool {
	return errors.Is(err, kerr.FencedStateEpoch) || errors.Is(err, kerr.FencedLeaderEpoch)
}

// vanished reports whether the store has no such state. It says INVALID_REQUEST of one that is not initialized.
func vanished(err error) bool {
	return errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidRequest)
}

// forClient gives an error of the store the code that Kafka passes on to a consumer.
func forClient(err error) error {
	code := kerr.UnknownServerError
	switch {
	case err == nil:
		return nil
	case fenced(err):
		code = kerr.NotLeaderForPartition
	case errors.Is(err, kerr.GroupIDNotFound):
		code = kerr.GroupIDNotFound
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		code = kerr.UnknownTopicOrPartition
	case kerr.IsRetriable(err) || errors.Is(err, context.DeadlineExceeded):
		code = kerr.CoordinatorNotAvailable
	}
	return kafkaerr.New(code, "the share group's state: %w", err)
}
