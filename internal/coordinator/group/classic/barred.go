package classic

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// Barred answers for a group in which classic members cannot take part.
type Barred struct{}

// Join refuses.
func (Barred) Join(s *coordinator.Step, _ coordinator.Caller, req *kmsg.JoinGroupRequest, reply JoinReply) {
	reply.Send(s, RefusedJoin(req.MemberID, kerr.InconsistentGroupProtocol))
}

// Sync knows no classic member.
func (Barred) Sync(s *coordinator.Step, _ *kmsg.SyncGroupRequest, reply SyncReply) {
	reply.Send(s, &kmsg.SyncGroupResponse{ErrorCode: kerr.UnknownMemberID.Code})
}

// Heartbeat knows no classic member.
func (Barred) Heartbeat(*coordinator.Step, *kmsg.HeartbeatRequest) error {
	return kerr.UnknownMemberID
}

// Leave knows no classic member.
func (Barred) Leave(_ *coordinator.Step, leavers []kmsg.LeaveGroupRequestMember) []error {
	return slices.Repeat([]error{kerr.UnknownMemberID}, len(leavers))
}
