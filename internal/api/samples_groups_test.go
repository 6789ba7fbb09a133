package api_test

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// quickGroups are settings under which a group costs a test little.
var quickGroups = []string{"offsets.topic.num.partitions=2", "group.initial.rebalance.delay.ms=0", "transaction.state.log.num.partitions=2"}

// allGroupOperations is READ, DELETE, DESCRIBE, DESCRIBE_CONFIGS and ALTER_CONFIGS.
const allGroupOperations = 3400

func findGroups(ids ...string) *kmsg.FindCoordinatorRequest {
	return &kmsg.FindCoordinatorRequest{Version: 6, CoordinatorKey: ids[0], CoordinatorKeys: ids}
}

// find returns the coordinator of the group "g".
func find(n *tn.Node) kmsg.FindCoordinatorResponseCoordinator {
	return tn.Do[*kmsg.FindCoordinatorResponse](n.Client(), findGroups("g")).Coordinators[0]
}

// joinGroup has the last version that needs no second attempt.
func joinGroup(member, metadata string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: "g", MemberID: member, SessionTimeoutMillis: 1_800_000, RebalanceTimeoutMillis: 1_800_000,
		ProtocolType: "test", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: []byte(metadata)}},
	}
}

func syncGroup(member string) *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{
		Version: 5, Group: "g", Generation: 1, MemberID: member, ProtocolType: new("test"), Protocol: new("p"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: member, MemberAssignment: []byte("all")}},
	}
}

// joined makes the group "g" with one member, whose id it returns.
func joined(n *tn.Node) string {
	tn.Code(n.TB, "finding", find(n).ErrorCode, nil)
	resp := tn.Do[*kmsg.JoinGroupResponse](n.Client(), joinGroup("", "wishes"))
	tn.Code(n.TB, "joining", resp.ErrorCode, nil)
	return resp.MemberID
}

func stable(n *tn.Node) string {
	member := joined(n)
	tn.Code(n.TB, "syncing", tn.Do[*kmsg.SyncGroupResponse](n.Client(), syncGroup(member)).ErrorCode, nil)
	return member
}

func commitOffset(group string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 9, Group: group, Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1, Metadata: new("note")}}},
	}}
}

// committed gives the group "g" the offset 2 in partition 0 of "t".
func committed(n *tn.Node) {
	tn.Code(n.TB, "finding", find(n).ErrorCode, nil)
	tn.Code(n.TB, "committing", tn.Do[*kmsg.OffsetCommitResponse](n.Client(), commitOffset("g", 2)).Topics[0].Partitions[0].ErrorCode, nil)
}

func fetchOffsets(partitions ...int32) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{
		Version: 9, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: partitions}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: partitions}}}},
	}
}

func (s sample) after(prepare func(*tn.Node)) sample {
	s.prepare = prepare
	return s
}

func memberSamples() []sample {
	join, sync, beat := joinGroup("", "wishes"), syncGroup(""), &kmsg.HeartbeatRequest{Group: "g", Generation: 1}
	join.InstanceID = new("static")
	leave := &kmsg.LeaveGroupRequest{Group: "g", Members: make([]kmsg.LeaveGroupRequestMember, 1)}
	return []sample{
		sampleOf(findGroups("g"), func(t *testing.T, r *kmsg.FindCoordinatorResponse) {
			got := kmsg.FindCoordinatorResponseCoordinator{Key: "g", NodeID: r.NodeID, Host: r.Host, Port: r.Port, ErrorCode: r.ErrorCode}
			if r.Version >= 4 {
				got = r.Coordinators[0]
			}
			tn.Equal(t, "coordinator", got, kmsg.FindCoordinatorResponseCoordinator{Key: "g", NodeID: 1, Host: tn.NodeIP, Port: 9092})
		}),
		sampleOf(join, func(t *testing.T, r *kmsg.JoinGroupResponse) {
			if r.Version == 4 { // It cannot yet be static.
				tn.Code(t, "joining", r.ErrorCode, kerr.MemberIDRequired)
				return
			}
			tn.Code(t, "joining", r.ErrorCode, nil)
			tn.Equal(t, "generation", []string{*r.Protocol, r.LeaderID, string(r.Members[0].ProtocolMetadata)}, []string{"p", r.MemberID, "wishes"})
		}).after(func(n *tn.Node) { find(n) }),
		sampleOf(sync, func(t *testing.T, r *kmsg.SyncGroupResponse) {
			tn.Equal(t, "assignment", string(r.MemberAssignment), "all")
		}).after(func(n *tn.Node) { *sync = *syncGroup(joined(n)) }),
		sampleOf(beat, func(t *testing.T, r *kmsg.HeartbeatResponse) {
			tn.Code(t, "heartbeat", r.ErrorCode, nil)
		}).after(func(n *tn.Node) { beat.MemberID = stable(n) }),
		sampleOf(leave, func(t *testing.T, r *kmsg.LeaveGroupResponse) {
			tn.Code(t, "leaving", r.ErrorCode, nil)
			tn.Equal(t, "answers for the member", len(r.Members) == 1 && r.Members[0].ErrorCode == 0, r.Version >= 3)
		}).after(func(n *tn.Node) {
			leave.MemberID = stable(n)
			leave.Members[0].MemberID = leave.MemberID
		}),
		sampleOf(&kmsg.DescribeGroupsRequest{Groups: []string{"g"}, IncludeAuthorizedOperations: true}, func(t *testing.T, r *kmsg.DescribeGroupsResponse) {
			g, operations := r.Groups[0], int32(allGroupOperations)
			if r.Version < 3 {
				operations = math.MinInt32
			}
			m := g.Members[0]
			tn.Equal(t, "group", []string{g.State, m.ClientHost, string(m.ProtocolMetadata), string(m.MemberAssignment)}, []string{"Stable", "/" + tn.ClientIP, "wishes", "all"})
			tn.Equal(t, "operations", g.AuthorizedOperations, operations)
		}).after(func(n *tn.Node) { stable(n) }),
	}
}

func offsetSamples(id [16]byte) []sample {
	commit, fetch := commitOffset("g", 3), fetchOffsets(0)
	commit.Topics[0].TopicID, fetch.Groups[0].Topics[0].TopicID = id, id
	erase := &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "t", Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}}}
	samples := []sample{
		sampleOf(commit, func(t *testing.T, r *kmsg.OffsetCommitResponse) {
			tn.Equal(t, "results", r.Topics[0].Partitions, make([]kmsg.OffsetCommitResponseTopicPartition, 1))
			tn.Equal(t, "topic named", r.Topics[0].Topic == "t" || r.Topics[0].TopicID == id, true)
		}),
		sampleOf(fetch, func(t *testing.T, r *kmsg.OffsetFetchResponse) {
			want := kmsg.OffsetFetchResponseTopicPartition{Offset: 2, LeaderEpoch: -1, Metadata: new("note")}
			if r.Version < 8 {
				tn.Equal(t, "offset", r.Topics[0].Partitions[0], want)
			} else {
				tn.Equal(t, "offset", kmsg.OffsetFetchResponseTopicPartition(r.Groups[0].Topics[0].Partitions[0]), want)
			}
		}),
		sampleOf(erase, func(t *testing.T, r *kmsg.OffsetDeleteResponse) {
			tn.Equal(t, "results", r.Topics[0].Partitions, make([]kmsg.OffsetDeleteResponseTopicPartition, 1))
		}),
		sampleOf(&kmsg.ListGroupsRequest{StatesFilter: []string{"empty"}, TypesFilter: []string{"classic"}}, func(t *testing.T, r *kmsg.ListGroupsResponse) {
			tn.Equal(t, "groups", len(r.Groups) == 1 && r.Groups[0].Group == "g", true)
			tn.Equal(t, "has the state", r.Groups[0].GroupState == "Empty", r.Version >= 4)
		}),
		sampleOf(&kmsg.DeleteGroupsRequest{Groups: []string{"g"}}, func(t *testing.T, r *kmsg.DeleteGroupsResponse) {
			tn.Equal(t, "results", r.Groups, []kmsg.DeleteGroupsResponseGroup{{Group: "g"}})
		}),
	}
	for i := range samples {
		samples[i].prepare = committed
	}
	return append(samples, pendingOffsetSample(id))
}

func joinConsumers() *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: "m", RebalanceTimeoutMillis: 60_000, SubscribedTopicNames: []string{"t"},
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func consumerSamples(id [16]byte) []sample {
	describe := &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}, IncludeAuthorizedOperations: true}
	return []sample{
		sampleOf(joinConsumers(), func(t *testing.T, r *kmsg.ConsumerGroupHeartbeatResponse) {
			tn.Code(t, "joining", r.ErrorCode, nil)
			tn.Equal(t, "assignment", r.Assignment.Topics, []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{{TopicID: id, Partitions: []int32{0, 1}}})
		}).after(func(n *tn.Node) { find(n) }),
		sampleOf(describe, func(t *testing.T, r *kmsg.ConsumerGroupDescribeResponse) {
			g := r.Groups[0]
			tn.Equal(t, "group", []string{g.State, g.Members[0].MemberID, g.Members[0].ClientHost}, []string{"Stable", "m", "/" + tn.ClientIP})
			tn.Equal(t, "operations", g.AuthorizedOperations, allGroupOperations)
		}).after(func(n *tn.Node) {
			find(n)
			tn.Do[kmsg.Response](n.Client(), joinConsumers())
		}),
	}
}
