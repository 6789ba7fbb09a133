package sim_test

import (
	"slices"
	"time"
)

// A plot is a series of faults. It may leave them in place, for the next plot to add to.
type plot func(*cluster)

// plots repeats those that should come more often. The first three lead up to the
// ways in which replicated logs are known to lose data, which chance alone rarely finds.
var plots = []plot{
	(*cluster).cutOffLeader, (*cluster).cutOffLeader,
	(*cluster).restartWithoutReplication, (*cluster).restartWithoutReplication,
	(*cluster).loseLastInSync, (*cluster).loseLastInSync,
	(*cluster).crashAll, (*cluster).loseDisk, (*cluster).reassignSlowly, (*cluster).keepAway, (*cluster).keepAway,
	(*cluster).strikeAtRandom, (*cluster).strikeAtRandom, (*cluster).strikeAtRandom, (*cluster).strikeAtRandom,
}

func (c *cluster) sleepUpTo(d time.Duration) { time.Sleep(time.Duration(c.rng.Int64N(int64(d)))) }

// await gives a condition some time to come about. Other faults may keep it from doing so.
func await(limit time.Duration, met func() bool) {
	for start := time.Now(); !met() && time.Since(start) < limit; {
		time.Sleep(20 * time.Millisecond)
	}
}

// restart gives the new process a moment to serve.
func (c *cluster) restart(m *member, how faultKind) {
	c.end(m, how)
	m.start()
	await(c.session, func() bool { return m.serving() != nil })
}

// end kills in place of a power cut that the settings do not survive.
func (c *cluster) end(m *member, how faultKind) {
	if how == cutPower && !c.mayCutPower(m) {
		how = kill
	}
	m.end(how)
}

// cutOffLeader leaves a leader with its clients and without its peers, until another has taken over.
func (c *cluster) cutOffLeader() {
	index := c.anyWatched()
	leader := c.replicasOf(index)[0]
	c.cut([]*member{leader}, bothPlanes, pick(c.rng, bothWays, bothWays, outward, inward))
	await(c.session+2*time.Second, func() bool { return c.replicasOf(index)[0] != leader })
	c.sleepUpTo(time.Second)
	// The old leader's log may then part from the new one's below its start.
	if c.rng.IntN(2) == 0 && c.watched[index].Topic == steadyTopic {
		c.release(index)
		c.sleepUpTo(100 * time.Millisecond)
	}
}

// restartWithoutReplication stops replication at an acknowledgement, so that
// followers hold a record and do not know it to be committed. Then leadership
// passes to replicas that have restarted or changed leader since.
func (c *cluster) restartWithoutReplication() {
	c.slowReplication()
	index := c.anyWatched()
	// The first acknowledgements may be from before the delay.
	time.Sleep(100 * time.Millisecond)
	select {
	case index = <-c.clients.acks:
	case <-time.After(time.Second):
	}
	c.stopReplication()
	replicas := c.replicasOf(index)
	if c.rng.IntN(2) == 0 {
		for range replicas[1:] {
			c.restart(c.replicasOf(index)[0], pick(c.rng, stop, stop, stop, kill))
		}
	} else {
		for _, m := range slices.Backward(replicas) {
			c.restart(m, pick(c.rng, stop, stop, stop, kill))
		}
	}
	c.sleepUpTo(500 * time.Millisecond)
}

// loseLastInSync takes the followers away one by one. The leader then loses
// records, and is back before the last follower, which has them all.
func (c *cluster) loseLastInSync() {
	replicas := c.replicasOf(c.anyWatched())
	leader, followers := replicas[0], replicas[1:]
	for _, m := range slices.Backward(followers) {
		c.sleepUpTo(600 * time.Millisecond)
		m.end(pick(c.rng, stop, stop, stop, kill))
	}
	c.end(leader, cutPower)
	if c.durability != "replicated" {
		c.harmDisk(leader)
	}
	leader.start()
	for _, m := range followers[min(1, len(followers)):] {
		m.start()
	}
	await(c.session+time.Second, func() bool { return leader.serving() != nil })
	c.sleepUpTo(time.Second)
}

// crashAll ends every process at once, by a power cut where the settings survive that.
func (c *cluster) crashAll() {
	if c.durability == "fsync" {
		c.inflict("power cut of all nodes", "now")
	} else {
		c.inflict("crash of all nodes", "now")
	}
	for _, m := range c.shuffled() {
		c.end(m, cutPower)
	}
	for _, m := range c.shuffled() {
		c.sleepUpTo(time.Second)
		m.start()
	}
}

// reassignSlowly holds a reassignment up, so that a cancelling or another fault finds it under way.
func (c *cluster) reassignSlowly() {
	index := c.anyWatched()
	if len(c.replicasOf(index)) == c.brokers {
		c.reassign(index, c.drawReplicas())
		c.sleepUpTo(500 * time.Millisecond)
	}
	c.cut([]*member{c.replicasOf(index)[0]}, dataPlane, bothWays)
	c.reassign(index, c.drawReplicas())
	c.sleepUpTo(time.Second)
	if c.rng.IntN(2) == 0 {
		c.strike(c.victim())
	}
	if c.rng.IntN(3) > 0 {
		c.reassign(index, nil)
		c.sleepUpTo(100 * time.Millisecond)
	}
}

// keepAway keeps a replica away for as long as it takes the others to write, clean and drop a tombstone.
func (c *cluster) keepAway() {
	m := pick(c.rng, c.replicasOf(c.anyWatched())...)
	if c.rng.IntN(3) == 0 {
		c.cut([]*member{m}, bothPlanes, bothWays)
	} else {
		c.end(m, pick(c.rng, stop, kill, cutPower))
	}
	time.Sleep(c.session + 3*time.Second)
	c.sleepUpTo(4 * time.Second)
}

func (c *cluster) loseDisk() {
	m := c.victim()
	c.end(m, pick(c.rng, stop, stop, kill, cutPower))
	c.harmDisk(m)
	m.start()
	c.sleepUpTo(time.Second)
}

// harmDisk wipes or damages the disk of a machine that is down, if the cluster survives that.
func (c *cluster) harmDisk(m *member) {
	switch wipe := c.rng.IntN(2) == 0; {
	case wipe && c.mayWipe(m):
		m.wipe()
	case c.mayLoseRecords(m):
		m.flip()
	}
}

func (c *cluster) strikeAtRandom() {
	for range 3 + c.rng.IntN(5) {
		c.strike(c.victim())
		c.sleepUpTo(pick(c.rng, 20*time.Millisecond, 300*time.Millisecond, c.session))
	}
}

func (c *cluster) strike(m *member) {
	switch c.rng.IntN(16) {
	case 0, 1:
		c.end(m, pick(c.rng, stop, kill, cutPower))
	case 2, 3:
		c.end(m, pick(c.rng, stop, kill, cutPower))
		m.start()
	case 4:
		kind := kill
		if c.mayCutPower(m) {
			kind = cutPower
		}
		m.setTrap(kind, 1+c.rng.IntN(20))
	case 5:
		m.setTrap(failSync, 1+c.rng.IntN(3))
	case 6:
		m.fill(c.rng.Int64N(1000))
	case 7, 8:
		c.cut(c.shuffled()[:1+c.rng.IntN(c.nodes/2)], pick(c.rng, bothPlanes, dataPlane, controlPlane), pick(c.rng, bothWays, outward, inward))
	case 9:
		c.cutLink(m, c.victim())
	case 10:
		c.delay(m)
	case 11:
		c.loseReplies(m)
	case 12:
		c.calmNetwork()
		for _, m := range c.members {
			m.start()
		}
	default:
		c.administer()
	}
}

// victim favours the active controller.
func (c *cluster) victim() *member {
	m := pick(c.rng, c.members...)
	if active := c.activeController(); c.rng.IntN(4) == 0 && active != nil {
		return active
	}
	return m
}

func (c *cluster) shuffled() []*member {
	members := slices.Clone(c.members)
	c.rng.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members
}
