package sim_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/quorum"
)

// repairLimit is the virtual time that a cluster without faults gets to become whole.
const repairLimit = 45 * time.Second

// losses is the machines that have lost something since the cluster was last whole.
type losses struct{ records, votes []int32 }

// mayLoseRecords reports whether the partitions survive a machine's losing
// records, and if so counts it as having lost them.
func (c *cluster) mayLoseRecords(m *member) bool {
	return !c.isBroker(m.id) || admit(&c.lost.records, m.id, c.minInSync-1)
}

func (c *cluster) mayCutPower(m *member) bool { return c.durability == "fsync" || c.mayLoseRecords(m) }

func (c *cluster) mayWipe(m *member) bool {
	return c.mayLoseRecords(m) && (!c.votes(m.id) || admit(&c.lost.votes, m.id, (c.voters-1)/2))
}

func admit(ids *[]int32, id int32, limit int) bool {
	if !slices.Contains(*ids, id) && len(*ids) < limit {
		*ids = append(*ids, id)
	}
	return slices.Contains(*ids, id)
}

// repair ends all faults and reports whether the cluster became whole.
func (c *cluster) repair() bool {
	c.note("healing")
	c.calmNetwork()
	c.tier.heal()
	for _, m := range c.members {
		m.mendDisk()
	}
	ends := map[int32]int64{}
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		for _, m := range c.members {
			m.revive()
		}
		err := c.whole(ends)
		if err == nil {
			c.note("whole after %v", time.Since(start))
			c.lost = losses{}
			c.tier.repaired()
			return true
		}
		if time.Since(start) > repairLimit {
			c.clients.stuck("%v after healing, %v", repairLimit, err)
			return false
		}
	}
}

// whole returns what is still amiss. ends keeps where each partition ended when
// its in-sync set was first full: every replica must be readable that far.
func (c *cluster) whole(ends map[int32]int64) error {
	nodes := map[int32]*node.Node{}
	var image *metadata.Image
	for _, m := range c.members {
		n := m.serving()
		if n == nil {
			return fmt.Errorf("node %d does not serve", m.id)
		}
		if err := n.Err(); err != nil {
			return fmt.Errorf("node %d has failed: %w", m.id, err)
		}
		if image != nil && n.Image().Version != image.Version {
			return fmt.Errorf("node %d has metadata version %d, and node %d has %d", m.id, n.Image().Version, m.id-1, image.Version)
		}
		if nodes[m.id], image = n, n.Image(); c.isBroker(m.id) && !image.Broker(m.id).Active() {
			return fmt.Errorf("broker %d is not active", m.id)
		}
	}
	if err := c.quorumWhole(nodes); err != nil {
		return err
	}
	for t := range image.Topics() {
		for index, p := range t.Partitions {
			if p.Leader == metadata.NoLeader || len(p.ISR) != len(p.Replicas) || p.Reassigning() {
				return fmt.Errorf("%s-%d is %+v", t.Name, index, *p)
			}
		}
	}
	return c.replicasWhole(nodes, image, ends)
}

// activeController returns the machine that leads the quorum in the latest term, or nil.
func (c *cluster) activeController() (active *member) {
	var term uint64
	for _, m := range c.members {
		if n := m.serving(); n != nil {
			if leader, _ := n.Quorum().Leader(); leader.Leading && leader.Term > term {
				active, term = m, leader.Term
			}
		}
	}
	return active
}

// quorumWhole wants every voter to have the whole log, which a wiped voter's old self has not.
func (c *cluster) quorumWhole(nodes map[int32]*node.Node) error {
	active := c.activeController()
	if active == nil {
		return errors.New("no controller is active")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	status, err := nodes[active.id].Quorum().Describe(ctx)
	if err != nil {
		return fmt.Errorf("describing the quorum: %w", err)
	}
	if len(status.Voters) != c.voters || slices.ContainsFunc(status.Voters, func(v quorum.Progress) bool { return v.MatchIndex < status.Commit }) {
		return fmt.Errorf("the quorum is %+v", status)
	}
	return nil
}

func (c *cluster) replicasWhole(nodes map[int32]*node.Node, image *metadata.Image, ends map[int32]int64) error {
	var reads []func() error
	for index := range int32(len(c.watched)) {
		p := c.stateOf(image, index)
		if p == nil {
			continue
		}
		for _, id := range append([]int32{p.Leader}, p.ISR...) {
			r := c.hosted(nodes[id], index)
			if r == nil {
				return fmt.Errorf("node %d does not host %s", id, c.watched[index])
			}
			status := r.Status()
			if status.LeaderEpoch != p.LeaderEpoch || status.Leads != (id == p.Leader) {
				return fmt.Errorf("%s is %+v, and on node %d %+v", c.watched[index], *p, id, status)
			}
			if _, ok := ends[index]; !ok {
				ends[index] = status.End
			}
			if status.HighWatermark < ends[index] {
				return fmt.Errorf("%s ended at %d, and is %+v on node %d", c.watched[index], ends[index], status, id)
			}
		}
		for _, id := range p.ISR {
			r := c.hosted(nodes[id], index)
			reads = append(reads, func() error {
				if err := c.member(id).readWhole(r, index); err != nil {
					return fmt.Errorf("reading %s on node %d: %w", c.watched[index], id, err)
				}
				return nil
			})
		}
	}
	var err error
	for _, read := range reads {
		err = errors.Join(err, read())
	}
	return err
}
