package api_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func topicsIn(n *tn.Node, req *kmsg.MetadataRequest) []kmsg.MetadataResponseTopic {
	return tn.Do[*kmsg.MetadataResponse](n.Client(), req).Topics
}

func TestEmptyTopicListMeansAllOnlyInVersionZero(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		for version := range int16(14) {
			tn.Equal(t, "topics for null", len(topicsIn(n, tn.At(version, metadataOf()))), 1)
			empty := &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{}}
			tn.Equal(t, "has topics for none", len(topicsIn(n, empty)) > 0, version == 0)
		}
	})
}

func TestAutoCreation(t *testing.T) {
	for _, test := range []struct {
		version          int16
		allowed, enabled bool
		name             string
		want             *kerr.Error
	}{
		{3, false, true, "t", nil},
		{3, false, false, "t", kerr.UnknownTopicOrPartition},
		{4, false, true, "t", kerr.UnknownTopicOrPartition},
		{13, true, true, "t", nil},
		{13, true, false, "t", kerr.UnknownTopicOrPartition},
		{13, true, true, "a/b", kerr.InvalidTopicException},
	} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			req := tn.At(test.version, metadataOf(test.name, test.name))
			req.AllowAutoTopicCreation = test.allowed
			topics := topicsIn(n, req)
			tn.Equal(t, "topics", len(topics), 1)
			tn.Code(t, fmt.Sprint(test), topics[0].ErrorCode, test.want)
			tn.Equal(t, "has num.partitions", len(topics[0].Partitions) == 3, test.want == nil)
		}, "num.partitions=3", fmt.Sprint("auto.create.topics.enable=", test.enabled))
	}
}

func TestRestartsRaiseTheLeaderEpoch(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		id := n.Create("t", 1)
		for before := int32(-1); before < 3; n.Restart() {
			topic := topicsIn(n, metadataOf("t"))[0]
			tn.Equal(t, "id", topic.TopicID, id)
			tn.Equal(t, "epoch rose", topic.Partitions[0].LeaderEpoch > before, true)
			before = topic.Partitions[0].LeaderEpoch
		}
	}, "metadata.log.max.record.bytes.between.snapshots=1")
}

func TestTheIDOfADeletedTopicNeverReachesItsSuccessor(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		old := n.Create("t", 1)
		n.Write("t", 0, "old")
		n.Delete("t")
		current := n.Create("t", 1)
		for id, want := range map[[16]byte]*kerr.Error{old: kerr.UnknownTopicID, current: nil} {
			produce, fetch := tn.At(13, tn.Produce("", 0, -1, tn.Batch("new"))), tn.At(13, tn.Fetch("", tn.From(0, 0)))
			produce.Topics[0].TopicID, fetch.Topics[0].TopicID = id, id
			tn.Code(t, "produce", n.Client().Produce(produce).ErrorCode, want)
			tn.Code(t, "fetch", n.Client().Fetch(fetch).ErrorCode, want)
			tn.Code(t, "metadata", topicsIn(n, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}})[0].ErrorCode, want)
		}
		tn.Equal(t, "values", n.Read("t", 0, 0), []string{"new"})
	})
}

func TestPagesCoverEveryPartitionOnce(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("a", 2)
		n.Create("b", 3)
		req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 100}
		var pages []string
		for more := true; more; {
			resp := tn.Do[*kmsg.DescribeTopicPartitionsResponse](n.Client(), req)
			page := ""
			for _, topic := range resp.Topics {
				for _, p := range topic.Partitions {
					page += fmt.Sprint(*topic.Topic, p.Partition)
				}
			}
			if pages, more = append(pages, page), resp.NextCursor != nil; more {
				req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: resp.NextCursor.Topic, Partition: resp.NextCursor.Partition}
			}
		}
		tn.Equal(t, "pages", pages, []string{"a0a1", "b0b1", "b2"})
	}, "max.request.partition.size.limit=2")
}

func TestPagesOfNamedTopics(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("a", 2)
		n.Create("c", 1)
		req := &kmsg.DescribeTopicPartitionsRequest{
			ResponsePartitionLimit: 100, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: "c"}, {Topic: "b"}, {Topic: "a"}, {Topic: "a"}},
		}
		// Each topic is shown with its error code and its count of partitions.
		for cursor, want := range map[*kmsg.DescribeTopicPartitionsRequestCursor]string{
			nil:                         "a:0:2 b:3:0 c:0:1 ",
			{Topic: "a", Partition: 1}:  "a:0:1 b:3:0 c:0:1 ",
			{Topic: "c"}:                "c:0:1 ",
			{Topic: "d"}:                "a:42:0 b:42:0 c:42:0 ",
			{Topic: "a", Partition: -1}: "a:42:0 b:42:0 c:42:0 ",
		} {
			req.Cursor = cursor
			got := ""
			for _, topic := range tn.Do[*kmsg.DescribeTopicPartitionsResponse](n.Client(), req).Topics {
				got += fmt.Sprintf("%s:%d:%d ", *topic.Topic, topic.ErrorCode, len(topic.Partitions))
			}
			tn.Equal(t, fmt.Sprint("from ", cursor), got, want)
		}
	})
}

func TestTopicIDsAreRefusedBelowVersion12(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		req := tn.At(11, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: n.Create("t", 1)}}})
		tn.Code(t, "asking by id", tn.Do[*kmsg.MetadataResponse](n.Client(), req).Topics[0].ErrorCode, kerr.InvalidRequest)
	})
}
