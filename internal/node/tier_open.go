package node

import (
	"context"

	"github.com/klamm-io/klamm/internal/storage/tier"
)

func (n *Node) openTier(context.Context) error {
	if n.objects != nil && n.broker().IsBroker {
		n.tier = tier.New(tier.Config{Store: n.objects, Settings: n.broker, Random: n.cfg.Random, Logger: n.cfg.Logger, Metrics: n.metrics})
		n.onClose(n.tier.Close)
	}
	return nil
}
