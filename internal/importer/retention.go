package importer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// settleRetention stores defaults for the cluster, so that no start, with whatever file, removes what Kafka kept.
// Kafka's dynamic defaults stay, since they beat its file.
func (p *Plan) settleRetention() error {
	// The policy is needed too: a topic's own retention.ms meant nothing if Kafka's file made it compacted.
	wanted := map[string]string{"log.retention.ms": "-1", "log.cleanup.policy": ""}
	if p.cfg.Retention != nil {
		wanted = p.cfg.Retention.Defaults
	}
	dynamic := p.Image.NodeConfigs(metadata.AllNodes)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if _, set := dynamic[key]; !set {
			p.Defaults = append(p.Defaults, key)
		}
	}
	if len(p.Defaults) == 0 {
		return nil
	}
	merged := maps.Clone(wanted)
	maps.Copy(merged, dynamic)
	if err := p.settings.Validate(config.ScopeCluster, merged); err != nil {
		return fmt.Errorf("the defaults of Kafka's server.properties: %w", err)
	}
	return p.apply(metadata.NodeConfigsRecord(metadata.AllNodes, merged))
}
