package consumer_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
)

func TestCommitsAndFetchesCheckTheEpoch(t *testing.T) {
	st := newStage(t)
	a := st.client("a", "t")
	a.beat()
	a.req.SubscribedTopicNames = []string{"t", "u"}
	st.want("the second topic", a.beat(), "5 partitions at 3")
	st.Reload()
	st.want("one partition given later", st.commit("a", 2, "t", "u"), "STALE_MEMBER_EPOCH")
	st.want("before it was assigned", st.commit("a", 1, "t"), "STALE_MEMBER_EPOCH")
	st.want("a future epoch", st.commit("a", 4, "t"), "STALE_MEMBER_EPOCH")
	st.want("a stranger", st.commit("x", 3, "t"), "UNKNOWN_MEMBER_ID")
	st.want("from outside", st.commit("", -1, "t"), "UNKNOWN_MEMBER_ID")
	st.want("what those stored", st.committed(nil, -1), "NONE")
	st.want("held since then", st.commit("a", 2, "t", "missing"), "NONE")
	st.want("the present epoch", st.commit("a", 3, "u"), "NONE")
	a.req.SubscribedTopicNames = []string{"u"}
	a.beat()
	st.want("while revoking", st.commit("a", 2, "t"), "NONE")
	a.ack()
	st.want("once revoked", st.commit("a", 3, "t"), "STALE_MEMBER_EPOCH")
	st.want("a fetch", st.committed(new("a"), 4), "NONE t u")
	st.want("a stale fetch", st.committed(new("a"), 3), "STALE_MEMBER_EPOCH")
	st.want("a stranger's fetch", st.committed(new("x"), 4), "UNKNOWN_MEMBER_ID")
	a.leave(-1)
	st.want("from outside, when empty", st.commit("", -1, "t"), "NONE")
}

func TestOffsetsOfSubscribedTopicsStay(t *testing.T) {
	st := newStage(t, "offsets.retention.minutes=10", "offsets.retention.check.interval.ms=60000")
	a := st.client("a")
	a.req.SubscribedTopicRegex = new("t")
	a.beat()
	st.commit("a", 2, "t", "u")
	st.Do(func(s *coordinator.Step) {
		resp := st.Machine.DeleteOffsets(s, &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: "t", Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)},
		}})
		st.want("deleting one", codeName(resp.Topics[0].Partitions[0].ErrorCode), "GROUP_SUBSCRIBED_TO_TOPIC")
		st.want("deleting the group is refused", st.Machine.Delete(s, "g") != nil, true)
	})
	a.beatFor(12 * time.Minute)
	st.want("after the retention", st.committed(nil, -1), "NONE t")
	a.leave(-1)
	st.Reload()
	st.Pass(9 * time.Minute)
	st.want("soon after the last member", st.committed(nil, -1), "NONE t")
	st.Pass(2 * time.Minute)
	st.want("long after", []any{st.state(), st.liveKinds()}, "[none []]")
}

func TestVersionsOfCommits(t *testing.T) {
	st := newStage(t)
	st.client("a", "t").beat()
	for _, c := range []struct {
		version int16
		epoch   int32
		want    string
	}{{8, 2, "UNSUPPORTED_VERSION"}, {10, 1, "STALE_MEMBER_EPOCH"}, {10, 2, "NONE"}} {
		topic := kmsg.OffsetCommitRequestTopic{TopicID: st.Image.Topic("t").ID, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}
		if c.version < 10 {
			topic.Topic = "t"
		}
		st.Do(func(s *coordinator.Step) {
			resp := st.Machine.Commit(s, &kmsg.OffsetCommitRequest{Version: c.version, Group: "g", MemberID: "a", Generation: c.epoch, Topics: []kmsg.OffsetCommitRequestTopic{topic}})
			st.want("the answer", codeName(resp.Topics[0].Partitions[0].ErrorCode), c.want)
		})
	}
}

func TestCommitsInTransactionsCheckTheEpoch(t *testing.T) {
	st := newStage(t)
	a := st.client("a", "t")
	a.beat()
	a.req.SubscribedTopicNames = []string{"t", "u"}
	st.want("the second topic", a.beat(), "5 partitions at 3")
	for _, c := range []struct {
		version       int16
		member, topic string
		epoch         int32
		want          string
	}{
		{3, "a", "u", 3, "NONE"}, {3, "a", "t", 2, "NONE"}, {6, "a", "t", 2, "NONE"}, {2, "", "u", -1, "NONE"},
		{5, "a", "u", 2, "ILLEGAL_GENERATION"}, {5, "a", "t", 4, "ILLEGAL_GENERATION"}, {6, "a", "u", 2, "STALE_MEMBER_EPOCH"},
		{5, "x", "t", 3, "UNKNOWN_MEMBER_ID"},
	} {
		topic := kmsg.TxnOffsetCommitRequestTopic{TopicID: st.Image.Topic(c.topic).ID, Partitions: make([]kmsg.TxnOffsetCommitRequestTopicPartition, 1)}
		if c.version < 6 {
			topic.Topic, topic.TopicID = c.topic, [16]byte{}
		}
		st.Transact(0, func(s *coordinator.Step) {
			resp := st.Machine.CommitPending(s, &kmsg.TxnOffsetCommitRequest{Version: c.version, Group: "g", MemberID: c.member, Generation: c.epoch, Topics: []kmsg.TxnOffsetCommitRequestTopic{topic}})
			st.want(fmt.Sprint(c), codeName(resp.Topics[0].Partitions[0].ErrorCode), c.want)
		})
	}
}
