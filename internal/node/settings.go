package node

import (
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

func (n *Node) dynamicSettings(image *metadata.Image) config.Dynamic {
	return config.Dynamic{Cluster: image.NodeConfigs(metadata.AllNodes), Node: image.NodeConfigs(n.broker().NodeID)}
}

func (n *Node) resolveSettings(dynamic config.Dynamic) {
	settings := n.cfg.Settings.Resolve(dynamic)
	n.settings.Store(settings)
	if n.cfg.LogLevel != nil {
		n.cfg.LogLevel.Set(settings.Broker().LogLevel)
	}
}
