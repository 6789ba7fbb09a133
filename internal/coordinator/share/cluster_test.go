package share_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const oneShard = "share.coordinator.state.topic.num.partitions=1"

func acknowledged(offset int64) []share.Range {
	return []share.Range{{First: offset, Last: offset, Fate: share.Acknowledged, Deliveries: 1}}
}

func TestStateIsReachedFromAnyBrokerAndOutlivesItsCoordinator(t *testing.T) {
	tn.RunCluster(t, 3, func(t *testing.T, c *tn.Cluster) {
		ctx := t.Context()
		c.Create("t", []int32{1, 2, 3})
		var keys []share.Key
		for i := range 40 {
			keys = append(keys, share.Key{Group: fmt.Sprint("g", i), Topic: c.Node(1).Image().Topic("t").ID})
		}
		// This broker is not the active controller, so it must forward the topic's creation.
		tn.Equal(t, "initializing", errors.Join(c.Node(c.Controller().ID%3+1).ShareState().Initialize(ctx, keys, 1, nil)...), nil)
		c.Settle()
		old := c.AwaitISR(share.Topic, 1, 2, 3)
		client := c.Node(old.ID%3 + 1).ShareState()
		var writing sync.WaitGroup
		for i, key := range keys {
			writing.Go(func() {
				_, err := client.Read(ctx, key, 4)
				if err = errors.Join(err, client.Write(ctx, key, share.Update{StateEpoch: 1, LeaderEpoch: 4, Start: int64(i), Ranges: acknowledged(99)})); err != nil {
					t.Error(err)
				}
			})
		}
		writing.Wait()
		tn.Equal(t, "confirming", old.ShareState().Confirm(ctx, keys[0], 1, 4), nil)
		tn.Code(t, "confirming an old leader", kafkaerr.Code(client.Confirm(ctx, keys[0], 1, 3)), kerr.FencedLeaderEpoch)

		c.Isolate(old)
		tn.Code(t, "confirming when cut off", kafkaerr.Code(old.ShareState().Confirm(ctx, keys[0], 1, 4)), kerr.CoordinatorNotAvailable)
		tn.Eventually(t, "a successor", func() bool { return client.Confirm(ctx, keys[0], 1, 4) == nil })
		tn.Equal(t, "deleting", client.Delete(ctx, keys[:1], 100), []error{nil})
		for _, n := range []int32{old.ID%3 + 1, (old.ID+1)%3 + 1} {
			tn.Equal(t, "a late deletion", errors.Join(c.Node(n).ShareState().Delete(ctx, keys[1:], 1)...), nil)
		}
		summaries, errs := client.Summaries(ctx, keys)
		tn.Equal(t, "summarizing", errors.Join(errs...), nil)
		tn.Equal(t, "deleted", summaries[0], share.Summary{StateEpoch: 100, Start: -1, Settled: -1})
		for i := 1; i < len(keys); i++ {
			tn.Equal(t, keys[i].Group, summaries[i], share.Summary{StateEpoch: 1, LeaderEpoch: 4, Start: int64(i), Settled: 1})
		}
		state, _ := client.Read(ctx, keys[7], 5)
		tn.Equal(t, "state", state, share.State{StateEpoch: 1, Start: 7, Ranges: acknowledged(99)})
	}, oneShard)
}

func TestTheTopicIsPrunedAndItsStateSurvivesPowerCuts(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		ctx, id := t.Context(), n.Create("t", 2)
		busy, quiet := share.Key{Group: "g", Topic: id}, share.Key{Group: "g", Topic: id, Partition: 1}
		tn.Equal(t, "initializing", n.ShareState().Initialize(ctx, []share.Key{busy, quiet}, 1, []int64{0, 42}), []error{nil, nil})
		for round := range int64(3) {
			state, err := n.ShareState().Read(ctx, busy, 0)
			tn.Equal(t, "reading", err, nil)
			tn.Equal(t, "start", state.Start, 10*round)
			for i := range int64(10) {
				tn.Equal(t, "writing", n.ShareState().Write(ctx, busy, share.Update{StateEpoch: 1, Start: 10*round + i + 1}), nil)
			}
			time.Sleep(10 * time.Second)
			tn.Equal(t, "records kept", n.Offset(share.Topic, -1)-n.Offset(share.Topic, -2), 2)
			n.PowerCut()
			n.Restart()
		}
		state, _ := n.ShareState().Read(ctx, quiet, 0)
		tn.Equal(t, "the quiet partition", state, share.State{StateEpoch: 1, Start: 42})
	}, oneShard, "share.coordinator.state.topic.prune.interval.ms=1000", "share.coordinator.cold.partition.snapshot.interval.ms=2000")
}
