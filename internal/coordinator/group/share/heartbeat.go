package share

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/coordinator/group/roster"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

const (
	// JoinEpoch is that of a member that joins, or starts again.
	JoinEpoch  = 0
	leaveEpoch = -1
	// maxTopics bounds the topics that one member names, and maxSubscriptions their sum over a group, since one step writes a whole target.
	maxTopics, maxSubscriptions = 10_000, 200_000
	// soon is the heartbeat interval while a job may bring new partitions.
	soon = 200 * time.Millisecond
)

// Answer is the outcome of a heartbeat.
type Answer struct {
	*kmsg.ShareGroupHeartbeatResponse
	// Await is set if the same join would get a better answer after that job.
	Await *Job
}

// Refused returns the answer to a heartbeat that has failed.
func Refused(err error) Answer {
	return Answer{ShareGroupHeartbeatResponse: &kmsg.ShareGroupHeartbeatResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}}
}

// CheckHeartbeat refuses what no group would accept.
func CheckHeartbeat(req *kmsg.ShareGroupHeartbeatRequest) error {
	blank := func(text string) bool { return strings.TrimSpace(text) == "" }
	tooLong := func(text string) bool { return len(text) > classic.MaxTextBytes }
	switch {
	case blank(req.GroupID) || blank(req.MemberID) || req.RackID != nil && blank(*req.RackID):
		return kafkaerr.New(kerr.InvalidRequest, "the group id, the member id or the rack is empty")
	case tooLong(req.GroupID) || tooLong(req.MemberID) || tooLong(codec.OrEmpty(req.RackID)) || slices.ContainsFunc(req.SubscribedTopicNames, tooLong):
		return kafkaerr.New(kerr.InvalidRequest, "an id or a name has more than %d bytes", classic.MaxTextBytes)
	case req.MemberEpoch < leaveEpoch:
		return kafkaerr.New(kerr.InvalidRequest, "the member epoch is below -1")
	case req.MemberEpoch == JoinEpoch && len(req.SubscribedTopicNames) == 0:
		return kafkaerr.New(kerr.InvalidRequest, "a member that joins must give its topics")
	case len(req.SubscribedTopicNames) > maxTopics:
		return kafkaerr.New(kerr.InvalidRequest, "a member may name at most %d topics", maxTopics)
	}
	return nil
}

// Beat takes a heartbeat that has passed CheckHeartbeat. One that it refuses changes nothing.
func (g *Group) Beat(s *coordinator.Step, caller coordinator.Caller, req *kmsg.ShareGroupHeartbeatRequest) Answer {
	joins := req.MemberEpoch == JoinEpoch
	if joins && g.job != nil && g.job.exclusive {
		answer := Refused(errBusy)
		answer.Await = g.job
		return answer
	}
	if err := g.admit(s, req); err != nil {
		return Refused(err)
	}
	answer := Answer{ShareGroupHeartbeatResponse: &kmsg.ShareGroupHeartbeatResponse{MemberID: new(req.MemberID), MemberEpoch: req.MemberEpoch}}
	if req.MemberEpoch == leaveEpoch {
		g.Remove(s, req.MemberID, "it left")
		g.advance(s, true)
		return answer
	}
	g.advance(s, g.update(s, caller, req))
	m := g.members[req.MemberID]
	g.Renew(s, m, g.settings(s).SessionTimeout)
	// A member that has missed an answer repeats its topics, or comes with the epoch before it.
	missed := req.SubscribedTopicNames != nil || req.MemberEpoch != m.epoch
	if changed := g.reconcile(s, m, req.MemberEpoch); changed || missed {
		answer.Assignment = &kmsg.ShareGroupHeartbeatResponseAssignment{}
		for _, id := range m.assigned.Topics() {
			answer.Assignment.TopicPartitions = append(answer.Assignment.TopicPartitions,
				kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{TopicID: id, Partitions: m.assigned[id]})
		}
	}
	answer.MemberEpoch, answer.HeartbeatIntervalMillis = m.epoch, int32(g.interval(s).Milliseconds())
	if joins {
		answer.Await = g.job
	}
	return answer
}

// interval calls a member back early if there is about to be a new target.
func (g *Group) interval(s *coordinator.Step) time.Duration {
	usual := g.settings(s).HeartbeatInterval
	switch due := g.NextAdvance(); {
	case g.job != nil:
		return min(usual, soon)
	case !due.IsZero():
		return min(usual, due.Sub(s.Now)+time.Millisecond)
	}
	return usual
}

func (g *Group) admit(s *coordinator.Step, req *kmsg.ShareGroupHeartbeatRequest) error {
	m, limit := g.members[req.MemberID], s.Settings.Broker().Shares.MaxSize
	switch {
	case m == nil && req.MemberEpoch != JoinEpoch:
		return kafkaerr.New(kerr.UnknownMemberID, "group %s has no member %s", g.id, req.MemberID)
	case m == nil && g.Size() >= limit:
		return kafkaerr.New(kerr.GroupMaxSizeReached, "the group has reached group.share.max.size, which is %d", limit)
	// The answer that raised its epoch may have been lost.
	case req.MemberEpoch > JoinEpoch && req.MemberEpoch != m.epoch && req.MemberEpoch != m.previous:
		return kafkaerr.New(kerr.FencedMemberEpoch, "member %s is at epoch %d, not %d: it must join again", m.id, m.epoch, req.MemberEpoch)
	case req.MemberEpoch == leaveEpoch || req.SubscribedTopicNames == nil:
		return nil
	}
	keyBytes, subscriptions := len(g.id)+len(req.MemberID), len(req.SubscribedTopicNames)
	for _, other := range g.members {
		if other != m {
			keyBytes, subscriptions = keyBytes+len(g.id)+len(other.id), subscriptions+len(other.profile.topics)
		}
	}
	switch {
	case keyBytes > roster.MaxKeyBytes:
		return roster.ErrKeyBytes
	case subscriptions > maxSubscriptions:
		return kafkaerr.New(kerr.GroupMaxSizeReached, "the members' lists of topics may have at most %d names in all", maxSubscriptions)
	}
	return nil
}

// update takes all that a member has said, and reports whether it is new or has other topics. A null field is unchanged.
func (g *Group) update(s *coordinator.Step, caller coordinator.Caller, req *kmsg.ShareGroupHeartbeatRequest) (resubscribed bool) {
	var old profile
	if m := g.members[req.MemberID]; m != nil {
		old = *m.profile
	}
	next := profile{rack: cmp.Or(codec.OrEmpty(req.RackID), old.rack), caller: caller, topics: old.topics}
	if req.SubscribedTopicNames != nil {
		next.topics = sortedSet(req.SubscribedTopicNames)
		resubscribed = !slices.Equal(next.topics, old.topics)
	}
	if resubscribed || next.rack != old.rack || next.caller != old.caller {
		g.write(s, profileKind, req.MemberID, next.encode())
	}
	return resubscribed
}

// reconcile gives a member its target, but for topics that have been deleted or dropped since that was computed.
// known is the epoch that the member has heard of. It reports whether the member's partitions changed.
func (g *Group) reconcile(s *coordinator.Step, m *member, known int32) bool {
	next := assign.Assignment{}
	for id, indexes := range m.target {
		if topic := s.Image.TopicByID(id); topic != nil && m.profile.names(topic.Name) {
			next[id] = indexes
		}
	}
	changed := !next.Equal(m.assigned)
	if changed || m.epoch != g.target.number {
		g.write(s, currentKind, m.id, encodeCurrent(g.target.number, known, next))
	}
	return changed
}
