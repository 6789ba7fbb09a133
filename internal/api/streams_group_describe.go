package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group/streams"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

var streamsGroupDescribeLayout = layout{values(text()), fixed(1), fixed(1).from(1)}

// descriptionNotStored answers a caller who wants the processors of a topology, which members are never asked for.
const descriptionNotStored = 1

func handleStreamsGroupDescribe(ctx context.Context, c *call, req *kmsg.StreamsGroupDescribeRequest, resp *kmsg.StreamsGroupDescribeResponse) {
	resp.Groups = eachID(ctx, req.Groups, func(ctx context.Context, id string) kmsg.StreamsGroupDescribeResponseGroup {
		out, err := c.describeStreams(ctx, id)
		if c.count(out.ErrorCode); err != nil {
			out.Group = id
			out.ErrorCode, out.ErrorMessage = c.explain(err)
		}
		if req.IncludeTopologyDescription && out.ErrorCode == 0 {
			out.TopologyDescriptionStatus = descriptionNotStored
		}
		out.AuthorizedOperations = c.operationsIf(req.IncludeAuthorizedOperations && out.ErrorCode == 0, kmsg.ACLResourceTypeGroup, id)
		return out
	})
}

// describeStreams shows nothing of a group whose topology has a topic that the caller may not describe.
func (c *call) describeStreams(ctx context.Context, id string) (none kmsg.StreamsGroupDescribeResponseGroup, err error) {
	if err := streams.CheckEnabled(&c.Settings().Broker().Groups.Streams); err != nil {
		return none, err
	}
	if err := c.needGroup(kmsg.ACLOperationDescribe, id); err != nil {
		return none, err
	}
	out := c.Groups.DescribeStreams(ctx, id)
	if out.Topology == nil {
		return out, nil
	}
	for _, p := range out.Topology.Subtopologies {
		names := slices.Concat(p.SourceTopics, p.RepartitionSinkTopics)
		for _, topic := range slices.Concat(p.RepartitionSourceTopics, p.StateChangelogTopics) {
			names = append(names, topic.Topic)
		}
		if slices.ContainsFunc(names, func(name string) bool { return !c.may(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, name) }) {
			return none, kafkaerr.New(kerr.TopicAuthorizationFailed, "the group's topology has a topic that the caller may not describe")
		}
	}
	return out, nil
}
