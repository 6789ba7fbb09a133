package api_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestLookupsFindTheExactRecordWithItsTimeAndEpoch(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1, "retention.ms=-1")
		var epochs []int64
		for _, batch := range []record.Batch{timed(10, 30, 20), timed(40, 90, 50)} {
			epochs = append(epochs, int64(leaderEpoch(n, "t")))
			n.Client().Produce(tn.Produce("t", 0, -1, batch))
			n.Restart()
		}
		none := []int64{-1, -1, -1}
		for timestamp, want := range map[int64][]int64{
			0: {0, 10, epochs[0]}, 20: {1, 30, epochs[0]}, 31: {3, 40, epochs[1]}, 90: {4, 90, epochs[1]}, 91: none,
			replica.Latest:   {6, -1, int64(leaderEpoch(n, "t"))},
			replica.Earliest: {0, -1, epochs[0]}, replica.EarliestLocal: {0, -1, epochs[0]},
			replica.MaxTimestamp: {4, 90, epochs[1]},
			replica.LatestTiered: none, replica.EarliestPendingUpload: none,
		} {
			got := n.Client().ListOffset(tn.ListOffsets("t", timestamp))
			tn.Code(t, "lookup", got.ErrorCode, nil)
			tn.Equal(t, fmt.Sprint("offset, time and epoch for ", timestamp), []int64{got.Offset, got.Timestamp, int64(got.LeaderEpoch)}, want)
		}
		tn.Equal(t, "past the end in version 0", n.Client().ListOffset(tn.At(0, tn.ListOffsets("t", 91))).OldStyleOffsets, []int64{6})
	})
}

func TestRefusedLookupsNameNoOffset(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		twice := tn.ListOffsets("t", replica.Latest)
		twice.Topics = append(twice.Topics, twice.Topics...)
		for req, want := range map[*kmsg.ListOffsetsRequest]*kerr.Error{
			tn.At(6, tn.ListOffsets("t", replica.MaxTimestamp)):           kerr.UnsupportedVersion,
			tn.At(7, tn.ListOffsets("t", replica.EarliestLocal)):          kerr.UnsupportedVersion,
			tn.At(8, tn.ListOffsets("t", replica.LatestTiered)):           kerr.UnsupportedVersion,
			tn.At(10, tn.ListOffsets("t", replica.EarliestPendingUpload)): kerr.UnsupportedVersion,
			tn.ListOffsets("t", -7):                                       kerr.UnsupportedVersion,
			tn.ListOffsets("none", replica.Latest):                        kerr.UnknownTopicOrPartition,
			twice:                                                         kerr.InvalidRequest,
		} {
			got := n.Client().ListOffset(req)
			tn.Code(t, fmt.Sprint(req), got.ErrorCode, want)
			tn.Equal(t, "offset, time and epoch", []int64{got.Offset, got.Timestamp, int64(got.LeaderEpoch)}, []int64{-1, -1, -1})
		}
	})
}
