package api_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func joinStreams(changelogs ...kmsg.TopicInfo) *kmsg.StreamsGroupHeartbeatRequest {
	none := []kmsg.TaskIDs{}
	return &kmsg.StreamsGroupHeartbeatRequest{
		Group: "g", MemberID: "m", RebalanceTimeoutMillis: 60_000, ProcessID: new("p"), ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
			{SubtopologyID: "0", SourceTopics: []string{"t"}, StateChangelogTopics: changelogs},
		}},
	}
}

func streamsSamples() []sample {
	return []sample{
		sampleOf(joinStreams(), func(t *testing.T, r *kmsg.StreamsGroupHeartbeatResponse) {
			tn.Code(t, "joining", r.ErrorCode, nil)
			tn.Equal(t, "epoch", r.MemberEpoch, 1)
		}).after(func(n *tn.Node) { find(n) }),
		sampleOf(&kmsg.StreamsGroupDescribeRequest{Groups: []string{"g"}, IncludeAuthorizedOperations: true}, func(t *testing.T, r *kmsg.StreamsGroupDescribeResponse) {
			g := r.Groups[0]
			tn.Equal(t, "group", []string{g.State, g.Members[0].ProcessID, g.Members[0].ClientHost}, []string{"Assigning", "p", "/" + tn.ClientIP})
			tn.Equal(t, "operations", g.AuthorizedOperations, allGroupOperations)
		}).after(func(n *tn.Node) {
			find(n)
			tn.Do[kmsg.Response](n.Client(), joinStreams())
		}),
	}
}

func TestAStreamsMemberTakesOverAnEmptyGroupAndGetsItsChangelog(t *testing.T) {
	tn.RunCluster(t, 1, func(t *testing.T, c *tn.Cluster) {
		n := c.Node(1)
		c.Create("t", []int32{1})
		committed(n)
		join := joinStreams(kmsg.TopicInfo{Topic: "log", Configs: []kmsg.TopicInfoConfig{{Key: "cleanup.policy", Value: "compact"}}})
		tn.Code(t, "joining", tn.Do[*kmsg.StreamsGroupHeartbeatResponse](n.Client(), join).ErrorCode, nil)
		tn.Equal(t, "partitions", len(n.Image().Topic("log").Partitions), 1)
		tn.Equal(t, "policy", n.Image().Topic("log").Configs["cleanup.policy"], "compact")
		tn.Equal(t, "a classic member is refused", tn.Do[*kmsg.JoinGroupResponse](n.Client(), joinGroup("", "")).ErrorCode != 0, true)
		tn.Do[kmsg.Response](n.Client(), &kmsg.StreamsGroupHeartbeatRequest{Group: "g", MemberID: "m", MemberEpoch: -1})
		stable(n)
		tn.Equal(t, "offset", tn.Do[*kmsg.OffsetFetchResponse](n.Client(), fetchOffsets(0)).Groups[0].Topics[0].Partitions[0].Offset, 2)
	}, quickGroups...)
}

func TestAStreamsMemberIsToldWhyItsTopicIsNotCreated(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, _ [16]byte) {
		find(n)
		refused := func(c *tn.Conn, topic kmsg.TopicInfo, why string) {
			t.Helper()
			resp := tn.Do[*kmsg.StreamsGroupHeartbeatResponse](c, joinStreams(topic))
			if len(resp.Status) == 0 || !strings.Contains(resp.Status[0].StatusDetail, why) || n.Image().Topic("log") != nil {
				t.Errorf("got %+v, want no topic and a status with %q", resp, why)
			}
			tn.Do[kmsg.Response](c, &kmsg.StreamsGroupHeartbeatRequest{Group: "g", MemberID: "m", MemberEpoch: -1})
		}
		refused(n.Client(), kmsg.TopicInfo{Topic: "log", ReplicationFactor: 3}, "creating failed for log (")
		allowHost(n, strangerIP, onGroup(kmsg.ACLOperationRead), onTopic(kmsg.ACLOperationDescribe, "*"))
		refused(n.DialFrom(strangerIP), kmsg.TopicInfo{Topic: "log"}, "may not CREATE")
	})
}
