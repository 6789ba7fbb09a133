package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/controller/balance"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// MinThrottle is the lowest rate of a job, in bytes a second.
const MinThrottle = 1000

// maxListedMoves bounds the moves that a BalancePlan names.
const maxListedMoves = 1000

// BalanceAction is what a BalanceOrder asks for.
type BalanceAction string

// The actions.
const (
	BalanceStatus    BalanceAction = "status"
	BalanceRebalance BalanceAction = "rebalance"
	BalanceDrain     BalanceAction = "drain"
	BalanceUndrain   BalanceAction = "undrain"
	BalanceCancel    BalanceAction = "cancel"
)

// BalanceOrder is an operator's request. Repeating one is harmless.
type BalanceOrder struct {
	Action BalanceAction `json:"action"`
	// DryRun asks only for the plan of a rebalance or a drain.
	DryRun bool  `json:"dry_run"`
	Broker int32 `json:"broker"`
	// Throttle is in bytes a second, or zero for the setting's.
	Throttle int64 `json:"throttle"`
}

// Changes reports whether the order may change anything.
func (o BalanceOrder) Changes() bool { return !o.DryRun && o.Action != BalanceStatus }

// BalanceReport answers a BalanceOrder.
type BalanceReport struct {
	// Plan is set for a rebalance or a drain.
	Plan *BalancePlan `json:"plan,omitempty"`
	// State is that of the latest job: none, running, finished or canceled.
	State string `json:"state"`
	// Waiting says what holds a running job up.
	Waiting    string `json:"waiting"`
	Unasked    bool   `json:"unasked"`
	Throttle   int64  `json:"throttle"`
	Moved      int64  `json:"moved"`
	MovedBytes int64  `json:"moved_bytes"`
	GivenUp    int64  `json:"given_up"`
	// Left includes Moving.
	Left      int           `json:"left"`
	LeftBytes int64         `json:"left_bytes"`
	Moving    []PlannedMove `json:"moving"`
	Drained   []int32       `json:"drained"`
	Auto      bool          `json:"auto"`
}

// The states of a job.
const (
	JobNone     = "none"
	JobRunning  = "running"
	JobFinished = "finished"
	JobCanceled = "canceled"
)

// BalancePlan is what a job would do to the cluster as it is.
type BalancePlan struct {
	Brokers    []PlannedBroker `json:"brokers"`
	Partitions int             `json:"partitions"`
	Bytes      int64           `json:"bytes"`
	// Moves has the first thousand.
	Moves    []PlannedMove `json:"moves"`
	Warnings []string      `json:"warnings"`
}

// PlannedBroker is a broker's load before and after a plan.
type PlannedBroker struct {
	ID     int32        `json:"id"`
	Rack   string       `json:"rack"`
	Before balance.Load `json:"before"`
	After  balance.Load `json:"after"`
}

// PlannedMove is one partition's move.
type PlannedMove struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	From      []int32 `json:"from"`
	To        []int32 `json:"to"`
	Bytes     int64   `json:"bytes"`
}

// Balance carries out an order. A job goes on after it returns, under this controller or the next.
func (c *Controller) Balance(ctx context.Context, o BalanceOrder) (BalanceReport, error) {
	if err := cmp.Or(c.checkActive(), needTiered(c.Image(), "balancing")); err != nil {
		return BalanceReport{}, err
	}
	if o.Throttle != 0 && o.Throttle < MinThrottle {
		return BalanceReport{}, kafkaerr.New(kerr.InvalidRequest, "a throttle must be at least %d bytes a second", MinThrottle)
	}
	var plan *BalancePlan
	var change Decision[error]
	var err error
	switch o.Action {
	case BalanceStatus:
	case BalanceCancel:
		change = endJob{halted: true}
	case BalanceUndrain:
		if c.Image().Broker(o.Broker) == nil {
			err = kafkaerr.New(kerr.BrokerIDNotRegistered, "there is no broker %d", o.Broker)
		}
		change = aimJob{undrain: []int32{o.Broker}}
	case BalanceRebalance:
		plan, err = c.preview(ctx, o)
		change = aimJob{aim: metadata.BalanceJob{Even: true, Throttle: o.Throttle}}
	case BalanceDrain:
		plan, err = c.preview(ctx, o)
		change = aimJob{aim: metadata.BalanceJob{Drain: true, Throttle: o.Throttle}, drain: []int32{o.Broker}}
	default:
		err = kafkaerr.New(kerr.InvalidRequest, "%q is no action of balancing", o.Action)
	}
	if err == nil && o.Changes() {
		var refusal error
		refusal, err = Run(ctx, c, change)
		err = cmp.Or(err, refusal)
	}
	if err != nil {
		return BalanceReport{}, err
	}
	report := c.balanceReport()
	report.Plan = plan
	return report, nil
}

func (c *Controller) preview(ctx context.Context, o BalanceOrder) (*BalancePlan, error) {
	image, sizes, err := c.measure(ctx)
	if err != nil {
		return nil, err
	}
	if o.Action == BalanceDrain {
		change, err := image.Apply(image.Version, []*metadata.Record{metadata.DrainedBrokerRecord(o.Broker, true)})
		if err != nil {
			return nil, err
		}
		image = change.Image
	}
	chart := c.terrainOf(image).chart(sizes, nil)
	plan := chart.plan(o.Action == BalanceRebalance)
	before, after := chart.cluster.Loads(), chart.cluster.After(plan.Moves).Loads()
	if o.Action == BalanceDrain {
		if err := chart.checkDrain(o.Broker, before[o.Broker], plan); err != nil {
			return nil, err
		}
	}
	queue := chart.queue(plan)
	out := &BalancePlan{Partitions: len(queue), Bytes: bytesOf(queue), Moves: listMoves(image, queue), Warnings: []string{}}
	for _, b := range image.Brokers() {
		if before[b.ID].Replicas == 0 {
			before[b.ID] = balance.Load{} // An empty broker is listed too.
		}
	}
	for _, id := range slices.Sorted(maps.Keys(before)) {
		out.Brokers = append(out.Brokers, PlannedBroker{id, cmp.Or(image.Broker(id), &metadata.Broker{}).Rack, before[id], after[id]})
	}
	if trouble := chart.trouble(); trouble != "" {
		out.Warnings = append(out.Warnings, "the job will wait while "+trouble)
	}
	for _, b := range chart.cluster.Brokers {
		if b.Role == balance.Open && b.Room == 0 {
			out.Warnings = append(out.Warnings, fmt.Sprintf("broker %d has no room beyond klamm.balance.reserve.percent", b.ID))
		}
	}
	if len(plan.Stuck) > 0 {
		out.Warnings = append(out.Warnings, chart.obstacle(plan.Stuck))
	}
	return out, nil
}

// checkDrain lets a drain begin if all that is in its way may pass by itself.
func (c chart) checkDrain(id int32, load balance.Load, plan balance.Plan) error {
	stuck := slices.DeleteFunc(slices.Clone(plan.Stuck), func(s balance.Stuck) bool { return s.Broker != id || s.Why == balance.IsFixed })
	switch {
	case c.Broker(id) == nil && load.Replicas == 0:
		return kafkaerr.New(kerr.BrokerIDNotRegistered, "there is no broker %d", id)
	case len(stuck) > 0:
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "too few brokers would remain: %s", c.obstacle(stuck))
	case !slices.ContainsFunc(c.cluster.Brokers, func(b balance.Broker) bool { return b.Role == balance.Open }):
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "too few brokers would remain: no other is running and takes replicas")
	}
	return nil
}

func (c *Controller) balanceReport() BalanceReport {
	t := c.terrainOf(c.Image())
	job := t.job
	r := BalanceReport{
		State: JobFinished, Unasked: job.Auto, Throttle: cmp.Or(job.Throttle, t.settings.Throttle), Moved: job.Moved, MovedBytes: job.MovedBytes, GivenUp: job.GivenUp,
		Left: len(job.Moves), LeftBytes: bytesOf(job.Moves), Moving: listMoves(t.Image, job.Moves), Drained: append([]int32{}, t.Drained()...), Auto: t.settings.Auto,
	}
	switch {
	case job.ID == 0:
		r.State = JobNone
	case job.Halted:
		r.State = JobCanceled
	case job.Running():
		r.State = JobRunning
		if b := c.backlog.Load(); b != nil && b.job == job.ID {
			r.Waiting, r.Left, r.LeftBytes = b.waiting, r.Left+len(b.queue), r.LeftBytes+bytesOf(b.queue)
		}
	}
	return r
}

func bytesOf(moves []metadata.BalanceMove) (total int64) {
	for _, m := range moves {
		total += m.Bytes
	}
	return total
}

func listMoves(image *metadata.Image, moves []metadata.BalanceMove) []PlannedMove {
	listed := []PlannedMove{}
	for _, m := range moves[:min(len(moves), maxListedMoves)] {
		if topic := image.TopicByID(m.Partition.Topic); topic != nil {
			listed = append(listed, PlannedMove{topic.Name, m.Partition.Index, m.From, m.To, m.Bytes})
		}
	}
	return listed
}
