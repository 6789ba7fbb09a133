package node

import (
	"context"

	"github.com/klamm-io/klamm/internal/controller"
)

// answerCensus reports the replicas' sizes beside the heartbeats, which must not wait for that.
func (m *member) answerCensus(ctx context.Context) {
	n := m.node
	for {
		select {
		case census := <-m.census:
			sizes := n.replicas.Sizes()
			sizes.Census = census
			sending, cancel := context.WithTimeout(ctx, n.broker().SessionTimeout)
			_, _ = n.link.Report(sending, controller.Report{Broker: n.self.NodeID, Epoch: m.epoch, Sizes: sizes}) // The next pulse asks again.
			cancel()
		case <-ctx.Done():
			return
		}
	}
}

func (m *member) noteCensus(pulse controller.Pulse) {
	if pulse.Census != 0 {
		select {
		case m.census <- pulse.Census:
		default:
		}
	}
}
