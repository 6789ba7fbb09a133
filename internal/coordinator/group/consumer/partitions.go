package consumer

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/metadata"
)

type partition struct {
	topic metadata.ID
	index int32
}

// holding is partitions, each with the epoch at which its member was given it.
type holding map[partition]int32

func (h holding) has(p partition) bool {
	_, ok := h[p]
	return ok
}

func (h holding) byTopic() assign.Assignment {
	out := assign.Assignment{}
	for p := range h {
		out[p.topic] = append(out[p.topic], p.index)
	}
	for _, indexes := range out {
		slices.Sort(indexes)
	}
	return out
}

func (h holding) with(other holding) holding {
	out := make(holding, len(h)+len(other))
	maps.Copy(out, h)
	maps.Copy(out, other)
	return out
}

// claim is what a member says that it owns. It is nil if the member does not say.
type claim []kmsg.ConsumerGroupHeartbeatRequestTopic

// mayOwn reports whether the member may still own any of some partitions.
func (c claim) mayOwn(h holding) bool {
	return len(h) > 0 && (c == nil || c.any(h.has))
}

// isWithin reports whether the member surely owns nothing but some partitions.
func (c claim) isWithin(h holding) bool {
	return c != nil && !c.any(func(p partition) bool { return !h.has(p) })
}

func (c claim) any(meets func(partition) bool) bool {
	for i := range c {
		for _, index := range c[i].Partitions {
			if meets(partition{c[i].TopicID, index}) {
				return true
			}
		}
	}
	return false
}

// since returns the partitions as held from an epoch on.
func (c claim) since(epoch int32) holding {
	out := holding{}
	for i := range c {
		for _, index := range c[i].Partitions {
			out[partition{c[i].TopicID, index}] = epoch
		}
	}
	return out
}
