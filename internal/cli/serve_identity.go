package cli

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage"
)

// loadNodeSettings gives a lone node whose settings name no id that of its data directory, which an import takes from Kafka.
func loadNodeSettings(sources config.Sources) (*config.Static, error) {
	settings, err := config.Load(sources)
	if err != nil {
		return nil, err
	}
	broker := settings.Resolve(config.Dynamic{}).Broker()
	// The node reports what is wrong with a directory.
	identity, _ := storage.ReadIdentity(disk.OS{}, cmp.Or(broker.MetadataDir, broker.LogDirs[0]))
	if identity == nil || identity.NodeID == broker.NodeID || !isAlone(broker) ||
		slices.ContainsFunc(settings.Effective(), func(s config.Setting) bool { return s.Set && (s.Name == "node.id" || s.Name == "broker.id") }) {
		return settings, nil
	}
	sources.Overrides = append(sources.Overrides, config.Override{Key: "node.id", Value: strconv.Itoa(int(identity.NodeID)), Origin: "the data directory"})
	return config.Load(sources)
}
