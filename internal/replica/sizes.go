package replica

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Sizes measures the local logs, and the room beside them.
func (m *Manager) Sizes() *controller.Sizes {
	s := &controller.Sizes{Room: m.room(), Bytes: map[metadata.PartitionKey]int64{}}
	for p := range m.Partitions() {
		if size := p.log.SizeBytes(); size > 0 {
			s.Bytes[p.key()] = size
		}
	}
	if excess := len(s.Bytes) - controller.MaxSizes; excess > 0 {
		keys := slices.SortedFunc(maps.Keys(s.Bytes), func(a, b metadata.PartitionKey) int { return cmp.Compare(s.Bytes[a], s.Bytes[b]) })
		for _, key := range keys[:excess] {
			delete(s.Bytes, key)
		}
	}
	return s
}

// room is unlimited on a system that cannot tell.
func (m *Manager) room() (total int64) {
	for _, d := range m.dirs.LogDirs() {
		if d.Err() != nil || d.IsCordoned() {
			continue
		}
		usage, err := d.Usage()
		if err != nil {
			return math.MaxInt64
		}
		free := max(usage.FreeBytes-usage.TotalBytes/100*m.Settings().Broker().Balance.ReservePercent, 0)
		total += min(free, math.MaxInt64-total)
	}
	return total
}
