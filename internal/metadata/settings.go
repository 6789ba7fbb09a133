package metadata

import "github.com/klamm-io/klamm/internal/config"

// Dynamic returns the settings that the image lays over a node's own.
func (m *Image) Dynamic(node int32) config.Dynamic {
	agreed := m.AgreedDefaults()
	return config.Dynamic{
		Cluster: m.NodeConfigs(AllNodes), Node: m.NodeConfigs(node),
		Agreed: config.AgreedDefaults{MinInSyncReplicas: agreed.MinInSyncReplicas, Durability: config.Durability(agreed.Durability)},
	}
}
