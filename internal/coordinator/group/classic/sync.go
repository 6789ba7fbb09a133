package classic

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

func refusedSync(err error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: kafkaerr.Code(err)}
}

// Sync answers with the member's assignment, once the leader has sent them all.
func (g *Group) Sync(s *coordinator.Step, req *kmsg.SyncGroupRequest, reply SyncReply) {
	m, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
	case req.ProtocolType != nil && *req.ProtocolType != g.protocolType || req.Protocol != nil && *req.Protocol != g.protocol:
		err = kerr.InconsistentGroupProtocol
	case g.state == Preparing:
		err = kerr.RebalanceInProgress
	}
	if err != nil {
		reply.Send(s, refusedSync(err))
		return
	}
	g.endSync(s, m, refusedSync(kerr.RebalanceInProgress))
	m.syncing, m.unsynced = reply, false
	switch {
	case g.state == Stable:
		g.endSync(s, m, g.synced(m))
	case m.ID == g.leader:
		g.assign(s, req.GroupAssignment)
	}
}

// assign gives a member that the leader leaves out an empty assignment.
func (g *Group) assign(s *coordinator.Step, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	for _, m := range g.members.list {
		m.Assignment = nil
	}
	for _, a := range assignments {
		if m := g.members.byID[a.MemberID]; m != nil {
			m.Assignment = bytes.Clone(a.MemberAssignment)
		}
	}
	g.enter(s, Stable)
	g.store(s)
	for _, m := range g.members.list {
		g.endSync(s, m, g.synced(m))
	}
}

func (g *Group) synced(m *member) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: m.Assignment}
}

func (g *Group) endSync(s *coordinator.Step, m *member, answer *kmsg.SyncGroupResponse) {
	if m.syncing != nil {
		m.syncing.Send(s, answer)
		m.syncing = nil
		g.renew(s, m)
	}
}

// Heartbeat renews a session, and tells the member if it must join again.
func (g *Group) Heartbeat(s *coordinator.Step, req *kmsg.HeartbeatRequest) error {
	m, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	if g.renew(s, m); g.state == Preparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

// Leave removes members, each named by its id or its instance id or both, and returns an error for each.
func (g *Group) Leave(s *coordinator.Step, leavers []kmsg.LeaveGroupRequestMember) []error {
	errs, before := make([]error, len(leavers)), len(g.members.list)
	for i, leaver := range leavers {
		id := leaver.MemberID
		if _, isPending := g.pending[id]; isPending {
			delete(g.pending, id)
			continue
		}
		if id == "" && leaver.InstanceID != nil && g.members.byInstance[*leaver.InstanceID] != nil {
			id = g.members.byInstance[*leaver.InstanceID].ID
		}
		var m *member
		if m, errs[i] = g.identify(id, leaver.InstanceID); errs[i] == nil {
			g.remove(s, m, "it left")
		}
	}
	if len(g.members.list) < before {
		g.Rebalance(s, "members left")
	}
	g.beginIfAllJoined(s)
	return errs
}
