package node

import (
	"context"

	"github.com/klamm-io/klamm/internal/queue/deadletter"
)

func (n *Node) startDeadLetters() {
	n.deadLetters = deadletter.NewWriter(deadletter.Config{
		NodeID: n.self.NodeID, Replicas: n.replicas, Listener: n.broker().InterBrokerListener, Dial: n.toBrokers.dial,
		Create: func(ctx context.Context, topic string, settings ...string) error {
			return n.CreateTopic(ctx, topic, -1, -1, settings...)
		},
	})
	n.onClose(n.deadLetters.Close)
}
