package testnode

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The types of acknowledgement.
const (
	Accept int8 = iota + 1
	Release
	Reject
	Renew
)

// Sharer is a share session on one topic that is driven request by request.
type Sharer struct {
	*Conn
	// Request is the pattern of its fetches, and has the next epoch.
	Request kmsg.ShareFetchRequest
}

// JoinShareGroup has a member join a group that starts at the earliest offset, and returns once it is assigned the topic.
func (n *Node) JoinShareGroup(group, topic string) {
	n.TB.Helper()
	n.Set(kmsg.ConfigResourceTypeGroupConfig, group, "share.auto.offset.reset=earliest")
	c := n.Dial()
	defer c.Hangup()
	beat := &kmsg.ShareGroupHeartbeatRequest{GroupID: group, MemberID: "joiner", SubscribedTopicNames: []string{topic}}
	Eventually(n.TB, "an assignment", func() bool {
		Do[kmsg.Response](c, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: group})
		resp := Do[*kmsg.ShareGroupHeartbeatResponse](c, At(1, beat))
		beat.MemberEpoch = max(resp.MemberEpoch, 0)
		return resp.Assignment != nil && len(resp.Assignment.TopicPartitions) > 0
	})
}

// Sharer returns a session, not yet open, that fetches without waiting.
func (c *Conn) Sharer(group, member string, topic [16]byte, partitions ...int32) *Sharer {
	fetched := kmsg.ShareFetchRequestTopic{TopicID: topic}
	for _, p := range partitions {
		fetched.Partitions = append(fetched.Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: p})
	}
	return &Sharer{c, kmsg.ShareFetchRequest{
		Version: 2, GroupID: &group, MemberID: &member, MaxBytes: 1 << 20, MaxRecords: 100, BatchSize: 100, Topics: []kmsg.ShareFetchRequestTopic{fetched},
	}}
}

// Ask sends the next fetch.
func (s *Sharer) Ask(wait time.Duration) {
	req := s.Request
	req.MaxWaitMillis = int32(wait.Milliseconds())
	s.Send(&req)
	s.Request.ShareSessionEpoch++
}

// Got describes the answer to a fetch: errors by name, and runs of records as PARTITION:FIRST-LAST#DELIVERIES.
func (s *Sharer) Got() string {
	resp := Next[*kmsg.ShareFetchResponse](s.Conn)
	words := named(nil, "request:", resp.ErrorCode)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			words = named(named(words, "ack:", p.AcknowledgeErrorCode), "", p.ErrorCode)
			for _, a := range p.AcquiredRecords {
				words = append(words, fmt.Sprintf("%d:%d-%d#%d", p.Partition, a.FirstOffset, a.LastOffset, a.DeliveryCount))
			}
		}
	}
	return strings.Join(words, " ")
}

// Take is Ask without a wait, and Got.
func (s *Sharer) Take() string {
	s.Ask(0)
	return s.Got()
}

// Acknowledgement returns the next request as one that acknowledges offsets of the first partition.
func (s *Sharer) Acknowledgement(first, last int64, types ...int8) *kmsg.ShareAcknowledgeRequest {
	r := &s.Request
	r.ShareSessionEpoch++
	return &kmsg.ShareAcknowledgeRequest{
		Version: r.Version, GroupID: r.GroupID, MemberID: r.MemberID, ShareSessionEpoch: r.ShareSessionEpoch - 1,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: r.Topics[0].TopicID, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{
			Partition:              r.Topics[0].Partitions[0].Partition,
			AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}},
		}}}},
	}
}

// Acknowledge sends a request and names its errors.
func (s *Sharer) Acknowledge(req *kmsg.ShareAcknowledgeRequest) string {
	resp := Do[*kmsg.ShareAcknowledgeResponse](s.Conn, req)
	words := named(nil, "request:", resp.ErrorCode)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			words = named(words, "", p.ErrorCode)
		}
	}
	return strings.Join(words, " ")
}

// Ack is Acknowledge of an Acknowledgement.
func (s *Sharer) Ack(first, last int64, types ...int8) string {
	return s.Acknowledge(s.Acknowledgement(first, last, types...))
}

func named(words []string, prefix string, code int16) []string {
	if code == 0 {
		return words
	}
	return append(words, prefix+kerr.TypedErrorForCode(code).Message)
}
