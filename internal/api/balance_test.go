package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// balanced is brokers 1 to 3, and controllers 4 to 6. Topic t has 20 kB on brokers 1 and 2.
type balanced struct {
	*tn.Cluster
	t *testing.T
}

func runBalanced(t *testing.T, test func(*testing.T, balanced)) {
	roles := []string{tn.BrokerOnly, tn.BrokerOnly, tn.BrokerOnly, tn.ControllerOnly, tn.ControllerOnly, tn.ControllerOnly}
	tn.RunRoles(t, roles, func(t *testing.T, c *tn.Cluster) {
		c.Create("t", []int32{1, 2})
		for range 20 {
			c.Node(1).Write("t", 0, strings.Repeat("x", 1000))
		}
		test(t, balanced{c, t})
	}, "replica.fetch.max.bytes=1000", "klamm.balance.interval.ms=2000", "klamm.balance.dead.after.ms=10000")
}

func (c balanced) try(o controller.BalanceOrder) (controller.BalanceReport, error) {
	return link.BalanceReportIn(tn.Do[kmsg.Response](c.Node(1).Client(), link.BalanceRequest(o, 20000)), func(code int16, message *string) error {
		if code == 0 {
			return nil
		}
		return fmt.Errorf("%s", *message)
	})
}

func (c balanced) order(action controller.BalanceAction, broker int32) controller.BalanceReport {
	c.t.Helper()
	r, err := c.try(controller.BalanceOrder{Action: action, Broker: broker, Throttle: 1000})
	tn.Equal(c.t, "error", err, nil)
	return r
}

func (c balanced) status() controller.BalanceReport { return c.order(controller.BalanceStatus, 0) }

func (c balanced) awaitReplicas(want ...int32) time.Duration {
	c.t.Helper()
	return tn.Eventually(c.t, fmt.Sprint("replicas ", want), func() bool { return slices.Equal(c.Partition("t").Replicas, want) })
}

func (c balanced) keepsReplicas(d time.Duration, want ...int32) {
	c.t.Helper()
	time.Sleep(d)
	tn.Equal(c.t, "replicas", c.Partition("t").Replicas, want)
}

func TestADrainIsThrottledAndOutlivesItsController(t *testing.T) {
	runBalanced(t, func(t *testing.T, c balanced) {
		plan := c.order(controller.BalanceDrain, 2).Plan
		tn.Equal(t, "bytes to copy", plan.Bytes, plan.Brokers[1].Before.Bytes)
		c.awaitReplicas(1, 3, 2)
		image := c.Controller().Image()
		snapshot, _ := image.EncodeSnapshot()
		restored, err := metadata.DecodeSnapshot(snapshot)
		tn.Equal(t, "a snapshot's job", []any{err, restored.Balance, restored.Drained()}, []any{nil, image.Balance, []int32{2}})
		tn.Equal(t, "settings made", len(image.Topic("t").Configs)+len(image.NodeConfigs(1))+len(image.NodeConfigs(metadata.AllNodes)), 0)
		c.Controller().Kill()
		if took := c.awaitReplicas(1, 3); took < 15*time.Second || took > 30*time.Second {
			t.Errorf("20 kB took %v at 1 kB a second", took)
		}
		tn.Eventually(t, "the job's end", func() bool { return c.status().State == controller.JobFinished })
		tn.Equal(t, "moved bytes", c.status().MovedBytes, plan.Bytes)

		c.Node(1).Create("new", 6)
		for _, p := range c.Node(1).Image().Topic("new").Partitions {
			tn.Equal(t, "a new replica on the drained broker", slices.Contains(p.Replicas, 2), false)
		}
		move := func() int16 {
			return tn.Do[*kmsg.AlterPartitionAssignmentsResponse](c.Node(1).Client(), reassign(1, 2)).Topics[0].Partitions[0].ErrorCode
		}
		tn.Code(t, "a reassignment to it", move(), kerr.InvalidReplicaAssignment)
		if _, err := c.try(controller.BalanceOrder{Action: controller.BalanceDrain, Broker: 3}); err == nil || !strings.Contains(err.Error(), "too few brokers") {
			t.Errorf("draining another gave %v", err)
		}
		c.order(controller.BalanceUndrain, 2)
		tn.Code(t, "a reassignment after the undoing", move(), nil)
	})
}

func TestAJobGivesUpADeadTargetAndWaitsForHealth(t *testing.T) {
	runBalanced(t, func(t *testing.T, c balanced) {
		c.order(controller.BalanceDrain, 2)
		c.awaitReplicas(1, 3, 2)
		c.Node(3).Kill()
		c.awaitReplicas(1, 2)
		c.keepsReplicas(20*time.Second, 1, 2)
		if r := c.status(); r.GivenUp != 1 || !strings.Contains(r.Waiting, "broker 3 is down") {
			t.Errorf("the job is %+v", r)
		}
		c.Start(c.Node(3))
		c.awaitReplicas(1, 3)
	})
}

func TestAnOperatorOverrulesOrCancelsAJob(t *testing.T) {
	runBalanced(t, func(t *testing.T, c balanced) {
		c.order(controller.BalanceDrain, 1)
		c.awaitReplicas(3, 2, 1)
		tn.Equal(t, "state", c.order(controller.BalanceCancel, 0).State, controller.JobCanceled)
		c.keepsReplicas(10*time.Second, 1, 2)

		c.order(controller.BalanceDrain, 1)
		c.awaitReplicas(3, 2, 1)
		tn.Do[kmsg.Response](c.Node(1).Client(), reassign())
		c.keepsReplicas(10*time.Second, 2, 1)
		if r := c.status(); !strings.Contains(r.Waiting, "t-0 cannot leave broker 1") {
			t.Errorf("the job is %+v", r)
		}
	})
}

func TestAutoRebuildsOnlyWhatIsLongDeadAndHasACopy(t *testing.T) {
	runBalanced(t, func(t *testing.T, c balanced) {
		c.Create("only", []int32{2})
		c.Node(2).Kill()
		c.keepsReplicas(20*time.Second, 1, 2)
		c.Start(c.Node(2))
		c.Node(1).Set(kmsg.ConfigResourceTypeBroker, "", "klamm.balance=auto")
		// It must not be evened away from there.
		c.Create("other", []int32{3})
		c.Node(2).Kill()
		c.keepsReplicas(8*time.Second, 1, 2)
		c.awaitReplicas(1, 3)
		tn.Equal(t, "the only copy", c.Partition("only").Replicas, []int32{2})
		c.Start(c.Node(2))
		c.keepsReplicas(30*time.Second, 1, 3)
	})
}

func TestTheRequestThatNeedsOnlyDescribeChangesNothing(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		start := link.BalanceRequest(controller.BalanceOrder{Action: controller.BalanceRebalance}, 5000).(*kmsg.AlterPartitionAssignmentsRequest)
		resp := tn.Do[*kmsg.ListPartitionReassignmentsResponse](n.Client(), &kmsg.ListPartitionReassignmentsRequest{UnknownTags: start.UnknownTags})
		tn.Code(t, "error", resp.ErrorCode, kerr.InvalidRequest)
		tn.Equal(t, "job", n.Image().Balance.ID, 0)
	})
}
