package node

import (
	"github.com/klamm-io/klamm/internal/queue"
	"github.com/klamm-io/klamm/internal/queue/source"
)

// startQueues comes after the share state and the dead letters, which must outlast it.
func (n *Node) startQueues() {
	n.queues = queue.New(queue.Config{
		Replicas: n.replicas, Reader: source.NewReader(n.replicas), Store: n.shareState, Letters: n.deadLetters, Logger: n.cfg.Logger,
	})
	n.onClose(n.queues.Close)
	n.metrics.MustRegister(n.queues)
}
