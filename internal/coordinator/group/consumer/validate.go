package consumer

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator/group/classic"
	"github.com/klamm-io/klamm/internal/coordinator/group/codec"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

const (
	// JoinEpoch is that of a member that joins, or starts again with nothing.
	JoinEpoch = 0
	// A member with leaveEpoch goes for good. A static one with awayEpoch keeps its place for a session.
	leaveEpoch, awayEpoch = -1, -2
	// unchanged is a rebalance time-out that the member does not repeat.
	unchanged = -1
	// ownIDVersion is that of ConsumerGroupHeartbeat from which members choose their ids.
	ownIDVersion = 1
	// maxTopics bounds the topics that one member names.
	maxTopics = 100_000
)

// CheckEnabled refuses if the protocol is turned off.
func CheckEnabled(settings *config.ConsumerGroupSettings) error {
	if !settings.Enabled {
		return kafkaerr.New(kerr.UnsupportedVersion, "group.coordinator.rebalance.protocols does not include consumer")
	}
	return nil
}

// CheckHeartbeat refuses what no group would accept.
func CheckHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest, settings *config.ConsumerGroupSettings) error {
	if err := CheckEnabled(settings); err != nil {
		return err
	}
	if fault := faultOf(req); fault != "" {
		return kafkaerr.New(kerr.InvalidRequest, "%s", fault)
	}
	tooLong := func(text string) bool { return len(text) > classic.MaxTextBytes }
	switch {
	case slices.ContainsFunc([]string{req.Group, req.MemberID, codec.OrEmpty(req.InstanceID), codec.OrEmpty(req.RackID), codec.OrEmpty(req.ServerAssignor)}, tooLong),
		slices.ContainsFunc(req.SubscribedTopicNames, tooLong):
		return kafkaerr.New(kerr.InvalidRequest, "an id or a name has more than %d bytes", classic.MaxTextBytes)
	case len(req.SubscribedTopicNames) > maxTopics:
		return kafkaerr.New(kerr.InvalidRequest, "a member may name at most %d topics", maxTopics)
	case req.ServerAssignor != nil && !slices.Contains(settings.Assignors, *req.ServerAssignor):
		return kafkaerr.New(kerr.UnsupportedAssignor, "the assignor %.100q is not one of %s", *req.ServerAssignor, strings.Join(settings.Assignors, ", "))
	case codec.OrEmpty(req.SubscribedTopicRegex) != "" && req.MemberEpoch >= JoinEpoch:
		if _, err := parseRegex(*req.SubscribedTopicRegex); err != nil {
			return kafkaerr.New(kerr.InvalidRegularExpression, "the subscription's regular expression is not valid: %w", err)
		}
	}
	return nil
}

func faultOf(req *kmsg.ConsumerGroupHeartbeatRequest) string {
	blank := func(text *string) bool { return text != nil && strings.TrimSpace(*text) == "" }
	joins := req.MemberEpoch == JoinEpoch
	switch {
	case blank(&req.MemberID) && (req.Version >= ownIDVersion || req.MemberEpoch > JoinEpoch || req.MemberEpoch == leaveEpoch):
		return "the member id is empty"
	case blank(&req.Group):
		return "the group id is empty"
	case blank(req.InstanceID):
		return "the instance id is empty"
	case blank(req.RackID):
		return "the rack is empty"
	case joins && req.RebalanceTimeoutMillis == unchanged:
		return "a member that joins must give its rebalance time-out"
	case joins && (req.Topics == nil || len(req.Topics) > 0):
		return "a member that joins must give an empty list of partitions"
	case joins && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		return "a member that joins must give its topics or a regular expression"
	case req.MemberEpoch == awayEpoch && req.InstanceID == nil:
		return "only a member with an instance id can leave for a while"
	case req.MemberEpoch < awayEpoch:
		return "the member epoch is below -2"
	}
	return ""
}
