package classic

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

const (
	// MaxTextBytes is the most that a record can hold of an id or a name.
	MaxTextBytes = math.MaxInt16
	// maxPrefixBytes bounds the part of a member's id that comes from its client.
	maxPrefixBytes = 1000
	// maxPending bounds the ids that are given out and not yet used.
	maxPending = 100_000
	// newMemberPatience is how long a first join may wait.
	newMemberPatience = 5 * time.Minute

	// The versions of JoinGroup from which a member first asks for an id, and can lead without assigning.
	idRequiredVersion, skipAssignmentVersion = 4, 9
)

// CheckJoin refuses what no group would accept.
func CheckJoin(req *kmsg.JoinGroupRequest, settings *config.GroupSettings) error {
	tooLong := func(p kmsg.JoinGroupRequestProtocol) bool { return len(p.Name) > MaxTextBytes }
	switch session := millis(req.SessionTimeoutMillis); {
	case session < settings.MinSessionTimeout || session > settings.MaxSessionTimeout:
		return kerr.InvalidSessionTimeout
	case len(req.ProtocolType) > MaxTextBytes || req.InstanceID != nil && len(*req.InstanceID) > MaxTextBytes || slices.ContainsFunc(req.Protocols, tooLong):
		return kerr.InvalidRequest
	}
	return nil
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

// MemberOf returns the member that a request describes. It shares no bytes with it.
func MemberOf(caller coordinator.Caller, req *kmsg.JoinGroupRequest) Member {
	m := Member{ID: req.MemberID, Instance: req.InstanceID, Caller: caller, SessionTimeout: millis(req.SessionTimeoutMillis)}
	if m.RebalanceTimeout = millis(req.RebalanceTimeoutMillis); req.Version == 0 || m.RebalanceTimeout < 0 {
		m.RebalanceTimeout = m.SessionTimeout
	}
	listed := map[string]bool{}
	for _, p := range req.Protocols {
		if !listed[p.Name] {
			listed[p.Name], m.Protocols = true, append(m.Protocols, Protocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
		}
	}
	return m
}

// NewMemberID returns the instance id, or else the client's, followed by a random UUID.
func NewMemberID(random io.Reader, m *Member) (string, error) {
	var id [16]byte
	if _, err := io.ReadFull(random, id[:]); err != nil {
		return "", kafkaerr.New(kerr.CoordinatorNotAvailable, "drawing a member id: %w", err)
	}
	prefix := m.Caller.ClientID
	if m.Instance != nil {
		prefix = *m.Instance
	}
	prefix = strings.ToValidUTF8(prefix[:min(len(prefix), maxPrefixBytes)], "")
	return fmt.Sprintf("%s-%x-%x-%x-%x-%x", prefix, id[:4], id[4:6], id[6:8], id[8:10], id[10:]), nil
}

// RefusedJoin returns the answer to a join that has failed.
func RefusedJoin(memberID string, err error) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: kafkaerr.Code(err), Generation: -1, MemberID: memberID}
}

// Join answers now, or when the next generation begins.
func (g *Group) Join(s *coordinator.Step, caller coordinator.Caller, req *kmsg.JoinGroupRequest, reply JoinReply) {
	want := MemberOf(caller, req)
	var err error
	switch {
	case !g.hasRoom(s, &want):
		if m := g.members.byID[want.ID]; m != nil {
			g.drop(s, m, "the group is over group.max.size")
		}
		want.ID, err = "", kerr.GroupMaxSizeReached
	case !g.members.fits(&want):
		err = kerr.GroupMaxSizeReached
	case !g.accepts(req.ProtocolType, want.Protocols):
		err = kerr.InconsistentGroupProtocol
	case want.ID == "":
		err = g.joinNew(s, req, &want, reply)
	case !g.pending[want.ID].IsZero() && want.Instance == nil:
		delete(g.pending, want.ID)
		g.admit(s, req.ProtocolType, want, reply)
	default:
		err = g.rejoin(s, want, reply)
	}
	if err != nil {
		reply.Send(s, RefusedJoin(want.ID, err))
	}
}

func (g *Group) hasRoom(s *coordinator.Step, want *Member) bool {
	limit, m := s.Settings.Broker().Groups.MaxSize, g.members.placeOf(want)
	// During a rebalance the first to join get the places, which is how an oversized group shrinks.
	if g.state == Preparing {
		return m != nil && m.joining != nil || g.members.joined < limit
	}
	return m != nil || len(g.members.list) < limit
}

func (g *Group) accepts(protocolType string, protocols []Protocol) bool {
	if len(g.members.list) == 0 {
		return protocolType != "" && len(protocols) > 0
	}
	return protocolType == g.protocolType && slices.ContainsFunc(protocols, g.members.allSupport)
}

func (g *Group) joinNew(s *coordinator.Step, req *kmsg.JoinGroupRequest, want *Member, reply JoinReply) (err error) {
	if want.ID, err = NewMemberID(s.Random, want); err != nil {
		return err
	}
	switch {
	case want.Instance != nil && g.members.byInstance[*want.Instance] != nil:
		g.replace(s, *want, req.Version >= skipAssignmentVersion, reply)
	case want.Instance != nil || req.Version < idRequiredVersion:
		g.admit(s, req.ProtocolType, *want, reply)
	case len(g.pending) >= maxPending:
		want.ID = ""
		return kerr.GroupMaxSizeReached
	default:
		g.pending[want.ID] = g.wakeAt(s.Now.Add(want.SessionTimeout))
		return kerr.MemberIDRequired
	}
	return nil
}

func (g *Group) admit(s *coordinator.Step, protocolType string, want Member, reply JoinReply) {
	m := &member{Member: want, isNew: true, expires: g.wakeAt(s.Now.Add(newMemberPatience))}
	g.members.add(m)
	g.protocolType, g.leader = protocolType, cmp.Or(g.leader, m.ID)
	if g.gathering != nil {
		g.gathering.grew = true
	}
	g.awaitGeneration(s, m, reply, "a member joined")
}

func (g *Group) rejoin(s *coordinator.Step, want Member, reply JoinReply) error {
	m, err := g.identify(want.ID, want.Instance)
	if err != nil {
		return err
	}
	same := slices.EqualFunc(m.Protocols, want.Protocols, func(a, b Protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) })
	// A member that missed its answer gets it again. A stable group's leader rejoins to assign anew.
	if same && (g.state == Completing || g.state == Stable && m.ID != g.leader) {
		reply.Send(s, g.joined(m))
		return nil
	}
	g.update(m, want)
	g.awaitGeneration(s, m, reply, "a member rejoined")
	return nil
}

func (g *Group) update(m *member, want Member) {
	g.members.setProtocols(m, want.Protocols)
	m.SessionTimeout, m.RebalanceTimeout, m.Caller = want.SessionTimeout, want.RebalanceTimeout, want.Caller
	g.members.resize(m, m.Size())
}

// replace gives a static member's place to its new process, without a rebalance if the group is stable.
func (g *Group) replace(s *coordinator.Step, want Member, maySkip bool, reply JoinReply) {
	m, oldLeader := g.members.byInstance[*want.Instance], g.leader
	g.endWaits(s, m, kerr.FencedInstanceID)
	if g.leader == m.ID {
		g.leader = want.ID
	}
	g.members.rename(m, want.ID)
	g.update(m, want)
	g.renew(s, m)
	// An assignment being computed names the old id, so only a stable group can go on.
	if g.state != Stable || g.members.vote() != g.protocol {
		g.awaitGeneration(s, m, reply, "a static member came back")
		return
	}
	// The old process may have owed a rejoin: as the leader, for new partitions, or as a cooperative member, for those that it gave up.
	if g.readSubscriptions(); g.hasUnassigned(s.Image) {
		g.awaitGeneration(s, m, reply, "a static member came back to partitions that nobody has")
		return
	}
	g.store(s)
	answer := g.joined(m)
	if answer.SkipAssignment = maySkip && g.leader == m.ID; !maySkip {
		// An older client that learnt that it leads would compute an assignment which nobody takes.
		answer.LeaderID, answer.Members = oldLeader, nil
	}
	reply.Send(s, answer)
}

// joined returns a member's answer for the current generation.
func (g *Group) joined(m *member) *kmsg.JoinGroupResponse {
	answer := &kmsg.JoinGroupResponse{Generation: g.generation, ProtocolType: new(g.protocolType), Protocol: new(g.protocol), LeaderID: g.leader, MemberID: m.ID}
	if m.ID == g.leader {
		for _, other := range g.members.list {
			answer.Members = append(answer.Members, kmsg.JoinGroupResponseMember{MemberID: other.ID, InstanceID: other.Instance, ProtocolMetadata: other.metadata(g.protocol)})
		}
	}
	return answer
}
