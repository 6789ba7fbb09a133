package streams

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
)

// Join refuses: a classic member cannot take part in a streams group.
func (g *Group) Join(s *coordinator.Step, _ coordinator.Caller, req *kmsg.JoinGroupRequest, reply classic.JoinReply) {
	reply.Send(s, classic.RefusedJoin(req.MemberID, kerr.InconsistentGroupProtocol))
}

// Sync knows no classic member.
func (g *Group) Sync(s *coordinator.Step, _ *kmsg.SyncGroupRequest, reply classic.SyncReply) {
	reply.Send(s, &kmsg.SyncGroupResponse{ErrorCode: kerr.UnknownMemberID.Code})
}

// Heartbeat knows no classic member.
func (g *Group) Heartbeat(*coordinator.Step, *kmsg.HeartbeatRequest) error {
	return kerr.UnknownMemberID
}

// Leave knows no classic member.
func (g *Group) Leave(_ *coordinator.Step, leavers []kmsg.LeaveGroupRequestMember) []error {
	return slices.Repeat([]error{kerr.UnknownMemberID}, len(leavers))
}
