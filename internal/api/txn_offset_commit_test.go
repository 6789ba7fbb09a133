package api_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// committer is a transactional producer that sends offsets of partition 0 of "t" for the group "g".
type committer struct {
	n     *tn.Node
	id    int64
	epoch int16
}

func newCommitter(n *tn.Node) *committer {
	tn.Code(n.TB, "finding the group", find(n).ErrorCode, nil)
	finding := findGroups("x")
	finding.CoordinatorType = 1
	tn.Code(n.TB, "finding", tn.Do[*kmsg.FindCoordinatorResponse](n.Client(), finding).Coordinators[0].ErrorCode, nil)
	resp := tn.Do[*kmsg.InitProducerIDResponse](n.Client(), &kmsg.InitProducerIDRequest{
		Version: 5, TransactionalID: new("x"), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1,
	})
	tn.Code(n.TB, "starting", resp.ErrorCode, nil)
	return &committer{n, resp.ProducerID, resp.ProducerEpoch}
}

func (c *committer) addGroup() {
	req := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: "x", ProducerID: c.id, ProducerEpoch: c.epoch, Group: "g"}
	tn.Code(c.n.TB, "adding the group", tn.Do[*kmsg.AddOffsetsToTxnResponse](c.n.Client(), req).ErrorCode, nil)
}

func (c *committer) request(offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		TransactionalID: "x", Group: "g", ProducerID: c.id, ProducerEpoch: c.epoch, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: 4, Metadata: new("pending")}}},
		},
	}
}

func (c *committer) send(req *kmsg.TxnOffsetCommitRequest) int16 {
	return tn.Do[*kmsg.TxnOffsetCommitResponse](c.n.Client(), req).Topics[0].Partitions[0].ErrorCode
}

func (c *committer) end(version int16, commit bool) {
	req := &kmsg.EndTxnRequest{Version: version, TransactionalID: "x", ProducerID: c.id, ProducerEpoch: c.epoch, Commit: commit}
	resp := tn.Do[*kmsg.EndTxnResponse](c.n.Client(), req)
	if tn.Code(c.n.TB, "ending", resp.ErrorCode, nil); version >= 5 {
		c.id, c.epoch = resp.ProducerID, resp.ProducerEpoch
	}
}

func (c *committer) fetch(stable bool) kmsg.OffsetFetchResponseGroupTopicPartition {
	req := fetchOffsets(0)
	req.RequireStable = stable
	return tn.Do[*kmsg.OffsetFetchResponse](c.n.Client(), req).Groups[0].Topics[0].Partitions[0]
}

// settled is the first answer to a stable fetch that is not a refusal.
func (c *committer) settled() (p kmsg.OffsetFetchResponseGroupTopicPartition) {
	tn.Eventually(c.n.TB, "a stable offset", func() bool {
		p = c.fetch(true)
		return p.ErrorCode != kerr.UnstableOffsetCommit.Code
	})
	return p
}

func pendingOffsetSample(id [16]byte) sample {
	c := new(committer)
	req := c.request(3)
	req.Topics[0].TopicID = id
	return sampleOf(req, func(t *testing.T, r *kmsg.TxnOffsetCommitResponse) {
		tn.Equal(t, "results", r.Topics[0].Partitions, make([]kmsg.TxnOffsetCommitResponseTopicPartition, 1))
		tn.Equal(t, "topic named", r.Topics[0].Topic == "t" || r.Topics[0].TopicID == id, true)
		c.end(3, true)
		want := kmsg.OffsetFetchResponseGroupTopicPartition{Offset: 3, LeaderEpoch: 4, Metadata: new("pending")}
		if r.Version < 2 {
			want.LeaderEpoch = -1
		}
		tn.Equal(t, "offset", c.settled(), want)
	}).after(func(n *tn.Node) {
		c = newCommitter(n)
		c.addGroup()
		req.ProducerID, req.ProducerEpoch = c.id, c.epoch
	})
}

func TestOffsetsNeedTheirTransaction(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		c := newCommitter(n)
		tn.Code(t, "not added, in version 3", c.send(tn.At(3, c.request(1))), kerr.InvalidTxnState)
		tn.Code(t, "in version 4", c.send(tn.At(4, c.request(1))), kerr.TransactionAbortable)
		for want, change := range map[*kerr.Error]func(*kmsg.TxnOffsetCommitRequest){
			kerr.InvalidGroupID:           func(r *kmsg.TxnOffsetCommitRequest) { r.Group = "" },
			kerr.InvalidProducerIDMapping: func(r *kmsg.TxnOffsetCommitRequest) { r.ProducerID = -1 },
			kerr.InvalidProducerEpoch:     func(r *kmsg.TxnOffsetCommitRequest) { r.ProducerEpoch += 5 },
			kerr.UnknownTopicOrPartition:  func(r *kmsg.TxnOffsetCommitRequest) { r.Topics[0].Topic = "missing" },
			kerr.UnknownTopicID:           func(r *kmsg.TxnOffsetCommitRequest) { r.Version = 6 },
		} {
			req := tn.At(5, c.request(1))
			change(req)
			tn.Code(t, want.Message, c.send(req), want)
		}
		tn.Equal(t, "what those left", c.fetch(true).Offset == -1 && c.fetch(true).ErrorCode == 0, true)
		late := tn.At(5, c.request(1))
		tn.Code(t, "version 5 adds", c.send(late), nil)
		c.end(5, false)
		tn.Equal(t, "once aborted", c.settled().Offset, -1)
		tn.Code(t, "sent again after the abort", c.send(late), kerr.InvalidProducerEpoch)
	})
}

func TestAStableFetchNeverMissesAnAnsweredCommit(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		c := newCommitter(n)
		for offset := range int64(20) {
			tn.Code(t, "sending", c.send(tn.At(5, c.request(offset))), nil)
			// Every other transaction begins while the last one's marker may be under way.
			if c.end(5, true); offset%2 == 0 {
				tn.Equal(t, fmt.Sprint("after transaction ", offset), c.settled().Offset, offset)
			}
		}
	})
}

func TestAPendingOffsetOutlivesARestartAndNotItsTimeOut(t *testing.T) {
	runGroups(t, func(t *testing.T, n *tn.Node) {
		committed(n)
		c := newCommitter(n)
		tn.Code(t, "sending", c.send(tn.At(5, c.request(3))), nil)
		n.Restart()
		tn.Code(t, "a stable fetch", c.fetch(true).ErrorCode, kerr.UnstableOffsetCommit)
		tn.Equal(t, "a plain fetch", c.fetch(false).Offset, 2)
		tn.Equal(t, "the lag", n.Metric("klamm_group_lag_records"), 1)
		time.Sleep(2 * time.Minute)
		tn.Equal(t, "after the time-out", c.fetch(true).Offset, 2)
	})
}
