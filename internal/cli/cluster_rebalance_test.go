package cli

import (
	"testing"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/klammtest"
)

func TestDrainAndRebalance(t *testing.T) {
	t.Parallel()
	_, sh := startNodes(t, 3, klammtest.WithConfig("broker.heartbeat.interval.ms", "20"), klammtest.WithConfig("replica.fetch.wait.max.ms", "20"))
	sh.run("cluster", "rebalance", "status").prints("No job has run.\n")
	sh.run("topic", "create", "t", "--partitions", "3", "--replicas", "2").ok()
	sh.run("cluster", "rebalance").shows("No partition needs to move.")
	sh.run("cluster", "drain", "7").fails(exitFailure, "there is no broker 7")
	sh.run("cluster", "drain", "3", "--dry-run").shows("3 0 B 2 -> 0 1 -> 0", "changes 2 partitions")
	if refused := sh.pipe("n\n", "cluster", "drain", "3"); refused.code != exitFailure {
		t.Errorf("a refusal gave %+v", refused)
	}
	sh.run("cluster", "rebalance", "cancel").prints("No job is running.\n")
	sh.pipe("y\n", "cluster", "drain", "3").notes("Finished: 2 partitions moved")
	sh.run("cluster", "drain", "2", "--yes").fails(exitFailure, "too few brokers would remain")
	sh.run("cluster", "rebalance", "status").shows("is finished", "Drained: 3.")
	sh.run("cluster", "drain", "3", "--undo").shows("takes replicas again")
	r := decodeOutput[controller.BalanceReport](sh.run("cluster", "rebalance", "--yes", "--json", "--throttle", "5MB"))
	if r.State != controller.JobFinished || r.Throttle != 5e6 || r.Plan.Brokers[2].After.Replicas != 2 || r.Moved != int64(r.Plan.Partitions) {
		t.Errorf("the job was %+v, with the plan %+v", r, r.Plan)
	}
}
