package coordinator_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func (r *register) ApplyPending(producerID int64, record coordinator.Record) error {
	if r.pending == nil {
		r.pending = map[int64]string{}
	}
	r.pending[producerID] = string(record.Value)
	return nil
}

func (r *register) ApplyMarker(producerID int64, commit bool) {
	if value, ok := r.pending[producerID]; ok && commit {
		r.value = value
	}
	delete(r.pending, producerID)
}

func enlisted(context.Context, int32) error { return nil }

// propose writes a value in a transaction of producer 7.
func (h host) propose(epoch int16, value string, enlist func(context.Context, int32) error) error {
	txn := coordinator.Transaction{ProducerID: 7, Epoch: epoch, Enlist: enlist}
	_, err := coordinator.Transact(h.t.Context(), h.Runtime, "k", txn, func(_ *register, s *coordinator.Step) bool {
		s.Write(coordinator.Record{Key: []byte("k"), Value: []byte(value)})
		return true
	})
	return err
}

func ending(epoch int16, commit bool) replica.Ending {
	return replica.Ending{Marker: record.Marker{ProducerID: 7, Epoch: epoch, Commit: commit, CoordinatorEpoch: 5}, LeaderEpoch: replica.AnyEpoch, Sender: 1, Round: 5}
}

func (h host) end(e replica.Ending) error {
	return coordinator.StartMarker(h.t.Context(), h.Runtime, 0, e)()
}

func (h host) world() coordinator.World {
	h.t.Helper()
	world, err := coordinator.Ask(h.t.Context(), h.Runtime, "k", coordinator.Reads, func(_ *register, s *coordinator.Step) coordinator.World { return s.World })
	h.fails(err, nil)
	return world
}

func TestASuccessorEndsAnOpenTransaction(t *testing.T) {
	runReplicated(t, func(t *testing.T, c *tn.Cluster, first host) {
		second := hostOn(t, c.Node(2))
		first.fails(first.set("a"), nil)
		first.fails(first.propose(0, "aborted", enlisted), nil)
		first.fails(first.end(ending(0, false)), nil)
		first.fails(first.end(ending(0, true)), nil)
		first.fails(first.propose(0, "b", enlisted), nil)
		second.fails(second.propose(0, "b", enlisted), kerr.NotCoordinator)
		second.fails(second.end(ending(0, true)), kerr.NotLeaderForPartition)
		before := first.world()
		c.Node(1).Stop()
		c.Settle()
		first.fails(before.Life.Err(), context.Canceled)
		tn.Equal(t, "the epoch has risen", second.world().Epoch > before.Epoch, true)
		second.expect("a")
		second.fails(second.end(ending(0, true)), nil)
		second.expect("b")
		c.Node(3).Stop()
		c.Settle()
		second.fails(second.end(ending(0, true)), kerr.NotEnoughReplicas)
		second.fails(second.propose(0, "c", enlisted), kerr.CoordinatorNotAvailable)
	})
}

func TestWhatThePartitionRefusesCostsNoLoad(t *testing.T) {
	runAlone(t, func(_ *testing.T, _ *tn.Node, h host) {
		life := h.world().Life
		h.fails(h.end(ending(3, false)), nil)
		h.fails(h.propose(2, "stale", enlisted), kerr.InvalidProducerEpoch)
		h.fails(h.propose(-1, "no epoch", enlisted), kerr.InvalidProducerEpoch)
		h.fails(h.propose(3, "overtaken", func(context.Context, int32) error { return h.end(ending(3, false)) }), kerr.InvalidTxnState)
		h.fails(h.propose(3, "fenced meanwhile", func(context.Context, int32) error { return h.end(ending(4, false)) }), kerr.InvalidProducerEpoch)
		h.fails(h.propose(4, "not enlisted", func(context.Context, int32) error { return kerr.TransactionAbortable }), kerr.TransactionAbortable)
		h.fails(h.propose(4, "a", enlisted), nil)

		fenced, late, elsewhere := ending(4, false), ending(4, false), ending(4, false)
		fenced.CoordinatorEpoch, late.Round, elsewhere.LeaderEpoch = 4, 4, 99
		h.fails(h.end(ending(3, false)), kerr.InvalidProducerEpoch)
		h.fails(h.end(fenced), kerr.TransactionCoordinatorFenced)
		h.fails(h.end(late), kerr.RequestTimedOut)
		h.fails(h.end(elsewhere), kerr.UnknownLeaderEpoch)
		h.expect("")
		h.fails(h.end(ending(4, true)), nil)
		h.expect("a")
		h.fails(life.Err(), nil)
	})
}

func TestATransactionMayBeginBeforeTheLastOnesMarker(t *testing.T) {
	runAlone(t, func(t *testing.T, _ *tn.Node, h host) {
		h.fails(h.propose(0, "a", enlisted), nil)
		asked, last := 0, ending(1, true)
		last.V2 = true
		enlist := func(context.Context, int32) error {
			asked++
			return h.end(last)
		}
		h.fails(h.propose(1, "b", enlist), nil)
		h.fails(h.propose(1, "c", enlist), nil)
		tn.Equal(t, "enlistments", asked, 1)
		h.expect("a")
	})
}

func TestMarkersKeepTheirPlaceAndWaitToCommit(t *testing.T) {
	runAlone(t, func(t *testing.T, n *tn.Node, h host) {
		h.fails(h.propose(0, "pending", enlisted), nil)
		syncs, gate := n.HoldSyncs("t"), make(chan struct{})
		// The gate lets the marker and the next write queue up behind this one.
		write := func(value string) {
			coordinator.Start(t.Context(), h.Runtime, "k", coordinator.Writes, func(_ *register, s *coordinator.Step, _ coordinator.Reply[bool]) {
				<-gate
				s.Write(coordinator.Record{Key: []byte("k"), Value: []byte(value)})
			})
		}
		write("before")
		marked := inBackground(coordinator.StartMarker(t.Context(), h.Runtime, 0, ending(0, true)))
		write("after")
		close(gate)
		time.Sleep(time.Second)
		tn.Equal(t, "answers before the sync", len(marked), 0)
		syncs.Release()
		h.fails(<-marked, nil)
		h.expect("after")
		batches := n.Client().Fetch(tn.Fetch("t", tn.From(0, 2))).RecordBatches
		_, isMarker := record.Batch(batches).Marker()
		tn.Equal(t, "the third record is the marker", isMarker, true)
		n.Restart()
		hostOn(t, n).expect("after")
	})
}

func TestAReplayTakesEveryCompactedForm(t *testing.T) {
	data := func(value string) record.Batch {
		b, err := record.Build([]record.Record{{Key: []byte("k"), Value: []byte(value)}}, record.BuildOptions{
			Producer: &record.Producer{ID: 7, BaseSequence: -1, Transactional: true},
		})
		if err != nil {
			t.Fatal(err)
		}
		return b
	}
	commit, abort := ending(0, true).Batch(0), ending(0, false).Batch(0)
	for name, log := range map[string][]record.Batch{
		"whole":                        {data("a"), commit, data("b"), abort, commit},
		"lone markers":                 {abort, commit, data("a"), commit, abort},
		"emptied data":                 {data("a"), commit, data("b").Emptied(), commit},
		"an emptied marker":            {data("a"), abort.Emptied(), data("a"), commit, commit.Emptied(), record.Placeholder(0, 5, 0)},
		"emptied while the load reads": {data("a"), commit, data("b"), abort.Emptied(), commit},
	} {
		var r register
		if err := coordinator.Replay(&r, slices.Concat(log...)); err != nil || r.value != "a" || len(r.pending) > 0 {
			t.Errorf("%s: got %+v, %v", name, r, err)
		}
	}
	outsider := struct{ coordinator.Machine }{new(register)}
	tn.Equal(t, "a marker harms a machine that takes no part", coordinator.Replay(outsider, commit) != nil, false)
	tn.Equal(t, "it refuses a transaction's records", coordinator.Replay(outsider, data("a")) != nil, true)
}
