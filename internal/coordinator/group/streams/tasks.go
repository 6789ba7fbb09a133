package streams

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type task struct {
	subtopology string
	partition   int32
}

type role uint8

const (
	active role = iota
	standby
)

// duty is a task in a role.
type duty struct {
	task
	role role
}

// holding is duties. Each active one that has been handed over has the epoch at which that was.
type holding map[duty]int32

func (h holding) has(d duty) bool {
	_, ok := h[d]
	return ok
}

func (h holding) isWithin(other holding) bool {
	for d := range h {
		if !other.has(d) {
			return false
		}
	}
	return true
}

func (h holding) hasDutiesOf(other holding) bool { return len(h) == len(other) && h.isWithin(other) }

func (h holding) with(other holding) holding {
	out := make(holding, len(h)+len(other))
	maps.Copy(out, h)
	maps.Copy(out, other)
	return out
}

func (h holding) add(r role, list []kmsg.TaskIDs) {
	for _, ids := range list {
		for _, partition := range ids.Partitions {
			h[duty{task{ids.SubtopologyID, partition}, r}] = 0
		}
	}
}

// list returns the tasks in a role, in order. It is never nil, which in an answer means unchanged.
func (h holding) list(r role) []kmsg.TaskIDs {
	partitions := map[string][]int32{}
	for d := range h {
		if d.role == r {
			partitions[d.subtopology] = append(partitions[d.subtopology], d.partition)
		}
	}
	out := make([]kmsg.TaskIDs, 0, len(partitions))
	for _, id := range slices.Sorted(maps.Keys(partitions)) {
		slices.Sort(partitions[id])
		out = append(out, kmsg.TaskIDs{SubtopologyID: id, Partitions: partitions[id]})
	}
	return out
}

// claimOf returns what a member says that it holds, or nil if it does not say.
func claimOf(req *kmsg.StreamsGroupHeartbeatRequest) holding {
	if req.ActiveTasks == nil {
		return nil
	}
	claim := holding{}
	claim.add(active, req.ActiveTasks)
	claim.add(standby, req.StandbyTasks)
	return claim
}

// mayHold reports whether a member with this claim may still hold any of some duties.
func mayHold(claim, h holding) bool {
	for d := range h {
		if claim == nil || claim.has(d) {
			return true
		}
	}
	return false
}
