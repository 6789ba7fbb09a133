package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func leaderEpoch(n *tn.Node, topic string) int32 {
	return topicsIn(n, metadataOf(topic))[0].Partitions[0].LeaderEpoch
}

// Reading a reply holds it against kmsg's encoding, byte for byte.
func TestFetchRepliesAreWhatKmsgWouldEncode(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		large := strings.Repeat("x", 100_000) // Too large to be copied into the reply.
		ids := [][16]byte{n.Create("a", 4), n.Create("b", 1), {1}}
		n.Write("a", 0, "small")
		n.Write("a", 1, large)
		n.Write("b", 0, large)
		ahead := tn.From(3, 5)
		ahead.LastFetchedEpoch = leaderEpoch(n, "a")
		req := tn.Fetch("a", tn.From(0, 0), tn.From(1, 0), tn.From(2, 0), ahead)
		req.Topics = slices.Concat(req.Topics, tn.Fetch("b", tn.From(0, 0)).Topics, tn.Fetch("none", tn.From(0, 0)).Topics)
		for i := range req.Topics {
			req.Topics[i].TopicID = ids[i]
		}
		for req.Version = 4; req.Version <= req.MaxVersion(); req.Version++ {
			for req.IsolationLevel = 0; req.IsolationLevel < 2; req.IsolationLevel++ {
				topics := tn.Do[*kmsg.FetchResponse](n.Client(), req).Topics
				var values []string
				for _, p := range slices.Concat(topics[0].Partitions, topics[1].Partitions, topics[2].Partitions) {
					values = append(values, strings.Join(tn.Values(t, p.RecordBatches), ""))
					tn.Equal(t, "records are null", p.RecordBatches == nil, false)
					tn.Equal(t, "preferred replica", p.PreferredReadReplica, -1)
				}
				tn.Equal(t, "values are as written", slices.Equal(values, []string{"small", large, "", "", large, ""}), true)
				tn.Equal(t, "tells of divergence", topics[0].Partitions[3].DivergingEpoch.EndOffset == 0, req.Version >= 12)
			}
		}
	})
}

func TestFetchErrorsEndTheWaitAndNameNoOffset(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2)
		n.Write("t", 0, "a", "b")
		tn.Do[kmsg.Response](n.Client(), tn.DeleteRecords("t", 1))
		for _, test := range []struct {
			from kmsg.FetchRequestTopicPartition
			want *kerr.Error
		}{
			{tn.From(0, 0), kerr.OffsetOutOfRange}, {tn.From(0, 3), kerr.OffsetOutOfRange}, {tn.From(0, -1), kerr.OffsetOutOfRange},
			{tn.From(2, 0), kerr.UnknownTopicOrPartition},
		} {
			req, began := tn.Fetch("t", test.from, tn.From(1, 0)), time.Now()
			req.MaxWaitMillis = 60_000
			got := n.Client().Fetch(req)
			tn.Code(t, "fetch", got.ErrorCode, test.want)
			tn.Equal(t, "offsets", []int64{got.HighWatermark, got.LastStableOffset, got.LogStartOffset}, []int64{-1, -1, -1})
			tn.Equal(t, "virtual wait", time.Since(began), 0)
		}
		follower := tn.Fetch("t", tn.From(0, 1))
		follower.ReplicaID = 2
		tn.Code(t, "a broker that has no replica", n.Client().Fetch(follower).ErrorCode, kerr.NotLeaderForPartition)
	})
}

func TestOnlyTheFirstBatchMayExceedTheLimits(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 3)
		for _, value := range []string{"a", "b", "c"} {
			n.Write("t", 1, value)
			n.Write("t", 2, value)
		}
		size := int32(len(tn.Batch("a")))
		for _, test := range []struct {
			total, each int32
			want        string
		}{
			{1, 1 << 20, "[][a][]"}, {1 << 20, 1, "[][a][]"}, {-1, -1, "[][a][]"},
			{5*size - 1, 1 << 20, "[][a b c][a]"}, {1 << 20, 2 * size, "[][a b][a b]"},
		} {
			req := tn.Fetch("t", tn.From(0, 0), tn.From(1, 0), tn.From(2, 0))
			req.MaxBytes = test.total
			for i := range 3 {
				req.Topics[0].Partitions[i].PartitionMaxBytes = test.each
			}
			got := ""
			for _, p := range tn.Do[*kmsg.FetchResponse](n.Client(), req).Topics[0].Partitions {
				got += fmt.Sprint(tn.Values(t, p.RecordBatches))
			}
			tn.Equal(t, fmt.Sprint(test), got, test.want)
		}
	})
}

func TestReadersPassEveryOffsetAcrossSegmentsAndRestarts(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1, "segment.ms=1000")
		want := []string{"a", "b", "c", "d"}
		for _, value := range want {
			n.Write("t", 0, value)
			time.Sleep(2 * time.Second)
			n.Restart()
		}
		var got []string
		for range want {
			got = append(got, n.Read("t", 0, int64(len(got)))...)
		}
		tn.Equal(t, "values", got, want)
		tn.Equal(t, "end", n.Offset("t", replica.Latest), 4)
	})
}

func TestLongPollsWaitForEnoughBytesOrTheirTime(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		c, req := n.Dial(), tn.Fetch("t", tn.From(0, 0))
		req.MaxWaitMillis, req.MinBytes = 10_000, int32(2*len(tn.Batch("a")))
		began := time.Now()
		c.Send(req)
		c.ExpectSilence(time.Second)
		n.Write("t", 0, "a")
		c.ExpectSilence(time.Second)
		n.Write("t", 0, "b")
		tn.Equal(t, "values", tn.Values(t, c.Fetched().RecordBatches), []string{"a", "b"})
		tn.Equal(t, "virtual wait", time.Since(began), 2*time.Second)

		req.Topics[0].Partitions[0].FetchOffset = 1
		tn.Equal(t, "values", tn.Values(t, c.Fetch(req).RecordBatches), []string{"b"})
		tn.Equal(t, "virtual wait", time.Since(began), 12*time.Second)
	})
}

func TestCallersLeaderEpochsAreChecked(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Restart()
		current := leaderEpoch(n, "t")
		for epoch, want := range map[int32]*kerr.Error{-1: nil, current - 1: kerr.FencedLeaderEpoch, current: nil, current + 1: kerr.UnknownLeaderEpoch} {
			fetch, list := tn.Fetch("t", tn.From(0, 0)), tn.ListOffsets("t", replica.Latest)
			fetch.Topics[0].Partitions[0].CurrentLeaderEpoch, list.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch, epoch
			listed := n.Client().ListOffset(list)
			end := tn.Do[*kmsg.OffsetForLeaderEpochResponse](n.Client(), endOfEpoch("t", current, epoch)).Topics[0].Partitions[0]
			for _, code := range []int16{n.Client().Fetch(fetch).ErrorCode, listed.ErrorCode, end.ErrorCode} {
				tn.Code(t, fmt.Sprint("epoch ", epoch), code, want)
			}
			if want != nil {
				tn.Equal(t, "offsets and epochs", []int64{listed.Offset, int64(listed.LeaderEpoch), end.EndOffset, int64(end.LeaderEpoch)}, []int64{-1, -1, -1, -1})
			}
		}
	})
}

func TestAReaderWithLostRecordsLearnsWhereItsEpochEnded(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Write("t", 0, "a")
		from := tn.From(0, 2)
		from.LastFetchedEpoch = leaderEpoch(n, "t")
		n.Restart()
		n.Write("t", 0, "b", "c")
		got := n.Client().Fetch(tn.Fetch("t", from))
		tn.Equal(t, "divergence", got.DivergingEpoch, kmsg.FetchResponseTopicPartitionDivergingEpoch{Epoch: from.LastFetchedEpoch, EndOffset: 1})
		tn.Equal(t, "bytes", len(got.RecordBatches), 0)
		from.FetchOffset = 1
		tn.Equal(t, "values", tn.Values(t, n.Client().Fetch(tn.Fetch("t", from)).RecordBatches), []string{"b", "c"})
	})
}
