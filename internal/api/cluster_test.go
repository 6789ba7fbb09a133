package api_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// threeBrokers has the controller 1, which outlives any of the brokers 2, 3 and 4.
var threeBrokers = []string{tn.ControllerOnly, tn.BrokerOnly, tn.BrokerOnly, tn.BrokerOnly}

func described(n *tn.Node, version int16, topic string) kmsg.MetadataResponseTopicPartition {
	return tn.Do[*kmsg.MetadataResponse](n.Client(), tn.At(version, metadataOf(topic))).Topics[0].Partitions[0]
}

func TestFencedBrokersAreHiddenAndTheirReplicasOffline(t *testing.T) {
	tn.RunRoles(t, threeBrokers, func(t *testing.T, c *tn.Cluster) {
		c.Create("shared", []int32{3, 2}, "min.insync.replicas=2")
		c.Create("alone", []int32{3})
		c.Node(3).Kill()
		c.AwaitISR("shared", 2)
		c.Settle()
		n := c.Node(4)

		all := tn.Do[*kmsg.MetadataResponse](n.Client(), metadataOf())
		tn.Equal(t, "brokers and controller", []int32{all.Brokers[0].NodeID, all.Brokers[1].NodeID, all.ControllerID}, []int32{2, 4, 4})
		p := described(n, 13, "shared")
		tn.Equal(t, "code and leader, replicas, offline", [][]int32{{int32(p.ErrorCode), p.Leader}, p.Replicas, p.OfflineReplicas}, [][]int32{{0, 2}, {3, 2}, {3}})
		p = described(n, 0, "shared")
		tn.Code(t, "version 0", p.ErrorCode, kerr.ReplicaNotAvailable)
		tn.Equal(t, "replicas in version 0", p.Replicas, []int32{2})
		p = described(n, 13, "alone")
		tn.Code(t, "no leader", p.ErrorCode, kerr.LeaderNotAvailable)
		tn.Equal(t, "leader and epoch", []int32{p.Leader, p.LeaderEpoch}, []int32{-1, 1})

		page := tn.Do[*kmsg.DescribeTopicPartitionsResponse](n.Client(), &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 9})
		shared := page.Topics[1].Partitions[0]
		tn.Equal(t, "eligible, last known, offline", [][]int32{shared.EligibleLeaderReplicas, shared.LastKnownELR, shared.OfflineReplicas}, [][]int32{{3}, {}, {3}})

		fenced := func() []kmsg.DescribeClusterResponseBroker {
			req := &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeFencedBrokers: true}
			return tn.Do[*kmsg.DescribeClusterResponse](n.Client(), req).Brokers
		}
		tn.Equal(t, "the fenced broker", fenced()[1], kmsg.DescribeClusterResponseBroker{NodeID: 3, Host: "10.0.1.3", Port: 9092, IsFenced: true})
		tn.Code(t, "unregistering", tn.Do[*kmsg.UnregisterBrokerResponse](n.Client(), &kmsg.UnregisterBrokerRequest{BrokerID: 3}).ErrorCode, nil)
		tn.Equal(t, "brokers left", len(fenced()), 2)
	})
}

func TestALeaderWithoutTheCallersListenerIsNotNamed(t *testing.T) {
	tn.RunRoles(t, apart, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{3})
		p := described(c.Node(2), 6, "t")
		tn.Code(t, "version 6", p.ErrorCode, kerr.ListenerNotFound)
		tn.Equal(t, "leader, offline", [][]int32{{p.Leader}, p.OfflineReplicas}, [][]int32{{-1}, {3}})
		tn.Code(t, "version 5", described(c.Node(2), 5, "t").ErrorCode, kerr.LeaderNotAvailable)
	}, "2:listeners=OUTSIDE://10.0.1.2:9094,PLAINTEXT://10.0.1.2:9092", "2:listener.security.protocol.map=OUTSIDE:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT")
}

func TestOtherBrokersSendClientsToTheLeader(t *testing.T) {
	tn.RunRoles(t, threeBrokers, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{2, 3})
		leader := kmsg.FetchResponseBroker{NodeID: 2, Host: "10.0.1.2", Port: 9092, Rack: new("west")}
		produce, fetch := tn.Produce("t", 0, -1, tn.Batch("a")), tn.Fetch("t", tn.From(0, 0))
		produce.Topics[0].TopicID, fetch.Topics[0].TopicID = c.Node(2).Image().Topic("t").ID, c.Node(2).Image().Topic("t").ID
		for _, n := range c.Nodes[2:] {
			for _, version := range []int16{10, 13} {
				resp := tn.Do[*kmsg.ProduceResponse](n.Client(), tn.At(version, produce))
				tn.Code(t, "producing", resp.Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
				tn.Equal(t, "leader", resp.Topics[0].Partitions[0].CurrentLeader, kmsg.ProduceResponseTopicPartitionCurrentLeader{LeaderID: 2})
				tn.Equal(t, "endpoints", resp.Brokers, []kmsg.ProduceResponseBroker{kmsg.ProduceResponseBroker(leader)})
			}
			tn.Equal(t, "endpoints in version 9", len(tn.Do[*kmsg.ProduceResponse](n.Client(), tn.At(9, produce)).Brokers), 0)
		}
		resp := tn.Do[*kmsg.FetchResponse](c.Node(4).Client(), tn.At(16, fetch))
		tn.Code(t, "fetching", resp.Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)
		tn.Equal(t, "leader", resp.Topics[0].Partitions[0].CurrentLeader, kmsg.FetchResponseTopicPartitionCurrentLeader{LeaderID: 2})
		tn.Equal(t, "endpoints", resp.Brokers, []kmsg.FetchResponseBroker{leader})
		tn.Equal(t, "endpoints in version 15", len(tn.Do[*kmsg.FetchResponse](c.Node(4).Client(), tn.At(15, fetch)).Brokers), 0)
		tn.Code(t, "reading a follower", c.Node(3).Client().Fetch(tn.At(11, fetch)).ErrorCode, nil)
		tn.Code(t, "reading a follower in version 10", c.Node(3).Client().Fetch(tn.At(10, fetch)).ErrorCode, kerr.NotLeaderForPartition)
	}, "2:broker.rack=west")
}

func TestALaggingFollowerHoldsBackOffsetsAndDeletions(t *testing.T) {
	tn.RunRoles(t, apart, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{2, 3})
		leader, follower := c.Node(2), c.Node(3)
		leader.Write("t", 0, "a", "b")
		c.Network.Cut(leader.Host(), follower.Host())
		leader.Dial().Send(tn.Produce("t", 0, -1, tn.Batch("c")))
		c.Settle()
		end := func(n *tn.Node, caller int32) int64 {
			req := tn.ListOffsets("t", -1)
			req.ReplicaID = caller
			return n.Client().ListOffset(req).Offset
		}
		tn.Equal(t, "the leader's end for a consumer, a replica and a debugger", []int64{end(leader, -1), end(leader, 3), end(leader, -2)}, []int64{2, 3, 3})
		tn.Equal(t, "the follower's", []int64{end(follower, -1), end(follower, 2), end(follower, -2)}, []int64{-1, -1, 2})

		deletion := tn.DeleteRecords("t", 1)
		deletion.TimeoutMillis = 1000
		got := tn.Do[*kmsg.DeleteRecordsResponse](leader.Client(), deletion).Topics[0].Partitions[0]
		tn.Equal(t, "deleting", got, kmsg.DeleteRecordsResponseTopicPartition{LowWatermark: -1, ErrorCode: kerr.RequestTimedOut.Code})
		deletion.TimeoutMillis = 10_000
		time.AfterFunc(time.Second, c.Network.HealAll)
		got = tn.Do[*kmsg.DeleteRecordsResponse](leader.Client(), deletion).Topics[0].Partitions[0]
		tn.Equal(t, "deleting once healed", got, kmsg.DeleteRecordsResponseTopicPartition{LowWatermark: 1})
	})
}

func TestAPartitionMovesAndThenGetsItsPreferredLeader(t *testing.T) {
	tn.RunRoles(t, threeBrokers, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{2, 3})
		c.Node(2).Write("t", 0, "a")
		conn := c.Node(3).Client()
		move := func(replicas ...int32) int16 {
			return tn.Do[*kmsg.AlterPartitionAssignmentsResponse](conn, reassign(replicas...)).Topics[0].Partitions[0].ErrorCode
		}
		moving := func() []kmsg.ListPartitionReassignmentsResponseTopic {
			return tn.Do[*kmsg.ListPartitionReassignmentsResponse](conn, &kmsg.ListPartitionReassignmentsRequest{}).Topics
		}
		c.Network.Cut(c.Node(4).Host(), c.Node(2).Host())
		tn.Code(t, "moving", move(4, 2), nil)
		p := moving()[0].Partitions[0]
		tn.Equal(t, "replicas, adding, removing", [][]int32{p.Replicas, p.AddingReplicas, p.RemovingReplicas}, [][]int32{{4, 2, 3}, {4}, {3}})
		tn.Code(t, "cancelling", move(), nil)
		tn.Code(t, "cancelling again", move(), kerr.NoReassignmentInProgress)
		tn.Code(t, "no replicas", move([]int32{}...), kerr.InvalidReplicaAssignment)

		c.Network.HealAll()
		tn.Code(t, "moving", move(4, 2), nil)
		tn.Equal(t, "leader", c.AwaitISR("t", 2, 4).ID, 2)
		tn.Equal(t, "moves under way", len(moving()), 0)
		tn.Code(t, "no such election", tn.Do[*kmsg.ElectLeadersResponse](conn, &kmsg.ElectLeadersRequest{Version: 2, ElectionType: 2}).ErrorCode, kerr.InvalidRequest)
		elected := tn.Do[*kmsg.ElectLeadersResponse](conn, &kmsg.ElectLeadersRequest{Version: 2})
		tn.Equal(t, "elected", elected.Topics, []kmsg.ElectLeadersResponseTopic{{Topic: "t", Partitions: []kmsg.ElectLeadersResponseTopicPartition{{}}}})
		tn.Equal(t, "leader", described(c.Node(3), 13, "t").Leader, 4)
	})
}

func TestALongPollEndsWithItsConnection(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		conn, poll := n.Dial(), tn.Fetch("t", tn.From(0, 0))
		poll.MaxWaitMillis = 300_000
		conn.Send(poll)
		conn.ExpectSilence(time.Second)
		open := n.Metric("klamm_connections")
		conn.Hangup()
		synctest.Wait()
		tn.Equal(t, "connections", n.Metric("klamm_connections"), open-1)
	})
}
