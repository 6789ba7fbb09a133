package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

var (
	errFenced     = errors.New("the controller has fenced this broker")
	errOutOfTouch = errors.New("the broker cannot reach the active controller")
)

// member keeps a registration alive.
type member struct {
	node  *Node
	epoch int64
	// leaving is closed to ask for a controlled shutdown.
	leaving    chan struct{}
	outOfTouch atomic.Bool
	// census takes the controller's requests for sizes.
	census chan uint64
}

func newMember(n *Node, epoch int64) *member {
	return &member{node: n, epoch: epoch, leaving: make(chan struct{}), census: make(chan uint64)}
}

// check goes by the metadata alone. A controller that has been deposed may answer anything.
func (m *member) check(image *metadata.Image) error {
	switch id := m.node.self.NodeID; {
	case image.Broker(id) == nil:
		return fmt.Errorf("broker %d has been unregistered", id)
	case image.Broker(id).Epoch != m.epoch:
		return fmt.Errorf("another process, at %s, has registered as broker %d", image.Broker(id).PeerAddress(), id)
	}
	return nil
}

// trouble returns why clients are better off with another broker, or nil.
func (m *member) trouble() error {
	if m.outOfTouch.Load() {
		return errOutOfTouch
	}
	if !m.node.Image().Broker(m.node.self.NodeID).Active() {
		return errFenced
	}
	return nil
}

// beat sends heartbeats: at an interval, and at once to a new controller or with news.
func (m *member) beat(ctx context.Context) {
	n := m.node
	leaving, failed := m.leaving, n.dirs.Failed()
	request := controller.Heartbeat{Broker: n.self.NodeID, Epoch: m.epoch}
	known, _ := n.quorum.Leader()
	for answered := time.Now(); ; {
		began, settings := time.Now(), n.broker()
		leadership, changed := n.quorum.Leader()
		if leadership != known {
			known = leadership
			n.replicas.ReportAgain()
		}
		// Fencing the only broker would hide the cause from its clients, and help nobody.
		request.Version, request.WantFence = n.replicas.Applied(), n.dirs.Err() != nil && n.Image().HasOtherBroker(n.self.NodeID)
		if m.send(ctx, request) {
			answered = time.Now()
		}
		m.noteTouch(time.Since(answered) < settings.SessionTimeout)
		select {
		case <-time.After(settings.HeartbeatInterval - time.Since(began)):
		case <-changed:
		case <-leaving:
			leaving, request.WantShutdown = nil, true
		case <-failed:
			failed = nil
		case <-ctx.Done():
			return
		}
	}
}

// send reports whether the controller answered.
func (m *member) send(ctx context.Context, request controller.Heartbeat) bool {
	n := m.node
	ctx, cancel := context.WithTimeout(ctx, 2*n.broker().HeartbeatInterval)
	defer cancel()
	pulse, err := n.link.Heartbeat(ctx, request)
	m.noteCensus(pulse)
	// A fenced broker is let back in once it shows that it has caught up.
	if err == nil && pulse.Fenced && !pulse.CaughtUp && !request.WantFence && n.replicas.Await(ctx, pulse.Version) == nil {
		request.Version = n.replicas.Applied()
		_, _ = n.link.Heartbeat(ctx, request) // The next heartbeat says the same.
	}
	return err == nil
}

func (m *member) noteTouch(inTouch bool) {
	n := m.node
	switch was := !m.outOfTouch.Swap(!inTouch); {
	case n.life.Err() != nil:
	case inTouch && !was:
		n.cfg.Logger.Info("the active controller answers again")
	case !inTouch && was:
		n.cfg.Logger.Warn("no controller has answered for broker.session.timeout.ms; if the cluster has one, it has fenced this broker")
	}
	n.replicas.SetCutOff(!inTouch)
}

// leave has the broker's leaderships moved, and returns once it knows that they have or nobody can take them.
func (m *member) leave(ctx context.Context) {
	n := m.node
	settled := func(image *metadata.Image) bool {
		heir := func(b *metadata.Broker) bool { return b.ID != n.self.NodeID && b.Active() }
		return !image.Broker(n.self.NodeID).Active() || !slices.ContainsFunc(image.Brokers(), heir)
	}
	if settled(n.Image()) {
		return
	}
	close(m.leaving)
	ctx, cancel := n.quorum.WhileViable(ctx)
	defer cancel()
	if _, err := n.Await(ctx, settled); err != nil && n.life.Err() == nil {
		n.cfg.Logger.Warn("stopping without handing leadership over, since no controller answers")
	}
}
