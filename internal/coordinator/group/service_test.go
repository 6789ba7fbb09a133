package group_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestTransactionsOutlastTheRealCleaner(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2)
		n.Create(group.Topic, 1, "cleanup.policy=compact", "segment.ms=1000", "delete.retention.ms=20000", "min.cleanable.dirty.ratio=0")
		load := func() *group.Service {
			v := group.NewService(n.Replicas(), group.Queues{}, nil, slog.New(slog.DiscardHandler))
			v.Apply(metadata.Change{Image: n.Replicas().Image()})
			return v
		}
		v, ctx, dice := load(), t.Context(), rand.New(rand.NewPCG(1, 0))
		defer func() { v.Close() }()
		var model history
		for step := range int64(600) {
			what, producer, p := fmt.Sprint("step ", step), 1+dice.Int64N(3), dice.Int32N(2)
			switch roll := dice.IntN(40); {
			case roll < 12:
				resp := v.CommitPending(ctx, pendingOf(producer, "t", p, step), func(context.Context, int32) error { return nil })
				tn.Code(t, what, resp.Topics[0].Partitions[0].ErrorCode, nil)
				model[p] = append(model[p], written{step, producer})
			case roll < 14:
				tn.Code(t, what, v.StartCommit(ctx, commitOf("t", p, step))().Topics[0].Partitions[0].ErrorCode, nil)
				model[p] = append(model[p], written{offset: step})
			case roll < 30:
				marker := record.Marker{ProducerID: producer, Commit: roll < 22}
				tn.Equal(t, what, v.StartMarker(ctx, 0, replica.Ending{Marker: marker, LeaderEpoch: replica.AnyEpoch})(), nil)
				model.end(producer, marker.Commit)
			case roll < 31:
				_ = v.Delete(ctx, "g") // It may not exist.
				model = history{}
			default:
				v.Close()
				time.Sleep(20 * time.Second)
				v = load()
			}
			for _, stable := range []bool{false, true} {
				tn.Equal(t, what, showOffsets(v.Fetch(ctx, &kmsg.OffsetFetchRequestGroup{Group: "g", MemberEpoch: -1}, 9, stable)), model.show(stable))
			}
		}
		if left, end := len(n.Read(group.Topic, 0, 0)), n.Offset(group.Topic, -1); int64(left) > end/4 {
			t.Errorf("the cleaner left %d records of %d", left, end)
		}
	}, "connections.max.idle.ms=86400000")
}
