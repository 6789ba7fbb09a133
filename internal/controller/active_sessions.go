package controller

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// refusalGrace is how long a new controller lets a broker whose port refuses
	// show that it lives. Brokers send a heartbeat as soon as they learn of the controller.
	refusalGrace = 250 * time.Millisecond
	// The pause between connections to a broker doubles from the first to the last.
	firstRedial, lastRedial = time.Millisecond, time.Second
)

// pulses holds what was last heard from each broker.
type pulses struct {
	mu       sync.Mutex
	byBroker map[int32]pulse
}

type pulse struct {
	epoch int64
	term  uint64
	at    time.Time
	// told is the version of the metadata when the broker was answered.
	told uint64
	// outlivesRefusal is set if the broker lives though its address refuses this
	// node, as when it advertises a port that is mapped only for its clients.
	outlivesRefusal bool
}

func (p *pulses) note(broker int32, latest pulse) (previous pulse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byBroker == nil {
		p.byBroker = map[int32]pulse{}
	}
	previous = p.byBroker[broker]
	latest.outlivesRefusal = previous.outlivesRefusal && previous.epoch == latest.epoch
	if latest.epoch >= previous.epoch {
		p.byBroker[broker] = latest
	}
	return previous
}

func (p *pulses) distrustRefusals(b *metadata.Broker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.byBroker[b.ID]; last.epoch == b.Epoch {
		last.outlivesRefusal = true
		p.byBroker[b.ID] = last
	}
}

// last returns the zero pulse if this registration has not been heard from.
func (p *pulses) last(b *metadata.Broker) pulse {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.byBroker[b.ID]; last.epoch == b.Epoch {
		return last
	}
	return pulse{}
}

// watchBrokers keeps a session for each registration that is not fenced.
func (c *Controller) watchBrokers(ctx context.Context, term uint64) {
	type session struct {
		epoch int64
		end   context.CancelFunc
	}
	sessions := map[int32]session{}
	var running sync.WaitGroup
	defer running.Wait()
	for {
		image, changed := c.cfg.Feed.Watch()
		// Fencing the only broker would help nobody if it is this node, and the first level cannot record it.
		watched := func(b *metadata.Broker) bool {
			return b != nil && !b.Fenced && image.Level >= metadata.LevelReplicated &&
				(b.ID != c.cfg.Self.NodeID || b.DirectoryID != c.cfg.Self.DirectoryID || image.HasOtherBroker(b.ID))
		}
		for id, s := range sessions {
			if b := image.Broker(id); !watched(b) || b.Epoch != s.epoch {
				s.end()
				delete(sessions, id)
			}
		}
		for _, b := range image.Brokers() {
			if _, has := sessions[b.ID]; !has && watched(b) {
				ctx, end := context.WithCancel(ctx)
				sessions[b.ID] = session{epoch: b.Epoch, end: end}
				running.Go(func() { c.runSession(ctx, b, term) })
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// runSession goes on after a fencing, since the broker may be back before watchBrokers has seen it gone.
func (c *Controller) runSession(ctx context.Context, b *metadata.Broker, term uint64) {
	for {
		cause := c.awaitLoss(ctx, b, term)
		for lost := time.Now(); ctx.Err() == nil && !c.pulses.last(b).at.After(lost); sleep.For(ctx, retryPause) {
			refusal, err := Run(ctx, c, FenceBroker{ID: b.ID, Epoch: b.Epoch})
			if err == nil && refusal == nil && !b.Stopping && !c.isOwnPredecessor(b) {
				c.cfg.Logger.Warn("fenced a broker", "broker", b.ID, "cause", cause)
			}
			if err == nil {
				break
			}
		}
		if !sleep.For(ctx, retryPause) {
			return
		}
	}
}

// awaitLoss returns why a broker is taken for dead, unless ctx ends first.
func (c *Controller) awaitLoss(ctx context.Context, b *metadata.Broker, term uint64) (cause string) {
	if c.isOwnPredecessor(b) {
		return "its process has been replaced by this one"
	}
	ctx, end := context.WithCancel(ctx)
	var probing sync.WaitGroup
	defer probing.Wait()
	defer end()
	refused := make(chan struct{})
	if b.Incarnation != c.cfg.Self.Incarnation {
		probing.Go(func() {
			if c.awaitRefusal(ctx, b, term) {
				close(refused)
			}
		})
	}
	for deadline := time.Now().Add(c.settings().SessionTimeout); ; {
		timer := time.NewTimer(time.Until(deadline))
		select {
		case <-refused:
			return "its port refuses connections"
		case <-ctx.Done():
			return ""
		case <-timer.C:
		}
		settings, now := c.settings(), time.Now()
		switch renewed := c.pulses.last(b).at.Add(settings.SessionTimeout); {
		case renewed.After(now):
			deadline = renewed
		case now.Sub(deadline) > settings.HeartbeatInterval:
			// This process was held up, and heartbeats may be waiting to be read.
			deadline = now.Add(2 * settings.HeartbeatInterval)
		default:
			return "no heartbeat came within broker.session.timeout.ms"
		}
	}
}

// awaitRefusal holds an idle connection to a broker, and reports whether its
// port came to refuse them. A connection that closes proves nothing by itself.
func (c *Controller) awaitRefusal(ctx context.Context, b *metadata.Broker, term uint64) bool {
	reached := false
	for wait := firstRedial; ; wait = min(2*wait, lastRedial) {
		began := time.Now()
		switch conn, err := c.dial(ctx, b); {
		case err == nil:
			reached = true
			awaitClose(ctx, conn)
			if time.Since(began) > lastRedial {
				wait = firstRedial
			}
		case isRefusal(err):
			return reached || c.confirmRefusal(ctx, b, term)
		}
		if !sleep.For(ctx, wait) {
			return false
		}
	}
}

// confirmRefusal weighs the refusal of an address that was never reached, and so may be wrong.
func (c *Controller) confirmRefusal(ctx context.Context, b *metadata.Broker, term uint64) bool {
	refusedAt, grace := time.Now(), refusalGrace
	if c.pulses.last(b).term == term {
		grace = 2 * c.settings().HeartbeatInterval
	}
	if c.pulses.last(b).outlivesRefusal || !sleep.For(ctx, grace) {
		return false
	}
	if c.pulses.last(b).at.Before(refusedAt) {
		return true
	}
	c.pulses.distrustRefusals(b)
	c.cfg.Logger.Warn("a live broker's advertised address refuses this node; other brokers may be unable to copy from it",
		"broker", b.ID, "address", b.PeerAddress())
	return false
}

func (c *Controller) dial(ctx context.Context, b *metadata.Broker) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.settings().DialTimeout)
	defer cancel()
	return c.cfg.Dial(ctx, b.PeerAddress())
}

func isRefusal(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

func awaitClose(ctx context.Context, conn net.Conn) {
	hangUp := func() { _ = conn.Close() } // Nothing was sent.
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	_, _ = io.Copy(io.Discard, conn) // However it ends, the caller dials again.
}
