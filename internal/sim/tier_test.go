package sim_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

const (
	storeFault faultKind = "faulty store"

	tieredSegments = "tier: segments in the chains at the end"
	coldReads      = "tier: records read from below a local start"
	coldCommitted  = "tier: records read from below a local start under read_committed"
	tierRestarts   = "tier: logs restarted where the tier ends"
)

func TestTieringKeepsItsPromises(t *testing.T) {
	campaign{pattern: "Tiering", seeds: 4, scenario: runTiered, exercised: []string{tieredSegments, coldReads, coldCommitted, tierRestarts}}.run(t)
}

// tiering is the store that a cluster's nodes share, and what is needed to put it through faults.
type tiering struct {
	*cluster
	store *objectstest.Store
	topic string
	// configs are the tiered topic's.
	configs map[string]*string

	weather sync.Mutex
	stormy  bool
}

// runTiered tiers the plain topic of the plain or the transactional load.
func runTiered(t *testing.T, seed uint64, history *sim.History, total *tally) {
	// Each load gets its share of the encrypted seeds.
	if (seed+seed/4)%2 == 0 {
		c := newPlainCluster(t, seed, history, total)
		c.addTier(t, steadyTopic).run(c.createTopics, c.work)
	} else {
		w := newPipeline(t, seed, history, total)
		w.addTier(t, outputTopic).run(w.prepare, w.work)
	}
}

func (c *cluster) addTier(t *testing.T, topic string) *tiering {
	c.tier = &tiering{cluster: c, store: objectstest.NewSeeded(c.rng.Uint64()), topic: topic, configs: map[string]*string{
		"remote.storage.enable": new("true"), segmentKey: new(pick(c.rng, "1024", "1024", "2048")),
		"local.retention.bytes": new(pick(c.rng, "0", "1", "2000")), "local.retention.ms": new(pick(c.rng, "-2", "1000")),
	}}
	c.morePlots = append(c.morePlots, (*cluster).loseDisk, (*cluster).loseDisk, (*cluster).administer)
	c.tuning = append(c.tuning,
		config.Override{Key: "klamm.tier.url", Value: "s3://simulated"},
		config.Override{Key: "remote.log.manager.task.interval.ms", Value: pick(c.rng, "300", "1000")},
		config.Override{Key: "remote.log.manager.copier.thread.pool.size", Value: pick(c.rng, "1", "10")},
		config.Override{Key: "remote.log.reader.threads", Value: pick(c.rng, "1", "10")},
	)
	for _, m := range c.members {
		var err error
		if m.settings, err = c.settings(m.id); err != nil {
			t.Fatal(err)
		}
	}
	return c.tier
}

// topicConfigs adds tiering to those of the tiered topic. It may be called on nil.
func (t *tiering) topicConfigs(name string, configs map[string]*string) map[string]*string {
	if t != nil && name == t.topic {
		maps.Copy(configs, t.configs)
	}
	return configs
}

// run runs a load beside the store's faults and the readers that lag.
func (t *tiering) run(prepare func() bool, work func(giveUp *time.Timer)) {
	t.cluster.run(prepare, func(giveUp *time.Timer) {
		var beside sync.WaitGroup
		ctx, cancel := context.WithCancel(context.Background())
		dice := t.fork()
		beside.Go(func() { t.disturb(ctx, dice) })
		for _, committed := range []bool{false, true} {
			r := &lagger{caller: t.newCaller("a lagging reader", t.rng), committed: committed}
			beside.Go(func() { r.run(ctx) })
		}
		work(giveUp)
		cancel()
		beside.Wait()
		if giveUp.Stop(); t.clients.ctx.Err() == nil && t.repair() {
			t.auditStore()
		}
	})
}

// disturb changes the store's faults now and then, except during a repair.
func (t *tiering) disturb(ctx context.Context, dice *rand.Rand) {
	for sleep.For(ctx, time.Duration(dice.Int64N(int64(3*time.Second)))) {
		faults := pick(dice, []objectstest.Faults{
			{}, {}, {Down: true}, {Hang: true}, {Jitter: 50 * time.Millisecond}, {Delay: 300 * time.Millisecond, Jitter: 2 * time.Second},
			{Refused: 0.2, Unanswered: 0.3}, {Late: 0.5, LateBy: latestPut}, {Damaged: 0.5},
			{Jitter: 200 * time.Millisecond, Refused: 0.1, Unanswered: 0.1, Late: 0.1, LateBy: latestPut, Damaged: 0.1},
		}...)
		t.weather.Lock()
		if t.stormy {
			t.inflict(storeFault, "%+v", faults)
			t.store.SetFaults(faults)
		}
		t.weather.Unlock()
	}
}

// heal ends the store's faults for the time of a repair. It may be called on nil.
func (t *tiering) heal() {
	if t == nil {
		return
	}
	t.weather.Lock()
	defer t.weather.Unlock()
	t.stormy = false
	t.store.SetFaults(objectstest.Faults{})
}

// repaired checks the chains, and lets the faults come back unless the clients are finishing. It may be called on nil.
func (t *tiering) repaired() {
	if t == nil {
		return
	}
	t.checkChains()
	t.weather.Lock()
	defer t.weather.Unlock()
	t.stormy = !isClosed(t.clients.winding)
}
