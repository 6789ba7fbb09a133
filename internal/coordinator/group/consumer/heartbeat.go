package consumer

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Refused returns the answer to a heartbeat that has failed.
func Refused(err error) *kmsg.ConsumerGroupHeartbeatResponse {
	return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
}

// Beat takes a heartbeat that has passed CheckHeartbeat. One that it refuses changes nothing.
func (g *Group) Beat(s *coordinator.Step, caller coordinator.Caller, sees Sight, req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	if req.MemberEpoch < JoinEpoch {
		return g.depart(s, req)
	}
	id := req.MemberID
	if id == "" {
		drawn, err := metadata.NewID(s.Random)
		if err != nil {
			return nil, kafkaerr.New(kerr.CoordinatorNotAvailable, "drawing a member id: %w", err)
		}
		id = drawn.String()
	}
	place, err := g.admit(s, id, req)
	if err != nil {
		return nil, err
	}
	next := profileAfter(place, caller, req)
	if regex := next.subscription.regex; regex != "" && g.regexes[regex] == 0 && len(g.regexes) >= maxRegexes {
		return nil, kafkaerr.New(kerr.InvalidRegularExpression, "a group may have at most %d different regular expressions", maxRegexes)
	}
	m, changed := g.update(s, place, id, &next, req.Topics, sees)
	resp := &kmsg.ConsumerGroupHeartbeatResponse{
		MemberID: new(id), MemberEpoch: m.current.epoch, HeartbeatIntervalMillis: int32(g.settings(s).HeartbeatInterval.Milliseconds()),
	}
	// A member that has missed an answer repeats all of its fields, or comes with the epoch before it.
	isFull := req.RebalanceTimeoutMillis != unchanged && req.Topics != nil && (req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
	if changed || isFull || req.Topics != nil && req.MemberEpoch != m.current.epoch {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
		assigned := m.current.assigned.byTopic()
		for _, topic := range assigned.Topics() {
			resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: assigned[topic]})
		}
	}
	return resp, nil
}

// admit returns the place of a heartbeat's sender, as placeOf does.
func (g *Group) admit(s *coordinator.Step, id string, req *kmsg.ConsumerGroupHeartbeatRequest) (*member, error) {
	if req.MemberEpoch == JoinEpoch {
		place, err := g.placeOf(s, id, req.InstanceID)
		switch {
		case place == nil || place.id == id:
		case place.profile.classic == nil && place.current.epoch != awayEpoch:
			return nil, kafkaerr.New(kerr.UnreleasedInstanceID, "the instance id %s is in use by member %s", *req.InstanceID, place.id)
		case g.members[id] != nil:
			return nil, kafkaerr.New(kerr.FencedInstanceID, "member %s is in the group already, without the instance id %s", id, *req.InstanceID)
		}
		return place, err
	}
	m, err := g.identify(id, req.InstanceID)
	switch {
	case err != nil:
		return nil, err
	case m.profile.classic != nil:
		return nil, kafkaerr.New(kerr.UnknownMemberID, "member %s uses the classic protocol", id)
	case req.MemberEpoch == m.current.epoch:
	// The answer that raised its epoch may have been lost.
	case req.MemberEpoch > m.current.epoch || req.MemberEpoch != m.current.previous || !claim(req.Topics).isWithin(m.current.assigned):
		return nil, kafkaerr.New(kerr.FencedMemberEpoch, "member %s is at epoch %d, not %d: it must give up its partitions and join again", id, m.current.epoch, req.MemberEpoch)
	}
	return m, nil
}

// profileAfter lays a heartbeat over what is known. A null field is unchanged.
func profileAfter(place *member, caller coordinator.Caller, req *kmsg.ConsumerGroupHeartbeatRequest) (next profile) {
	if place != nil {
		next = *place.profile
	} else {
		next.subscription = &subscription{}
	}
	next.caller, next.classic, next.instance = caller, nil, cmp.Or(req.InstanceID, next.instance)
	next.rack, next.assignor = cmp.Or(codec.OrEmpty(req.RackID), next.rack), cmp.Or(codec.OrEmpty(req.ServerAssignor), next.assignor)
	if req.RebalanceTimeoutMillis != unchanged {
		next.rebalanceTimeout = codec.Millis(req.RebalanceTimeoutMillis)
	}
	names, regex := next.subscription.names, next.subscription.regex
	if req.SubscribedTopicRegex != nil {
		regex = *req.SubscribedTopicRegex
	}
	if req.SubscribedTopicNames != nil && !slices.Equal(names, req.SubscribedTopicNames) {
		next.subscription = newSubscription(req.SubscribedTopicNames, regex)
	} else if regex != next.subscription.regex {
		next.subscription = newSubscription(names, regex)
	}
	return next
}

func (g *Group) depart(s *coordinator.Step, req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	m, err := g.identify(req.MemberID, req.InstanceID)
	switch {
	case err != nil:
		return nil, err
	case req.MemberEpoch == leaveEpoch || m.profile.classic != nil:
		g.Remove(s, m.id, "it left")
		g.advance(s, true)
	default:
		// Its next process starts from epoch 0, and may commit these partitions from then on.
		away := current{epoch: awayEpoch, previous: m.current.previous, assigned: holding{}}
		for p := range m.current.assigned {
			away.assigned[p] = JoinEpoch
		}
		g.write(s, currentKind, m.id, away.encode())
		m.Excuse()
	}
	return &kmsg.ConsumerGroupHeartbeatResponse{MemberID: new(req.MemberID), MemberEpoch: req.MemberEpoch}, nil
}
