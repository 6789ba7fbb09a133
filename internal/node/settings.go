package node

import "github.com/klamm-io/klamm/internal/config"

func (n *Node) resolveSettings(dynamic config.Dynamic) {
	settings := n.cfg.Settings.Resolve(dynamic)
	n.settings.Store(settings)
	if n.cfg.LogLevel != nil {
		n.cfg.LogLevel.Set(settings.Broker().LogLevel)
	}
}
