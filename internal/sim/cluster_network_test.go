package sim_test

import (
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/sim/simnet"
)

// plane is which of a machine's addresses a fault strikes.
type plane string

const (
	dataPlane    plane = "replication"
	controlPlane plane = "the quorum"
	bothPlanes   plane = "everything"
)

type direction string

const (
	bothWays direction = "both ways"
	outward  direction = "outward"
	inward   direction = "inward"
)

const (
	twoWayCut faultKind = "two-way partition"
	oneWayCut faultKind = "one-way partition"
)

// links calls visit for the paths of a plane from one machine to another.
func (p plane) links(from, to *member, visit func(from, to *simnet.Host)) {
	if p != controlPlane {
		visit(from.data, to.data)
	}
	if p != dataPlane {
		visit(from.control, to.control)
	}
}

// calmNetwork leaves only short delays. Without any, a client or a node that
// retried at once would stop the virtual clock, and a failure would show as a hang.
func (c *cluster) calmNetwork() {
	calm := func(from, to *simnet.Host) {
		c.network.SetDelay(from, to, 200*time.Microsecond, 2*time.Millisecond)
		c.network.LoseReplies(from, to, 0)
	}
	for _, m := range c.members {
		for _, client := range c.clientHosts {
			calm(m.data, client)
			calm(client, m.data)
		}
		for _, other := range c.members {
			bothPlanes.links(m, other, calm)
		}
	}
	c.network.HealAll()
}

// cut parts some machines from the others. Clients still reach them all.
func (c *cluster) cut(side []*member, p plane, d direction) {
	var ids []int32
	for _, m := range side {
		ids = append(ids, m.id)
		for _, other := range c.members {
			if !slices.Contains(side, other) && d != inward {
				p.links(m, other, c.network.Cut)
			}
			if !slices.Contains(side, other) && d != outward {
				p.links(other, m, c.network.Cut)
			}
		}
	}
	kind := oneWayCut
	if d == bothWays {
		kind = twoWayCut
	}
	c.inflict(kind, "nodes %v, %s, %s", ids, p, d)
}

// cutLink parts two machines that both still reach the others, or one machine from the clients.
func (c *cluster) cutLink(a, b *member) {
	if a == b {
		c.inflict(twoWayCut, "node %d from the clients", a.id)
		c.network.Partition([]*simnet.Host{a.data}, c.clientHosts)
		return
	}
	c.inflict(twoWayCut, "node %d from node %d", a.id, b.id)
	bothPlanes.links(a, b, c.network.Cut)
	bothPlanes.links(b, a, c.network.Cut)
}

func (c *cluster) eachReplicationLink(visit func(from, to *simnet.Host)) {
	for _, a := range c.members {
		for _, b := range c.members {
			if a != b {
				visit(a.data, b.data)
			}
		}
	}
}

// slowReplication has clients hear of a commit well before followers do.
func (c *cluster) slowReplication() {
	c.inflict("delay", "all replication")
	c.eachReplicationLink(func(from, to *simnet.Host) { c.network.SetDelay(from, to, 10*time.Millisecond, 20*time.Millisecond) })
}

func (c *cluster) stopReplication() {
	c.inflict(twoWayCut, "all replication")
	c.eachReplicationLink(c.network.Cut)
}

func (c *cluster) delay(m *member) {
	most, p := pick(c.rng, 50*time.Millisecond, 400*time.Millisecond, c.session), pick(c.rng, bothPlanes, dataPlane, controlPlane)
	c.inflict("delay", "from node %d, %s, up to %v", m.id, p, most)
	for _, other := range c.members {
		if other != m {
			p.links(m, other, func(from, to *simnet.Host) { c.network.SetDelay(from, to, most/10, most) })
		}
	}
}

func (c *cluster) loseReplies(m *member) {
	chance := pick(c.rng, 0.1, 0.4)
	c.inflict("lost replies", "from node %d, with a chance of %v", m.id, chance)
	for _, client := range c.clientHosts {
		c.network.LoseReplies(client, m.data, chance)
	}
	for _, other := range c.members {
		if other != m {
			bothPlanes.links(other, m, func(client, server *simnet.Host) { c.network.LoseReplies(client, server, chance) })
		}
	}
}
