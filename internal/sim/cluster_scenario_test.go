package sim_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/simnet"
)

// rounds is how many times a cluster is struck and repaired.
const rounds = 4

// cluster is one seed's machines and clients. One goroutine plays the faults, and it owns rng and lost.
type cluster struct {
	layout
	history *sim.History
	tally   *tally
	rng     *rand.Rand
	network *simnet.Network
	members []*member
	lost    losses
	plots   []plot
	// watched is the partitions that are looked at and aimed at. An index is a place in it, which for steadyTopic is the partition's own.
	watched []sim.Partition
	// morePlots are played beside the usual ones.
	morePlots []plot
	// tap, if set, stands between a broker and each connection that it makes to another.
	tap func(conn net.Conn, address string) net.Conn
	// tier is nil unless a topic is tiered.
	tier *tiering

	clients      *clients
	admin        *admin
	decompressor kgo.Decompressor
	clientHosts  []*simnet.Host
	// running has the processes' goroutines, asking the admin's requests, and consuming the groups' consumers.
	running, asking, consuming sync.WaitGroup

	groups []*consumerGroup
	workID metadata.ID
	// grownTo is the most partitions that workTopic was asked to have.
	grownTo int32
	// commits counts them, which gives each an offset of its own.
	commits atomic.Int64
	// written is set once no more is written to tableTopic.
	written bool

	mu         sync.Mutex
	partitions []*metadata.Partition
}

func newCluster(t *testing.T, seed uint64, history *sim.History, total *tally, watched []sim.Partition, reshape ...func(*layout)) *cluster {
	rng := rand.New(rand.NewPCG(seed, 0))
	c := &cluster{
		layout: drawLayout(rng), history: history, tally: total, rng: rng,
		network: simnet.NewSeeded(seed), decompressor: kgo.DefaultDecompressor(),
		watched: watched, partitions: make([]*metadata.Partition, len(watched)),
	}
	c.encrypted, c.plots = isEncrypted(seed), plots
	for _, change := range reshape {
		change(&c.layout)
	}
	c.note("%+v", c.layout)
	var brokers []string
	for id := int32(1); int(id) <= c.nodes; id++ {
		settings, err := c.settings(id)
		if err != nil {
			t.Fatal(err)
		}
		c.members = append(c.members, &member{
			cluster: c, id: id, data: c.network.Host(dataIP(id)), control: c.network.Host(controlIP(id)), settings: settings,
			dice: c.fork(), disk: simdisk.New(rng.Uint64()), slowestSync: pick(rng, 0, time.Millisecond, 10*time.Millisecond),
		})
		if c.isBroker(id) {
			brokers = append(brokers, dataIP(id)+":9092")
		}
	}
	const backoff = 200 * time.Millisecond
	host := c.network.Host("10.0.0.100")
	c.clients = &clients{history: history, host: host, winding: make(chan struct{}), acks: make(chan int32), slowdown: 16, options: []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.Rack(rack(c.anyBroker().id)),
		kgo.Dialer(impatient(host.Dial)),
		kgo.RetryBackoffFn(func(int) time.Duration { return backoff }), kgo.MetadataMinAge(backoff),
		kgo.ProduceRequestTimeout(time.Second), kgo.RequestTimeoutOverhead(time.Second),
	}}
	c.clientHosts = append(c.clientHosts, host)
	return c
}

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

func impatient(dial dialer) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return dial(ctx, network, address)
	}
}

// fork returns dice for another goroutine.
func (c *cluster) fork() *rand.Rand { return rand.New(rand.NewPCG(c.rng.Uint64(), 0)) }

func (c *cluster) member(id int32) *member { return c.members[id-1] }

// broker reaches a broker whatever the client's metadata says of it.
func (c *cluster) broker(id int32) *kgo.Broker { return c.brokerOf(c.admin.client, id) }

func (c *cluster) brokerOf(client *kgo.Client, id int32) *kgo.Broker {
	return client.SeedBrokers()[int(id)-1-(c.nodes-c.brokers)]
}

func (c *cluster) note(format string, args ...any) {
	c.history.Add(sim.Note{Text: fmt.Sprintf(format, args...)})
}

// inflict writes down a fault.
func (c *cluster) inflict(kind faultKind, format string, args ...any) {
	c.tally.add("faults: "+string(kind), 1)
	c.note("FAULT %s: %s", kind, fmt.Sprintf(format, args...))
}

// run founds the cluster, has prepare make the topics, and then runs a load. giveUp ends the clients' patience.
func (c *cluster) run(prepare func() bool, work func(giveUp *time.Timer)) {
	start := time.Now()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c.clients.ctx = ctx
	c.admin = c.clients.newAdmin(nil)
	// A crash in the middle of the founding.
	if c.rng.IntN(4) == 0 {
		pick(c.rng, c.members...).setTrap(pick(c.rng, kill, cutPower, failSync), 1+c.rng.IntN(40))
		c.calmNetwork()
		for _, m := range c.shuffled() {
			m.start()
		}
		c.sleepUpTo(2 * time.Second)
	}
	giveUp := time.AfterFunc(2*repairLimit, cancel)
	if c.repair() && prepare() && c.repair() {
		work(giveUp)
	}
	giveUp.Stop()
	c.admin.client.Close()
	for _, m := range c.members {
		m.mu.Lock()
		m.endProcess(kill)
		m.mu.Unlock()
	}
	c.running.Wait()
	c.tally.add("seconds of virtual time", int(time.Since(start).Seconds()))
	// Some of a closed client's goroutines end only after a backoff.
	time.Sleep(finishLimit)
}

// runPlainLoad is the scenario without transactions.
func runPlainLoad(t *testing.T, seed uint64, history *sim.History, total *tally) {
	c := newPlainCluster(t, seed, history, total)
	c.run(c.createTopics, c.work)
	total.add("acknowledged writes", outcome{history: history}.acked())
}

func newPlainCluster(t *testing.T, seed uint64, history *sim.History, total *tally, reshape ...func(*layout)) *cluster {
	c := newCluster(t, seed, history, total, []sim.Partition{
		{Topic: steadyTopic}, {Topic: steadyTopic, Index: 1}, {Topic: steadyTopic, Index: 2},
		{Topic: tableTopic}, {Topic: tableTopic, Index: 1},
		{Topic: group.Topic}, {Topic: group.Topic, Index: 1},
	}, reshape...)
	c.drawGroups()
	return c
}

// work runs the clients through the rounds.
func (c *cluster) work(giveUp *time.Timer) {
	var writing, reading sync.WaitGroup
	written := make(chan struct{})
	for i := range 3 {
		p := c.clients.newProducer(fmt.Sprint("p", i), c.fork())
		// franz-go holds a mutex while it asks for the id, and a second sink's wait for that would stop the clock.
		c.admin.insist("taking a producer id", func() error {
			id, _, err := p.client.ProducerID(c.clients.ctx)
			if err == nil {
				c.history.Add(sim.Issued{ProducerID: id})
			}
			return err
		})
		if i == 0 {
			writing.Go(p.writeTable)
		} else {
			writing.Go(p.run)
		}
	}
	reading.Go(func() { c.clients.tail(written) })
	defer c.startGroups()()
	giveUp.Stop()
	whole := true
	for round := 0; round < rounds && whole; round++ {
		c.sleepUpTo(time.Second)
		if c.rng.IntN(3) == 0 {
			c.administer()
		}
		if c.rng.IntN(4) == 0 {
			c.growWorkTopic()
		}
		for range pick(c.rng, 1, 1, 2) {
			pick(c.rng, slices.Concat(c.plots, c.morePlots)...)(c)
		}
		whole = c.repair()
	}
	giveUp.Reset(repairLimit)
	close(c.clients.winding)
	c.asking.Wait()
	writing.Wait()
	close(written)
	reading.Wait()
	if c.written = true; whole && c.repair() {
		c.observeSideTopics()
		c.audit()
		c.auditGroups()
		c.repair()
		c.countCompaction()
	}
}
