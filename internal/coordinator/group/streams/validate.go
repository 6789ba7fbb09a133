package streams

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

const (
	// JoinEpoch is that of a member that joins, or starts again with nothing.
	JoinEpoch  = 0
	leaveEpoch = -1
	// unchanged is a rebalance time-out that the member does not repeat.
	unchanged = -1
)

// CheckEnabled refuses if the protocol is turned off.
func CheckEnabled(settings *config.StreamsGroupSettings) error {
	if !settings.Enabled {
		return kafkaerr.New(kerr.UnsupportedVersion, "group.coordinator.rebalance.protocols does not include streams")
	}
	return nil
}

// CheckHeartbeat refuses what no group would accept. An empty group accepts every join that it lets pass.
func CheckHeartbeat(req *kmsg.StreamsGroupHeartbeatRequest) error {
	if fault := faultOf(req); fault != "" {
		return kafkaerr.New(kerr.InvalidRequest, "%s", fault)
	}
	if req.Topology == nil {
		return nil
	}
	if slices.ContainsFunc(req.Topology.Subtopologies, func(p subtopology) bool { return len(p.SourceTopicRegex) > 0 }) {
		return kafkaerr.New(kerr.InvalidRequest, "a streams group cannot read topics by a regular expression: name them, or use group.protocol=classic")
	}
	if fault := newTopology(req.Topology.Epoch, req.Topology.Subtopologies).fault(); fault != "" {
		return kafkaerr.New(kerr.StreamsInvalidTopology, "the topology is not valid: %s", fault)
	}
	return nil
}

func faultOf(req *kmsg.StreamsGroupHeartbeatRequest) string {
	blank := func(text *string) bool { return text != nil && strings.TrimSpace(*text) == "" }
	joins, claims, tagBytes := req.MemberEpoch == JoinEpoch, req.ActiveTasks != nil, 0
	for _, tag := range req.ClientTags {
		tagBytes += 1 + len(tag.Key) + len(tag.Value)
	}
	switch {
	case blank(&req.Group) || blank(&req.MemberID) || blank(req.RackID):
		return "the group id, the member id or the rack is empty"
	case max(len(req.Group), len(req.MemberID), tagBytes) > classic.MaxTextBytes:
		return "an id or the client's tags are too long"
	case isBeyondAnyTopology(req.ActiveTasks) || isBeyondAnyTopology(req.StandbyTasks):
		return "the member lists more tasks, or longer ids of subtopologies, than a group can have"
	case req.InstanceID != nil:
		return "a streams group has no static members: leave out group.instance.id, or use group.protocol=classic"
	case req.MemberEpoch < leaveEpoch:
		return "the member epoch is below -1"
	case req.RebalanceTimeoutMillis < unchanged || joins && req.RebalanceTimeoutMillis == unchanged:
		return "a member that joins must give its rebalance time-out, and that cannot be negative"
	case joins != (req.Topology != nil):
		return "a member must give its topology when it joins, and only then"
	case claims != (req.StandbyTasks != nil) || claims != (req.WarmupTasks != nil):
		return "a member must give all three lists of tasks, or none"
	case joins && (!claims || len(req.ActiveTasks)+len(req.StandbyTasks) > 0):
		return "a member that joins must give empty lists of tasks"
	case len(req.WarmupTasks) > 0:
		return "no warm-up tasks are assigned"
	}
	return ""
}

// isBeyondAnyTopology bounds a member's claim, of which the shard makes a map while its other groups wait.
func isBeyondAnyTopology(list []kmsg.TaskIDs) bool {
	tasks := 0
	for _, ids := range list {
		if tasks += len(ids.Partitions); tasks > maxTasks || len(ids.SubtopologyID) > maxIDBytes {
			return true
		}
	}
	return false
}
