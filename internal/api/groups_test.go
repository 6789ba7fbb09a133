package api_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func runGroups(t *testing.T, test func(*testing.T, *tn.Node), settings ...string) {
	t.Helper()
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		furnish(n)
		test(t, n)
	}, slices.Concat(quickGroups, settings)...)
}

func TestMalformedKeysAndOtherKindsHaveNoCoordinator(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		for kind, want := range map[int8]*kerr.Error{2: kerr.InvalidRequest, 3: kerr.InvalidRequest} {
			req := findGroups("a", "b")
			req.CoordinatorType = kind
			found := tn.Do[*kmsg.FindCoordinatorResponse](n.Client(), req).Coordinators[1]
			tn.Code(t, "finding", found.ErrorCode, want)
			tn.Equal(t, "names no node, and says why", found.Key == "b" && found.NodeID == -1 && found.ErrorMessage != nil, true)
		}
		tn.Equal(t, "offsets topic", n.Image().Topic(group.Topic), nil)
	})
}

func TestOldVersionsCarryErrorsWhereTheyCan(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		fetched := tn.Do[*kmsg.OffsetFetchResponse](n.Client(), tn.At(1, fetchOffsets(0))).Topics[0].Partitions[0]
		tn.Code(t, "a partition in OffsetFetch 1", fetched.ErrorCode, kerr.NotCoordinator)
		tn.Equal(t, "its offset", fetched.Offset, -1)
		whole := tn.Do[*kmsg.OffsetFetchResponse](n.Client(), tn.At(2, fetchOffsets(0)))
		tn.Code(t, "OffsetFetch 2", whole.ErrorCode, kerr.NotCoordinator)
		tn.Equal(t, "its topics", len(whole.Topics), 0)
		tn.Equal(t, "protocol in JoinGroup 6", tn.Do[*kmsg.JoinGroupResponse](n.Client(), tn.At(6, joinGroup("", ""))).Protocol, new(""))
		tn.Equal(t, "protocol in JoinGroup 7", tn.Do[*kmsg.JoinGroupResponse](n.Client(), tn.At(7, joinGroup("", ""))).Protocol, nil)
		stable(n)
		left := tn.Do[*kmsg.LeaveGroupResponse](n.Client(), &kmsg.LeaveGroupRequest{Version: 2, Group: "g", MemberID: "stranger"})
		tn.Code(t, "LeaveGroup 2", left.ErrorCode, kerr.UnknownMemberID)
	})
}

func TestNoTopicsDiffersFromAllTopics(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		committed(n)
		count := func(version int16, topics []kmsg.OffsetFetchRequestTopic) int {
			return len(tn.Do[*kmsg.OffsetFetchResponse](n.Client(), &kmsg.OffsetFetchRequest{Version: version, Group: "g", Topics: topics}).Topics)
		}
		tn.Equal(t, "topics", []int{count(1, nil), count(2, nil), count(2, []kmsg.OffsetFetchRequestTopic{})}, []int{0, 1, 0})
	})
}

func TestRepeatsInARequestAreAnsweredOnce(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		committed(n)
		fetch := fetchOffsets(0, 0, 1, 0)
		fetch.Groups = slices.Repeat(fetch.Groups, 100)
		groups := tn.Do[*kmsg.OffsetFetchResponse](n.Client(), fetch).Groups
		tn.Equal(t, "groups, topics and partitions", []int{len(groups), len(groups[0].Topics), len(groups[0].Topics[0].Partitions)}, []int{1, 1, 2})
		ids := []string{"g", "other", "g"}
		tn.Equal(t, "described", len(tn.Do[*kmsg.DescribeGroupsResponse](n.Client(), &kmsg.DescribeGroupsRequest{Groups: ids}).Groups), 2)
		tn.Equal(t, "deleted", tn.Do[*kmsg.DeleteGroupsResponse](n.Client(), &kmsg.DeleteGroupsRequest{Groups: ids}).Groups,
			[]kmsg.DeleteGroupsResponseGroup{{Group: "g"}, {Group: "other", ErrorCode: kerr.GroupIDNotFound.Code}})
		list := &kmsg.ListGroupsRequest{Version: 5, StatesFilter: make([]string, 101)}
		tn.Code(t, "listing by too many states", tn.Do[*kmsg.ListGroupsResponse](n.Client(), list).ErrorCode, kerr.InvalidRequest)
	})
}

func TestCommitsOverlapInOrder(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		committed(n)
		const commits = 20
		syncs, c := n.HoldSyncs(group.Topic), n.Dial()
		for offset := range int64(commits) {
			c.Send(commitOffset("g", offset))
		}
		c.Send(fetchOffsets(0))
		c.ExpectSilence(time.Millisecond)
		for finished, begun := 0, syncs.Begun(); finished < begun; finished++ {
			syncs.Finish(nil)
			synctest.Wait()
			begun = syncs.Begun()
		}
		tn.Equal(t, "needed at most two syncs", syncs.Begun() <= 2, true)
		for range commits {
			tn.Code(t, "commit", tn.Next[*kmsg.OffsetCommitResponse](c).Topics[0].Partitions[0].ErrorCode, nil)
		}
		tn.Equal(t, "offset", tn.Next[*kmsg.OffsetFetchResponse](c).Groups[0].Topics[0].Partitions[0].Offset, commits-1)
	}, "offsets.topic.num.partitions=1")
}

func TestAParkedJoinHoldsNoMemoryAndOutlastsTheIdleLimit(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		leader, wishes := stable(n), strings.Repeat("a", 100_000)
		parked := n.Dial()
		parked.Send(joinGroup("", wishes))
		parked.ExpectSilence(time.Minute)
		tn.Equal(t, "memory held", n.Metric("klamm_request_memory_bytes"), 0)
		// This frame is read into the buffer that the parked one has given back.
		members := tn.Do[*kmsg.JoinGroupResponse](n.Dial(), joinGroup(leader, strings.Repeat("b", len(wishes)))).Members
		tn.Equal(t, "the parked member's metadata is intact", string(members[1].ProtocolMetadata) == wishes, true)
		tn.Equal(t, "generation", tn.Next[*kmsg.JoinGroupResponse](parked).Generation, 2)
	}, "connections.max.idle.ms=10000")
}

func TestAParkedJoinEndsWithItsConnectionOrIfHeavy(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		stable(n)
		before, parked := n.Metric("klamm_connections"), n.Dial()
		parked.Send(joinGroup("", ""))
		parked.ExpectSilence(time.Second)
		parked.Hangup()
		synctest.Wait()
		tn.Equal(t, "connections", n.Metric("klamm_connections"), before)

		heavy, began := joinGroup("", ""), time.Now()
		heavy.Protocols = slices.Repeat(heavy.Protocols, 5000)
		tn.Equal(t, "a heavy join fails", tn.Do[*kmsg.JoinGroupResponse](n.Client(), heavy).ErrorCode != 0, true)
		tn.Equal(t, "in time", time.Since(began) <= 5*time.Second, true)
	})
}

func TestTheConsumerProtocolCanBeTurnedOff(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		find(n)
		tn.Code(t, "heartbeat", tn.Do[*kmsg.ConsumerGroupHeartbeatResponse](n.Client(), joinConsumers()).ErrorCode, kerr.UnsupportedVersion)
		describe := &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}}
		tn.Code(t, "describing", tn.Do[*kmsg.ConsumerGroupDescribeResponse](n.Client(), describe).Groups[0].ErrorCode, kerr.UnsupportedVersion)
	}, "group.coordinator.rebalance.protocols=classic")
}

func TestAGroupsOwnSettingsTakeEffectAndLast(t *testing.T) {
	const kind, key = kmsg.ConfigResourceTypeGroupConfig, "consumer.heartbeat.interval.ms"
	runGroups(t, func(t *testing.T, n *tn.Node) {
		n.Set(kind, "g", key+"=7000")
		n.Restart()
		described := tn.Do[*kmsg.DescribeConfigsResponse](n.Client(), describeConfigs(kind, "g", key)).Resources[0].Configs[0]
		tn.Equal(t, "value and source", []any{*described.Value, described.Source}, []any{"7000", kmsg.ConfigSourceGroupConfig})
		listed := tn.Do[*kmsg.ListConfigResourcesResponse](n.Client(), &kmsg.ListConfigResourcesRequest{Version: 1, ResourceTypes: []int8{int8(kind)}})
		tn.Equal(t, "resources", listed.ConfigResources, []kmsg.ListConfigResourcesResponseConfigResource{{Name: "g", Type: int8(kind)}})
		find(n)
		tn.Equal(t, "interval", tn.Do[*kmsg.ConsumerGroupHeartbeatResponse](n.Client(), joinConsumers()).HeartbeatIntervalMillis, 7000)
		for id, want := range map[string]*kerr.Error{"": kerr.InvalidRequest, strings.Repeat("g", 2048): kerr.InvalidConfig, "\xff": nil} {
			tn.Code(t, "altering", tn.Do[*kmsg.IncrementalAlterConfigsResponse](n.Client(), tn.Set(kind, id, key+"=7000")).Resources[0].ErrorCode, want)
		}
	})
}
