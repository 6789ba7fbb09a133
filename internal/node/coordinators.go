package node

import (
	"context"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/metadata"
)

func (n *Node) startCoordinators() (err error) {
	n.startDeadLetters()
	n.shareState = share.NewClient(share.Config{
		NodeID: n.self.NodeID, Replicas: n.replicas, Listener: n.broker().InterBrokerListener, Dial: n.toBrokers.dial, Random: n.cfg.Random, Logger: n.cfg.Logger,
		// The handler is made after the coordinators, but before anything can call them.
		CreateTopic: func(ctx context.Context, name string) (*metadata.Topic, error) {
			return n.handler.NeedInternalTopic(ctx, name)
		},
	})
	n.onClose(n.shareState.Close)
	n.groups = group.NewService(n.replicas, group.Queues{Store: n.shareState, Ends: n.findEnds}, n.cfg.Random, n.cfg.Logger)
	n.onClose(n.groups.Close)
	n.metrics.MustRegister(group.NewMetrics(n.groups, n.findEnds))
	n.txns, err = txn.NewService(txn.Config{
		NodeID: n.self.NodeID, Replicas: n.replicas, NextProducerID: n.link.NextProducerID,
		Coordinated: map[string]txn.MarkerWriter{group.Topic: n.groups.StartMarker},
		Listener:    n.broker().InterBrokerListener,
		Dial:        n.toBrokers.dial, Random: n.cfg.Random, Logger: n.cfg.Logger, Metrics: n.metrics,
	})
	if err == nil {
		n.onClose(n.txns.Close)
	}
	return err
}

// ShareState returns the way to the durable state of queues, or nil unless the node is a broker.
func (n *Node) ShareState() *share.Client { return n.shareState }

// coordinated is how far the coordinators have followed the metadata.
type coordinated struct {
	version uint64
	// next is closed once they have got further.
	next chan struct{}
}

// applyToCoordinators comes after the replicas, whose leaderships the coordinators take up.
func (n *Node) applyToCoordinators(change metadata.Change) {
	n.groups.Apply(change)
	n.txns.Apply(change)
	n.shareState.Apply(change)
	n.deadLetters.Apply(change)
	n.queues.Apply(change)
	if last := n.coordinated.Swap(&coordinated{version: change.Image.Version, next: make(chan struct{})}); last != nil {
		close(last.next)
	}
}

// awaitCoordinators is for requests, none of which is served before the first change.
func (n *Node) awaitCoordinators(ctx context.Context, version uint64) {
	for at := n.coordinated.Load(); at.version < version; at = n.coordinated.Load() {
		select {
		case <-at.next:
		case <-ctx.Done():
			return
		}
	}
}
