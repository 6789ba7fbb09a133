package node

import (
	"context"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage/tier"
)

// startCollector returns what takes each change of the metadata.
func (n *Node) startCollector() (apply func(metadata.Change)) {
	if n.member == nil || n.objects == nil {
		return func(metadata.Change) {}
	}
	collector := tier.NewCollector(tier.CollectorConfig{
		NodeID: n.self.NodeID, Store: n.objects, Settings: n.Settings, ReportFound: n.reportFound, Logger: n.cfg.Logger,
	})
	n.background(collector.Run)
	return collector.Apply
}

func (n *Node) reportFound(ctx context.Context, tierID metadata.ID, newest uint64) (*metadata.Image, error) {
	_, version, err := n.link.AlterTier(ctx, controller.AlterTier{
		Broker: n.self.NodeID, BrokerEpoch: n.member.epoch, Found: controller.FoundObject{Tier: tierID, Version: newest},
	})
	if err != nil {
		return nil, err
	}
	return n.feed.Await(ctx, func(image *metadata.Image) bool { return image.Version >= version })
}
