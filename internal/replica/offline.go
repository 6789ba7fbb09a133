package replica

import (
	"slices"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Offline returns the partitions whose directory has failed.
func (m *Manager) Offline() (keys []metadata.PartitionKey) {
	if m.dirs.FirstOffline() == nil {
		return nil
	}
	for p := range m.Partitions() {
		if p.Dir().Err() != nil {
			keys = append(keys, p.key())
		}
	}
	return keys
}

// hasDirNews reports whether the metadata is wrong about the replica's directory.
// A node that cannot work at all has itself fenced instead. It needs p.mu.
func (p *Partition) hasDirNews() bool {
	m := p.manager
	return p.state != nil && (p.log.Dir().Err() != nil) != slices.Contains(p.state.Offline, m.nodeID) && m.dirs.Err() == nil
}

func (p *Partition) addDirNews(news *controller.DirNews) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !p.hasDirNews():
	case slices.Contains(p.state.Offline, p.manager.nodeID):
		news.Online = append(news.Online, p.key())
	default:
		news.Offline = append(news.Offline, p.key())
	}
}
