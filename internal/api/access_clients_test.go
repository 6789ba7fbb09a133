package api_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const (
	opRead, opWrite, opDescribe = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe

	topicDenied = 29
)

func TestARealProcessorRunsOnTheLeastACLs(t *testing.T) {
	for name, protocol := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		t.Run(name, func(t *testing.T) {
			runGuarded(t, func(t *testing.T, n *tn.Node, _ [16]byte) {
				n.Create("out", 1)
				allowHost(n, strangerIP, onTopic(opRead, "t"), onGroup(opRead), onTopic(opWrite, "out"), onTransaction(opWrite))
				session, err := kgo.NewGroupTransactSession(append(protocol,
					kgo.SeedBrokers(n.Addresses()[0].Advertised), kgo.Dialer(n.HostAt(strangerIP).Dial),
					kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.TransactionalID("x"), kgo.DefaultProduceTopic("out"),
				)...)
				tn.Equal(t, "error", err, nil)
				defer session.Close()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				fetches := session.PollFetches(ctx)
				tn.Equal(t, "consuming", errors.Join(fetches.Err(), session.Begin()), nil)
				for _, r := range fetches.Records() {
					tn.Equal(t, "producing", session.ProduceSync(ctx, kgo.SliceRecord(r.Value)).FirstErr(), nil)
				}
				done, err := session.End(ctx, kgo.TryCommit)
				tn.Equal(t, "committing", done && err == nil, true)
				time.Sleep(time.Second) // The markers follow the reply.
				tn.Equal(t, "output and its marker", n.Offset("out", -1), 4)
				tn.Equal(t, "offset", tn.Do[*kmsg.OffsetFetchResponse](n.Client(), fetchOffsets(0)).Groups[0].Topics[0].Partitions[0].Offset, 3)
				tn.Equal(t, "listed as", tn.Do[*kmsg.ListGroupsResponse](n.Client(), &kmsg.ListGroupsRequest{Version: 5}).Groups[0].GroupType, name)

				tn.Equal(t, "error", session.Begin(), nil)
				err = session.ProduceSync(ctx, &kgo.Record{Topic: "t"}).FirstErr()
				tn.Equal(t, "writing to its input is denied", errors.Is(err, kerr.TopicAuthorizationFailed), true)
			})
		})
	}
}

func TestARevocationReachesAnOpenFetchSession(t *testing.T) {
	for _, version := range []int16{12, 18} {
		runGuarded(t, func(t *testing.T, n *tn.Node, id [16]byte) {
			allowHost(n, strangerIP, onTopic(opRead, "t"))
			c, req := n.DialFrom(strangerIP), tn.At(version, tn.Fetch("t", tn.From(0, 3), tn.From(1, 0)))
			req.Topics[0].TopicID, req.SessionEpoch = id, 0
			next := func() contents {
				resp := tn.Do[*kmsg.FetchResponse](c, req)
				req.SessionID, req.SessionEpoch, req.Topics = resp.SessionID, req.SessionEpoch+1, nil
				return contentsOf(resp)
			}
			tn.Equal(t, "errors", slices.Concat(next().faults, next().faults), nil)
			setRights(n, kmsg.ACLPermissionTypeDeny, []right{onTopic(opRead, "t")}, strangerIP)
			n.Write("t", 0, "d")
			for range 2 {
				got := next()
				tn.Equal(t, "errors of the written and the idle partition", got.faults, []int16{topicDenied, topicDenied})
				tn.Equal(t, "bytes", got.items["RecordBatches"], 0)
			}
		})
	}
}

func TestADenialIsTheSameWhetherOrNotATopicExists(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, _ [16]byte) {
		for _, name := range []string{"t", "missing"} {
			for _, req := range []kmsg.Request{
				tn.At(12, tn.Produce(name, 0, -1, tn.Batch("d"))), tn.At(12, tn.Fetch(name, tn.From(0, 0))), tn.ListOffsets(name, -1),
				tn.DeleteRecords(name, 1), metadataOf(name), endOfEpoch(name, 0, -1), describeProducers(name, 0),
			} {
				tn.Equal(t, kmsg.NameForKey(req.Key())+" of "+name, askFrom(n, strangerIP, false, req).faults, []int16{topicDenied})
			}
		}
	})
}

func TestADeniedTopicStaysOutOfATransaction(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, id [16]byte) {
		secret := n.Create("secret", 1)
		begun(n)
		allowHost(n, strangerIP, onTransaction(opWrite), onTopic(opWrite, "t"), onTopic(opWrite, "__transaction_state"))
		write := tn.At(13, transactionalWrite("secret", secret))
		write.Topics = append(write.Topics, transactionalWrite("t", id).Topics...)
		tn.Equal(t, "errors of a write to both", askFrom(n, strangerIP, false, write).faults, []int16{topicDenied})
		tn.Equal(t, "ends", []int64{n.Offset("t", -1), n.Offset("secret", -1)}, []int64{4, 0})

		for _, denied := range []string{"secret", "__transaction_state"} {
			add := addPartition(1)
			add.Topics = append(add.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: denied, Partitions: []int32{0}})
			tn.Equal(t, "errors of adding both", askFrom(n, strangerIP, false, add).faults, []int16{kerr.OperationNotAttempted.Code, topicDenied})
		}
		describe := &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}}
		tn.Equal(t, "partitions", tn.Do[*kmsg.DescribeTransactionsResponse](n.Client(), describe).TransactionStates[0].Topics,
			[]kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: "t", Partitions: []int32{0}}})

		setRights(n, kmsg.ACLPermissionTypeDeny, []right{onTopic(opDescribe, "t")}, strangerIP)
		got := askFrom(n, strangerIP, false, describe)
		tn.Equal(t, "errors and topics shown", len(got.faults)+got.items["Topics"], 0)
	})
}

func TestACommitTakesTheTopicsThatAreAllowed(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, _ [16]byte) {
		n.Create("secret", 1)
		find(n)
		allowHost(n, strangerIP, onGroup(opRead), onTopic(opRead, "t"))
		req := commitOffset("g", 2)
		req.Topics = append(req.Topics, req.Topics[0])
		req.Topics[0].Topic = "secret"
		tn.Equal(t, "errors", askFrom(n, strangerIP, false, req).faults, []int16{topicDenied})
		all := fetchOffsets()
		all.Groups[0].Topics = nil
		stored := tn.Do[*kmsg.OffsetFetchResponse](n.Client(), all).Groups[0].Topics
		tn.Equal(t, "only the allowed one is stored", len(stored) == 1 && stored[0].Topic == "t", true)
	})
}

func TestARegexMatchesOnlyWhatItsMemberMayDescribe(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, id [16]byte) {
		n.Create("secret", 1)
		find(n)
		allowHost(n, strangerIP, onGroup(opRead), onTopic(opDescribe, "t"))
		c, join := n.DialFrom(strangerIP), joinConsumers()
		join.SubscribedTopicNames, join.SubscribedTopicRegex = nil, new(".*")
		want := []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{{TopicID: id, Partitions: []int32{0, 1}}}
		tn.Equal(t, "assignment", tn.Do[*kmsg.ConsumerGroupHeartbeatResponse](c, join).Assignment.Topics, want)

		// A member's time-out has the group look at its topics with nobody's rights.
		other := joinConsumers()
		other.MemberID = "other"
		tn.Code(t, "joining", tn.Do[*kmsg.ConsumerGroupHeartbeatResponse](c, other).ErrorCode, nil)
		time.Sleep(30 * time.Second)
		tn.Do[kmsg.Response](c, join)
		n.Create("later", 1)
		time.Sleep(30 * time.Second)
		g := tn.Do[*kmsg.ConsumerGroupDescribeResponse](n.Client(), &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}}).Groups[0]
		tn.Equal(t, "members, and topics in the target", []int{len(g.Members), len(g.Members[0].TargetAssignment.TopicPartitions)}, []int{1, 1})
		tn.Equal(t, "assignment", tn.Do[*kmsg.ConsumerGroupHeartbeatResponse](c, join).Assignment.Topics, want)
	})
}

func TestAuthorizedOperationsAreTheCallers(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, _ [16]byte) {
		n.Create("z", 1)
		stable(n)
		allowHost(n, strangerIP, onGroup(opRead), onTopic(opRead, "t"))
		const want = 1<<opRead | 1<<opDescribe
		c := n.DialFrom(strangerIP)
		m := tn.Do[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 10, IncludeClusterAuthorizedOperations: true, IncludeTopicAuthorizedOperations: true})
		groups := tn.Do[*kmsg.DescribeGroupsResponse](c, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{"g"}, IncludeAuthorizedOperations: true})
		page := tn.Do[*kmsg.DescribeTopicPartitionsResponse](c, &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2})
		tn.Equal(t, "of the cluster, the topic twice and the group",
			[]int32{m.AuthorizedOperations, m.Topics[0].AuthorizedOperations, page.Topics[0].AuthorizedOperations, groups.Groups[0].AuthorizedOperations},
			[]int32{0, want, want, want})
		tn.Equal(t, "cursor, which must not name the hidden topic", page.NextCursor, nil)
	})
}

func TestOnlyANodeCanMakeACoordinatorsMarkersStale(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, _ [16]byte) {
		allowHost(n, strangerIP, onCluster(kmsg.ACLOperationAlter))
		isTaken := func(ip string, round int64) bool {
			const senderAndRoundTag, sender = 10_000, 5
			req := &kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{
				{ProducerID: 9, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{1}}}},
			}}
			req.UnknownTags.Set(senderAndRoundTag, kbin.AppendInt64(kbin.AppendInt64(nil, sender), round))
			return askFrom(n, ip, false, req).faults == nil
		}
		tn.Equal(t, "after an administrator's round", []bool{isTaken(strangerIP, 9), isTaken(tn.ClientIP, 1)}, []bool{true, true})
		tn.Equal(t, "after a node's", []bool{isTaken(tn.ClientIP, 9), isTaken(tn.ClientIP, 1)}, []bool{true, false})
	})
}
