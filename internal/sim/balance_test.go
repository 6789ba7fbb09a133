package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sim"
)

const (
	filledBrokers  = "balancing: brokers filled"
	drainedBrokers = "balancing: brokers drained"
	rebuiltBrokers = "balancing: dead brokers rebuilt elsewhere"
)

func TestBalancingKeepsThePromises(t *testing.T) {
	campaign{pattern: "Balancing", seeds: 3, scenario: runBalancing, exercised: []string{filledBrokers, drainedBrokers, rebuiltBrokers}}.run(t)
}

// runBalancing is the plain load on a cluster that balances itself. Its last broker is away while the topics are made.
func runBalancing(t *testing.T, seed uint64, history *sim.History, total *tally) {
	c := newPlainCluster(t, seed, history, total, func(l *layout) {
		l.nodes, l.voters, l.brokers, l.replicas, l.minInSync = 4, 3, 4, 3, 2
		l.tuning = append(l.tuning,
			config.Override{Key: "klamm.balance", Value: "auto"},
			config.Override{Key: "klamm.balance.interval.ms", Value: "1500"},
			config.Override{Key: "klamm.balance.dead.after.ms", Value: "2000"},
			config.Override{Key: "klamm.balance.tolerance.bytes", Value: "2000"},
			config.Override{Key: "klamm.balance.max.moves", Value: "3"},
			config.Override{Key: "klamm.balance.max.bytes.per.second", Value: "50000"})
	})
	c.plots = []plot{(*cluster).drainBroker, (*cluster).loseBroker, (*cluster).disturbBalancing, (*cluster).disturbBalancing}
	c.run(func() bool {
		c.member(4).end(stop)
		return c.createTopics()
	}, func(giveUp *time.Timer) {
		c.work(giveUp)
		// Whatever became of it in the rounds, the last broker must get replicas unaided.
		c.awaitHolding(c.member(4), true, filledBrokers)
	})
}

func (c *cluster) order(o controller.BalanceOrder) bool {
	c.note("ordering %+v", o)
	return c.admin.insist(string(o.Action), func() error {
		resp, err := c.broker(c.anyBroker().id).Request(c.clients.ctx, link.BalanceRequest(o, 3000))
		if err == nil {
			_, err = link.BalanceReportIn(resp, func(code int16, _ *string) error { return kerr.ErrorForCode(code) })
		}
		return err
	})
}

// awaitHolding wants a broker to have some replica, or none. A partition without a leader rightly waits for it,
// as does one that an operator is reassigning to it.
func (c *cluster) awaitHolding(m *member, want bool, outcome string) {
	met := func() bool {
		active := c.activeController()
		if active == nil || active.serving() == nil {
			return false
		}
		image := active.serving().Image()
		for t := range image.Topics() {
			for i, p := range t.Partitions {
				key := metadata.PartitionKey{Topic: t.ID, Index: int32(i)}
				planned := slices.ContainsFunc(image.Balance.Moves, func(move metadata.BalanceMove) bool { return move.Partition == key })
				byHand := !want && p.Reassigning() && !planned && !slices.Contains(p.Removing, m.id)
				if p.Leader != metadata.NoLeader && slices.Contains(p.Replicas, m.id) && !byHand {
					return want
				}
			}
		}
		return !want
	}
	var done bool
	if await(repairLimit, func() bool { done = met(); return done }); !done {
		c.clients.stuck("broker %d is not among the %q", m.id, outcome)
		return
	}
	c.tally.add(outcome, 1)
}

func (c *cluster) killController() {
	if active := c.activeController(); active != nil {
		c.restart(active, kill)
	}
}

func (c *cluster) drainBroker() {
	m := c.anyBroker()
	if !c.repair() || !c.order(controller.BalanceOrder{Action: controller.BalanceDrain, Broker: m.id}) {
		return
	}
	for range c.rng.IntN(3) {
		c.sleepUpTo(time.Second)
		c.killController()
	}
	c.awaitHolding(m, false, drainedBrokers)
	c.order(controller.BalanceOrder{Action: controller.BalanceUndrain, Broker: m.id})
}

func (c *cluster) loseBroker() {
	m := c.victim()
	if !c.repair() {
		return
	}
	c.end(m, pick(c.rng, stop, kill, cutPower))
	if c.rng.IntN(2) == 0 {
		c.sleepUpTo(5 * time.Second)
		c.killController()
	}
	c.awaitHolding(m, false, rebuiltBrokers)
}

// disturbBalancing lets any fault, or a cancelling, find moves under way.
func (c *cluster) disturbBalancing() {
	if !c.repair() || !c.order(controller.BalanceOrder{Action: controller.BalanceRebalance}) {
		return
	}
	c.sleepUpTo(time.Second)
	if c.rng.IntN(4) == 0 {
		c.order(controller.BalanceOrder{Action: controller.BalanceCancel})
	}
	pick(c.rng, plots...)(c)
}
