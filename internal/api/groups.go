package api

import (
	"context"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/wire"
)

func groupAPIs() []*endpoint {
	small, large := wire.Spec{MaxBytes: smallRequest}, wire.Spec{MaxBytes: largeRequest}
	overlapping := wire.Spec{MaxBytes: largeRequest, Overlaps: true}
	return []*endpoint{
		{key: kmsg.OffsetCommit, maxVersion: 10, Spec: overlapping, layout: offsetCommitLayout, handle: custom(handleOffsetCommit)},
		{key: kmsg.OffsetFetch, maxVersion: 10, Spec: large, layout: offsetFetchLayout, handle: plain(handleOffsetFetch)},
		{key: kmsg.FindCoordinator, maxVersion: 6, Spec: large, layout: findCoordinatorLayout, handle: plain(handleFindCoordinator)},
		{key: kmsg.JoinGroup, maxVersion: 9, Spec: large, fromMember: true, layout: joinGroupLayout, handle: plain(handleJoinGroup)},
		{key: kmsg.Heartbeat, maxVersion: 4, Spec: large, layout: heartbeatLayout, handle: plain(handleHeartbeat)},
		{key: kmsg.LeaveGroup, maxVersion: 5, Spec: large, layout: leaveGroupLayout, handle: plain(handleLeaveGroup)},
		{key: kmsg.SyncGroup, maxVersion: 5, Spec: large, fromMember: true, layout: syncGroupLayout, handle: plain(handleSyncGroup)},
		{key: kmsg.DescribeGroups, maxVersion: 6, Spec: large, layout: describeGroupsLayout, handle: plain(handleDescribeGroups)},
		{key: kmsg.ListGroups, maxVersion: 5, Spec: small, layout: listGroupsLayout, handle: plain(handleListGroups)},
		{key: kmsg.DeleteGroups, maxVersion: 3, Spec: large, layout: deleteGroupsLayout, handle: plain(handleDeleteGroups)},
		{key: kmsg.TxnOffsetCommit, maxVersion: 6, Spec: large, layout: txnOffsetCommitLayout, handle: plain(handleTxnOffsetCommit)},
		{key: kmsg.OffsetDelete, Spec: large, layout: offsetDeleteLayout, handle: plain(handleOffsetDelete)},
		{key: kmsg.ConsumerGroupHeartbeat, maxVersion: 1, Spec: large, fromMember: true, layout: consumerGroupHeartbeatLayout, handle: plain(handleConsumerGroupHeartbeat)},
		{key: kmsg.ConsumerGroupDescribe, maxVersion: 1, Spec: large, layout: consumerGroupDescribeLayout, handle: plain(handleConsumerGroupDescribe)},
		{key: kmsg.StreamsGroupHeartbeat, maxVersion: 1, Spec: large, fromMember: true, layout: streamsGroupHeartbeatLayout, handle: plain(handleStreamsGroupHeartbeat)},
		{key: kmsg.StreamsGroupDescribe, maxVersion: 1, Spec: large, layout: streamsGroupDescribeLayout, handle: plain(handleStreamsGroupDescribe)},
		{key: kmsg.ShareGroupHeartbeat, minVersion: 1, maxVersion: 1, Spec: large, fromMember: true, layout: shareGroupHeartbeatLayout, handle: plain(handleShareGroupHeartbeat)},
		{key: kmsg.ShareGroupDescribe, minVersion: 1, maxVersion: 1, Spec: large, layout: shareGroupDescribeLayout, handle: plain(handleShareGroupDescribe)},
		{key: kmsg.DescribeShareGroupOffsets, maxVersion: 1, Spec: large, layout: describeShareOffsetsLayout, handle: plain(handleDescribeShareOffsets)},
		{key: kmsg.AlterShareGroupOffsets, Spec: large, layout: alterShareOffsetsLayout, handle: plain(handleAlterShareOffsets)},
		{key: kmsg.DeleteShareGroupOffsets, Spec: large, layout: deleteShareOffsetsLayout, handle: plain(handleDeleteShareOffsets)},
	}
}

func callerOf(frame *wire.Request) coordinator.Caller {
	caller := coordinator.Caller{ClientID: string(frame.ClientID)}
	if host, _, err := net.SplitHostPort(frame.RemoteAddress()); err == nil {
		caller.Host = "/" + host
	}
	return caller
}

// park returns the context of a request that may wait for a whole rebalance,
// which ends if its client hangs up. The only honest request that is heavy is
// the SyncGroup of a large group's leader, and that waits for nothing but its write.
func (c *call) park(ctx context.Context) (parked context.Context, stop func()) {
	if c.heavy() {
		return context.WithTimeout(ctx, c.Settings().Broker().Groups.CommitTimeout)
	}
	return c.frame.Watch(ctx)
}

// eachID answers for each id once, since a name of a few bytes can stand
// for a large answer. All of them together get one time-out.
func eachID[T any](ctx context.Context, ids []string, answer func(context.Context, string) T) (answers []T) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	for _, id := range firstOfEach(ids, func(id string) string { return id }) {
		answers = append(answers, answer(ctx, id))
	}
	return answers
}

// needAssigned refuses to describe a group that is assigned a topic which the caller may not describe, without naming that.
func (c *call) needAssigned(topic string) error {
	if c.may(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic) {
		return nil
	}
	return kafkaerr.New(kerr.TopicAuthorizationFailed, "the group is assigned a topic that the caller may not describe")
}

// checkConsumerProtocol gives the error on which clients fall back to classic groups.
func (c *call) checkConsumerProtocol() error {
	if c.Settings().Broker().Groups.Consumer.Enabled {
		return nil
	}
	return kafkaerr.New(kerr.UnsupportedVersion, "group.coordinator.rebalance.protocols does not include consumer")
}
