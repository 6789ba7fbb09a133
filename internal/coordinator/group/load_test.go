package group_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// One shard loads from real files, until it answers. A commit of one partition is the worst case: a batch for each offset.
func BenchmarkLoadAMillionOffsets(b *testing.B) {
	for _, perCommit := range []int{100, 1} {
		b.Run(fmt.Sprint(perCommit, " a commit"), func(b *testing.B) {
			const groups, partitions = 10_000, 100
			n := tn.StartOnLoopback(b, "klamm.durability=replicated")
			n.Create("t", partitions)
			n.Create(group.Topic, 1)
			start := func() *group.Service {
				v := group.NewService(n.Replicas(), group.Queues{}, nil, slog.New(slog.DiscardHandler))
				v.Apply(metadata.Change{Image: n.Replicas().Image()})
				return v
			}
			writer := start()
			for i := 0; i < groups*partitions; i += perCommit {
				req := commitOf("t", int32(i%partitions), 1)
				for j := 1; j < perCommit; j++ {
					req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(j), Offset: 1})
				}
				req.Group = fmt.Sprint("group-", i/partitions)
				tn.Code(b, "a commit", writer.StartCommit(b.Context(), req)().Topics[0].Partitions[0].ErrorCode, nil)
			}
			writer.Close()
			last := &kmsg.OffsetFetchRequestGroup{Group: fmt.Sprint("group-", groups-1), MemberEpoch: -1}
			for b.Loop() {
				v := start()
				got := v.Fetch(b.Context(), last, 9, false)
				for got.ErrorCode == kerr.CoordinatorLoadInProgress.Code {
					got = v.Fetch(b.Context(), last, 9, false)
				}
				tn.Equal(b, "the last group's offsets", len(got.Topics[0].Partitions), partitions)
				v.Close()
			}
		})
	}
}
