package sim_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim/simnet"
)

const (
	// workTopic is what the groups share out. It grows.
	workTopic                         = "work"
	workPartitions, maxWorkPartitions = 3, 6
	offsetsPartitions                 = 2

	groupSession, groupHeartbeat = 3 * time.Second, 500 * time.Millisecond
	seatsPerGroup                = 3
)

type protocol string

const (
	eager       protocol = "classic and eager"
	cooperative protocol = "classic and cooperative"
	serverSide  protocol = "new protocol"
)

// consumerGroup is a group whose consumers come and go on their own schedule, whatever befalls the cluster.
type consumerGroup struct {
	cluster *cluster
	name    string
	// protocols is what each new consumer draws from. With two, the group migrates back and forth.
	protocols []protocol
	seats     []*seat
	// link is for those who are not members.
	link *coordinatorLink
	// quiet ends the commits, and dismissed the consumers.
	quiet     atomic.Bool
	dismissed chan struct{}
}

// seat is a machine on which one consumer after another runs.
type seat struct {
	cluster   *cluster
	group     *consumerGroup
	name      string
	host      *simnet.Host
	instance  *string
	processes int
	// last is the consumer that stays once the faults are over.
	last atomic.Pointer[consumer]
}

// drawGroups names the groups so that they may or may not share a coordinator.
func (c *cluster) drawGroups() {
	for i, name := range []string{"a", pick(c.rng, "b", "c")} {
		g := &consumerGroup{cluster: c, name: name, dismissed: make(chan struct{}), protocols: pick(c.rng,
			[]protocol{eager}, []protocol{cooperative}, []protocol{serverSide}, []protocol{serverSide},
			[]protocol{eager, serverSide}, []protocol{cooperative, serverSide})}
		for j := range seatsPerGroup {
			s := &seat{cluster: c, group: g, name: fmt.Sprint(name, j), host: c.network.Host(fmt.Sprintf("10.0.%d.%d", 2+i, 1+j))}
			if c.rng.IntN(3) == 0 {
				s.instance = &s.name
			}
			g.seats, c.clientHosts = append(g.seats, s), append(c.clientHosts, s.host)
		}
		c.groups = append(c.groups, g)
	}
}

// The kinds of key that FindCoordinator takes.
const groupKey, transactionKey int8 = 0, 1

// createInternalTopic has the cluster make a coordinator's topic, and gives it segments that fill within a run.
func (c *cluster) createInternalTopic(topic string, kind int8) bool {
	alter := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
		// A limit in bytes would also be one on a batch.
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "segment.ms", Value: new(pick(c.rng, "1000", "3000"))}},
	}}}
	return c.admin.insist("finding a coordinator", func() error {
		found, err := (&kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: []string{"a"}}).RequestWith(c.clients.ctx, c.admin.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(found.Coordinators[0].ErrorCode)
	}) && c.admin.insist("configuring "+topic, func() error {
		reply, err := alter.RequestWith(c.clients.ctx, c.admin.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(reply.Resources[0].ErrorCode)
	})
}

// startGroups returns a function that ends them.
func (c *cluster) startGroups() (end func()) {
	outsider := c.clients.connect()
	c.workID = c.members[0].serving().Image().Topic(workTopic).ID
	for _, g := range c.groups {
		g.link = &coordinatorLink{group: g, client: outsider}
		dice := c.fork()
		c.asking.Go(func() { g.observe(dice) })
		for _, s := range g.seats {
			dice := c.fork()
			c.consuming.Go(func() { s.run(dice) })
		}
	}
	return func() {
		for _, g := range c.groups {
			g.quiet.Store(true)
			close(g.dismissed)
		}
		c.consuming.Wait()
		outsider.Close()
	}
}

func (s *seat) run(rng *rand.Rand) {
	upTo := func(d time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(d))) }
	winding := s.cluster.clients.winding
	m := s.newConsumer(rng)
	for m.work(rng, upTo(5*groupSession), winding); !isClosed(winding); m.work(rng, upTo(5*groupSession), winding) {
		switch rng.IntN(3) {
		case 0:
			s.cutOff(m, func() { m.work(rng, upTo(2*groupSession), winding) })
			m.commit(m.link)
			continue
		case 1:
			m.leave()
		default:
			s.cluster.inflict("crash of a consumer", "%s", m.name)
			m.crash()
			// To the group, a process that had only stalled looks the same, until it commits.
			stalled, stall := m, upTo(3*groupSession)
			s.cluster.consuming.Go(func() {
				time.Sleep(stall)
				stalled.commit(s.group.link)
			})
		}
		time.Sleep(upTo(pick(rng, groupHeartbeat, 2*groupSession)))
		m = s.newConsumer(rng)
	}
	s.last.Store(m)
	m.work(rng, time.Hour, s.group.dismissed)
	m.crash()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// cutOff parts a consumer from all brokers while something runs, or until the next repair.
func (s *seat) cutOff(m *consumer, meanwhile func()) {
	c := s.cluster
	c.inflict("consumer cut off", "%s", m.name)
	for _, broker := range c.members {
		c.network.Partition([]*simnet.Host{s.host}, []*simnet.Host{broker.data})
	}
	meanwhile()
	for _, broker := range c.members {
		c.network.Heal(s.host, broker.data)
		c.network.Heal(broker.data, s.host)
	}
}

func (c *cluster) growWorkTopic() {
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.TimeoutMillis = int32(adminTimeout.Milliseconds() / 2)
	c.grownTo = min(max(c.grownTo, workPartitions)+1, maxWorkPartitions)
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: workTopic, Count: c.grownTo}}
	send(c, c.anyBroker(), "larger topic", request, func(r *kmsg.CreatePartitionsResponse) int16 { return r.Topics[0].ErrorCode })
}

// persist gives a cluster without faults repairLimit to let an attempt succeed.
func (c *cluster) persist(what string, attempt func() error) bool {
	ctx, cancel := context.WithTimeout(context.Background(), repairLimit)
	defer cancel()
	for ; ; time.Sleep(groupHeartbeat / 2) {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			c.clients.stuck("%v after healing, %s: %v", repairLimit, what, err)
		}
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
	}
}

// settled wants a stable group of just the live consumers, and a confirmed commit for each partition.
func (g *consumerGroup) settled() error {
	var owned, all []int32
	for _, s := range g.seats {
		m := s.last.Load()
		if m == nil {
			return fmt.Errorf("%s has no consumer yet", s.name)
		}
		owned = append(owned, m.commit(m.link)...)
	}
	for index := range g.cluster.members[0].serving().Image().Topic(workTopic).Partitions {
		all = append(all, int32(index))
	}
	view, err := g.live()
	if slices.Sort(owned); err == nil && (!slices.Equal(owned, all) || view.state != "Stable" || len(view.members) != len(g.seats)) {
		return fmt.Errorf("partitions %v of %v took a commit, and the group is\n%s", owned, all, view)
	}
	return err
}
