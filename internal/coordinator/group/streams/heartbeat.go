package streams

import (
	"bytes"
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/coordinator/group/roster"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Answer is the outcome of a heartbeat.
type Answer struct {
	*kmsg.StreamsGroupHeartbeatResponse
	// Missing has the internal topics that should be created for the sender. It must not be changed.
	Missing []kmsg.TopicInfo
}

// Refused returns the answer to a heartbeat that has failed.
func Refused(err error) Answer {
	return Answer{StreamsGroupHeartbeatResponse: &kmsg.StreamsGroupHeartbeatResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err), Status: []status{}}}
}

// Beat takes a heartbeat that has passed CheckHeartbeat. One that it refuses changes nothing.
func (g *Group) Beat(s *coordinator.Step, caller coordinator.Caller, req *kmsg.StreamsGroupHeartbeatRequest) Answer {
	claim := claimOf(req)
	if err := g.admit(s, req, claim); err != nil {
		return Refused(err)
	}
	if req.ShutdownApplication && g.stopper == "" {
		g.stopper = req.MemberID
	}
	resp := &kmsg.StreamsGroupHeartbeatResponse{MemberID: req.MemberID, MemberEpoch: req.MemberEpoch, Status: []status{}}
	if req.MemberEpoch == leaveEpoch {
		g.Remove(s, req.MemberID, "it left")
		g.advance(s, true)
		return Answer{StreamsGroupHeartbeatResponse: resp}
	}
	m := g.update(s, caller, req)
	g.renew(s, m)
	changed, joins := g.reconcile(s, m, claim), req.MemberEpoch == JoinEpoch
	resp.MemberEpoch, resp.HeartbeatIntervalMillis = m.current.epoch, int32(g.settings(s).HeartbeatInterval.Milliseconds())
	// A member that has missed an answer says what it holds.
	if assigned := m.current.assigned; changed || joins || claim != nil && !claim.hasDutiesOf(assigned) {
		resp.ActiveTasks, resp.StandbyTasks, resp.WarmupTasks = assigned.list(active), assigned.list(standby), []kmsg.TaskIDs{}
	}
	d := g.endpoints()
	if resp.EndpointInformationEpoch = d.epoch; joins || req.EndpointInformationEpoch != d.epoch {
		resp.PartitionsByUserEndpoint = d.entries
	}
	resp.Status = g.statuses(m)
	return Answer{resp, g.layout.missing}
}

func (g *Group) admit(s *coordinator.Step, req *kmsg.StreamsGroupHeartbeatRequest, claim holding) error {
	switch m := g.members[req.MemberID]; {
	case req.MemberEpoch == JoinEpoch:
		return g.admitJoin(s, req, m == nil)
	case m == nil:
		return kafkaerr.New(kerr.UnknownMemberID, "group %s has no member %s", g.id, req.MemberID)
	case req.MemberEpoch == leaveEpoch:
	case req.ProcessID != nil && *req.ProcessID != m.profile.process:
		return kafkaerr.New(kerr.InvalidRequest, "a member can change its process only by joining again")
	case req.MemberEpoch == m.current.epoch:
	// The answer that raised its epoch may have been lost.
	case req.MemberEpoch != m.current.previous || claim == nil || !claim.isWithin(m.current.assigned):
		return kafkaerr.New(kerr.FencedMemberEpoch, "member %s is at epoch %d, not %d: it must give up its tasks and join again", m.id, m.current.epoch, req.MemberEpoch)
	}
	return nil
}

func (g *Group) admitJoin(s *coordinator.Step, req *kmsg.StreamsGroupHeartbeatRequest, isNew bool) error {
	switch limit := s.Settings.Broker().Groups.Streams.MaxSize; {
	case g.IsEmpty():
	case isNew && len(g.members) >= limit:
		return kafkaerr.New(kerr.GroupMaxSizeReached, "the group has reached group.streams.max.size, which is %d", limit)
	case isNew && (len(g.members)+1)*len(g.id)+g.idBytes+len(req.MemberID) > roster.MaxKeyBytes:
		return roster.ErrKeyBytes
	case req.Topology.Epoch >= g.topology.epoch && !bytes.Equal(encodeOffered(req), g.topology.encode()):
		return kafkaerr.New(kerr.InvalidRequest, "group %s runs another topology: stop all of its members before starting the new one", g.id)
	}
	return nil
}

func encodeOffered(req *kmsg.StreamsGroupHeartbeatRequest) []byte {
	return newTopology(req.Topology.Epoch, req.Topology.Subtopologies).encode()
}

// update takes all that a member has said, once nothing can be refused any more.
func (g *Group) update(s *coordinator.Step, caller coordinator.Caller, req *kmsg.StreamsGroupHeartbeatRequest) *member {
	if g.IsEmpty() {
		g.gatherUntil = s.Now.Add(g.settings(s).InitialDelay)
		g.write(s, topologyKind, "", encodeOffered(req))
	}
	m, next := g.members[req.MemberID], profile{}
	if req.MemberEpoch == JoinEpoch {
		next.topologyEpoch, next.process = req.Topology.Epoch, codec.OrEmpty(req.ProcessID)
		// Its tasks were granted to the process and the topology that it had.
		if m != nil && (m.profile.process != next.process || m.profile.topologyEpoch != next.topologyEpoch) {
			g.eraseMember(s, m)
			m = nil
		}
	} else {
		next = *m.profile
	}
	next.caller, next.rack, next.endpoint = caller, cmp.Or(req.RackID, next.rack), cmp.Or(req.UserEndpoint, next.endpoint)
	if req.RebalanceTimeoutMillis != unchanged {
		next.rebalanceTimeout = codec.Millis(req.RebalanceTimeoutMillis)
	}
	if req.ClientTags != nil {
		next.tags = req.ClientTags
	}
	if value := next.encode(); m == nil || !bytes.Equal(value, m.profile.encode()) {
		g.write(s, profileKind, req.MemberID, value)
	}
	g.advance(s, m == nil)
	return g.members[req.MemberID]
}

func (g *Group) statuses(m *member) []status {
	out := []status{}
	if g.isStale(m) {
		out = append(out, *newStatus(staleTopology, "the member's topology has epoch %d and the group's %d, so it gets no tasks", m.profile.topologyEpoch, g.topology.epoch))
	}
	if g.layout.obstacle != nil {
		out = append(out, *g.layout.obstacle)
	}
	// To a client this means that the group is not ready, which would be wrong for a member at work.
	if g.target.number < g.epoch.number && len(m.current.assigned) == 0 {
		out = append(out, *newStatus(assignmentDelayed, "the assignment waits for the initial rebalance delay or the assignment interval"))
	}
	if g.stopper != "" {
		out = append(out, *newStatus(shutdownApplication, "member %.200s has asked the whole application to shut down", g.stopper))
	}
	return out
}
