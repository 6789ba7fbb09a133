package sim_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/simnet"
)

// finishLimit is the virtual time that clients get to finish on a healthy node.
const finishLimit = 20 * time.Second

// scenario is two producers, a consumer and an admin client, against a node that meets one fault a life.
type scenario struct {
	seed      uint64
	faults    []fault
	overrides []config.Override
}

// outcome is what a scenario left behind.
type outcome struct {
	history    *sim.History
	violations []sim.Violation
	faults     map[faultKind]int
	// duringStart says of each fault whether it came before the node served.
	duringStart []bool
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func (s scenario) rng(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(s.seed, stream)) }

func (s scenario) newMachine(t *testing.T, network *simnet.Network) *machine {
	rng := s.rng(1)
	settings, err := config.Load(config.Sources{Overrides: append([]config.Override{
		{Key: "listeners", Value: "PLAINTEXT://" + nodeAddr},
		{Key: "log.dirs", Value: "/var/klamm"},
		{Key: "auto.create.topics.enable", Value: "false"},
		{Key: "metadata.log.max.record.bytes.between.snapshots", Value: pick(rng, "1", "600", "5000")},
		{Key: "log.flush.offset.checkpoint.interval.ms", Value: pick(rng, "100", "60000")},
		{Key: "log.retention.check.interval.ms", Value: pick(rng, "150", "300000")},
		{Key: "log.segment.delete.delay.ms", Value: pick(rng, "0", "200", "60000")},
		{Key: "log.index.interval.bytes", Value: pick(rng, "1", "4096")},
		{Key: "log.preallocate", Value: pick(rng, "false", "false", "true")},
		{Key: "klamm.open.files.max", Value: pick(rng, "2", "100")},
		encryption(isEncrypted(s.seed)),
	}, s.overrides...)})
	if err != nil {
		t.Fatal(err)
	}
	var idSeed [32]byte
	binary.BigEndian.PutUint64(idSeed[:], s.seed)
	return &machine{
		history: new(sim.History), host: network.Host(nodeIP), disk: simdisk.New(s.seed), settings: settings,
		ids: rand.NewChaCha8(idSeed), rng: rng, faults: map[faultKind]int{},
		slowestSync: pick(rng, 0, time.Millisecond, 5*time.Millisecond, 30*time.Millisecond),
	}
}

func (s scenario) run(t *testing.T) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		network := simnet.New()
		m := s.newMachine(t, network)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c := &clients{ctx: ctx, history: m.history, host: network.Host("10.0.0.2"), winding: make(chan struct{})}
		var working sync.WaitGroup
		working.Go(func() { s.work(c) })
		for _, f := range s.faults {
			o.duringStart = append(o.duringStart, m.live(f))
		}

		_, n := m.start(fault{})
		m.disk.SetCapacity(simdisk.DefaultCapacity)
		time.Sleep(100 * time.Millisecond)
		close(c.winding)
		defer time.AfterFunc(finishLimit, cancel).Stop()
		working.Wait()
		if n != nil {
			checkHealth(c, n)
		}
		o.history, o.faults = m.history, m.faults
		// Some of a closed client's goroutines end only after a backoff.
		time.Sleep(finishLimit)
	})
	o.violations = sim.Check(o.history.Events())
	return o
}

func (s scenario) work(c *clients) {
	a := c.newAdmin(s.rng(2))
	defer a.client.Close()
	a.create(steadyTopic, steadyPartitions)
	var writing, reading sync.WaitGroup
	written := make(chan struct{})
	for i := range uint64(2) {
		writing.Go(c.newProducer(fmt.Sprintf("p%d", i), s.rng(3+i)).run)
	}
	reading.Go(func() { c.tail(written) })
	a.run()
	writing.Wait()
	close(written)
	reading.Wait()
	a.takeProducerID()
	a.auditAll()
}

// checkHealth holds the last process to this: no fault of a scenario damages synced data.
func checkHealth(c *clients, n *node.Node) {
	families, err := n.Metrics().Gather()
	if err != nil {
		c.stuck("gathering metrics: %v", err)
	}
	for _, f := range families {
		if f.GetName() == "klamm_log_damage_total" && f.GetMetric()[0].GetCounter().GetValue() > 0 {
			c.stuck("the node found damage")
		}
	}
	if err := n.Close(); err != nil {
		c.stuck("the last stop: %v", err)
	}
}

func (s scenario) mustHold(t *testing.T) outcome {
	t.Helper()
	o := s.run(t)
	if len(o.violations) > 0 {
		t.Logf("history:\n%s", o.history)
		for _, v := range o.violations[:min(len(o.violations), 10)] {
			t.Errorf("seed %d: %s", s.seed, v)
		}
	}
	return o
}

func (o outcome) acked() (n int) {
	for _, e := range o.history.Events() {
		if _, ok := e.(sim.Acked); ok {
			n++
		}
	}
	return n
}
