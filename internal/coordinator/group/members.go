package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
)

// Join takes a JoinGroup, whichever protocol the group is on.
func (sh *Shard) Join(s *coordinator.Step, caller coordinator.Caller, req *kmsg.JoinGroupRequest, reply classic.JoinReply) {
	err := classic.CheckJoin(req, &s.Settings.Broker().Groups)
	if g := sh.groups[req.Group]; err == nil && req.MemberID != "" && (g == nil || !is[*classic.Group](g) && g.isFree()) {
		err = kerr.UnknownMemberID
	}
	if err != nil {
		reply.Send(s, classic.RefusedJoin(req.MemberID, err))
		return
	}
	sh.with(s, req.Group, func(g *group) {
		if !is[*classic.Group](g) && g.isFree() {
			g.vacate(s)
		}
		g.protocol().Join(s, caller, req, reply)
	})
}

// Sync takes a SyncGroup.
func (sh *Shard) Sync(s *coordinator.Step, req *kmsg.SyncGroupRequest, reply classic.SyncReply) {
	sh.with(s, req.Group, func(g *group) { g.protocol().Sync(s, req, reply) })
}

// Heartbeat takes a classic member's heartbeat. It writes nothing.
func (sh *Shard) Heartbeat(s *coordinator.Step, req *kmsg.HeartbeatRequest) error {
	g := sh.groups[req.Group]
	if g == nil {
		return kerr.UnknownMemberID
	}
	err := g.protocol().Heartbeat(s, req)
	sh.timers.set(g, g.protocol().Deadline())
	return err
}

// Leave removes members, and returns an error for each.
func (sh *Shard) Leave(s *coordinator.Step, id string, leavers []kmsg.LeaveGroupRequestMember) (errs []error) {
	if sh.groups[id] == nil {
		return slices.Repeat([]error{kerr.UnknownMemberID}, len(leavers))
	}
	sh.with(s, id, func(g *group) { errs = g.protocol().Leave(s, leavers) })
	return errs
}
