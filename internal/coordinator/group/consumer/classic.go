package consumer

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// idRequiredVersion is that of JoinGroup from which a member first asks for an id.
const idRequiredVersion = 4

// Join answers a classic member at once, and never as the leader.
func (g *Group) Join(s *coordinator.Step, caller coordinator.Caller, req *kmsg.JoinGroupRequest, reply classic.JoinReply) {
	want := classic.MemberOf(caller, req)
	m, err := g.join(s, req, &want)
	switch {
	case kafkaerr.Code(err) == kerr.MemberIDRequired.Code:
		reply.Send(s, classic.RefusedJoin(want.ID, err))
	case err != nil:
		reply.Send(s, classic.RefusedJoin(req.MemberID, err))
	default:
		m.Excuse()
		g.demand(s, m)
		reply.Send(s, &kmsg.JoinGroupResponse{
			Generation: m.current.epoch, MemberID: m.id, ProtocolType: new(classic.ConsumerProtocolType), Protocol: new(want.Protocols[0].Name),
		})
	}
}

func (g *Group) join(s *coordinator.Step, req *kmsg.JoinGroupRequest, want *classic.Member) (*member, error) {
	if policy := &s.Settings.Broker().Groups.Consumer; !policy.MayUpgrade && !policy.MayDowngrade {
		return nil, kerr.InconsistentGroupProtocol
	}
	place, err := g.placeOf(s, want.ID, want.Instance)
	switch {
	case err != nil:
	case req.ProtocolType != classic.ConsumerProtocolType || !slices.ContainsFunc(want.Protocols, g.allSupport):
		err = kerr.InconsistentGroupProtocol
	case want.ID == "":
		if want.ID, err = classic.NewMemberID(s.Random, want); err == nil && want.Instance == nil && req.Version >= idRequiredVersion {
			err = kerr.MemberIDRequired
		}
	// Ids that were given out are not kept, so a dynamic member may come with one that is not known.
	case want.Instance != nil || place != nil:
		_, err = g.classicMember(want.ID, want.Instance)
	case len(want.ID) > classic.MaxTextBytes:
		err = kerr.UnknownMemberID
	}
	if err != nil {
		return nil, err
	}
	next, owned, err := profileOf(s, want)
	if err != nil {
		return nil, kerr.InconsistentGroupProtocol
	}
	if place != nil {
		next.instance, next.rack = place.profile.instance, cmp.Or(next.rack, place.profile.rack)
	}
	m, _ := g.update(s, place, want.ID, next, owned, nil)
	return m, nil
}

func (g *Group) allSupport(p classic.Protocol) bool { return g.support[p.Name] == g.classicMembers }

// profileOf also returns what a classic member owned when it last joined.
func profileOf(s *coordinator.Step, m *classic.Member) (*profile, claim, error) {
	said, err := readSubscription(s.Image, m.Protocols[0].Metadata)
	return &profile{
		instance: m.Instance, rack: said.rack, caller: m.Caller, subscription: said.subscription, rebalanceTimeout: m.RebalanceTimeout,
		classic: &classicProfile{sessionTimeout: m.SessionTimeout, protocols: m.Protocols},
	}, said.owned, err
}

func (g *Group) classicMember(id string, instance *string) (*member, error) {
	m, err := g.identify(id, instance)
	if err == nil && m.profile.classic == nil {
		return nil, kerr.UnknownMemberID
	}
	return m, err
}

func (g *Group) inGeneration(id string, instance *string, generation int32) (*member, error) {
	m, err := g.classicMember(id, instance)
	if err == nil && generation != m.current.epoch {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

// Sync answers with the partitions that a classic member's join has left it.
func (g *Group) Sync(s *coordinator.Step, req *kmsg.SyncGroupRequest, reply classic.SyncReply) {
	m, err := g.inGeneration(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
	case req.ProtocolType != nil && *req.ProtocolType != classic.ConsumerProtocolType,
		req.Protocol != nil && !slices.ContainsFunc(m.profile.classic.protocols, func(p classic.Protocol) bool { return p.Name == *req.Protocol }):
		err = kerr.InconsistentGroupProtocol
	// One that has partitions to revoke learns which only here.
	case m.current.epoch < g.target.number && len(m.current.revoking) == 0:
		g.demand(s, m)
		err = kerr.RebalanceInProgress
	}
	if err != nil {
		reply.Send(s, &kmsg.SyncGroupResponse{ErrorCode: kafkaerr.Code(err)})
		return
	}
	m.Excuse()
	g.renew(s, m)
	reply.Send(s, &kmsg.SyncGroupResponse{
		ProtocolType: new(classic.ConsumerProtocolType), Protocol: cmp.Or(req.Protocol, new(m.profile.classic.protocols[0].Name)),
		MemberAssignment: embeddedAssignment(s.Image, m),
	})
}

// Heartbeat renews a classic member's session, and tells it if a join would move it on. It writes nothing.
func (g *Group) Heartbeat(s *coordinator.Step, req *kmsg.HeartbeatRequest) error {
	m, err := g.inGeneration(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	if g.renew(s, m); g.isBehind(s) {
		g.AdvanceAt(s.Now)
	}
	if c := &m.current; c.epoch < g.target.number || len(c.revoking) > 0 || c.waiting && !g.awaitsOthers(s, m) {
		g.demand(s, m)
		return kerr.RebalanceInProgress
	}
	return nil
}

// Leave removes members of either protocol, each named by its id or its instance id or both, and returns an error for each.
func (g *Group) Leave(s *coordinator.Step, leavers []kmsg.LeaveGroupRequestMember) []error {
	errs, before := make([]error, len(leavers)), len(g.members)
	for i, leaver := range leavers {
		id := leaver.MemberID
		if id == "" && leaver.InstanceID != nil && g.byInstance[*leaver.InstanceID] != nil {
			id = g.byInstance[*leaver.InstanceID].id
		}
		var m *member
		if m, errs[i] = g.identify(id, leaver.InstanceID); errs[i] == nil {
			g.Remove(s, m.id, "it left")
		}
	}
	if len(g.members) < before {
		g.advance(s, true)
	}
	return errs
}
