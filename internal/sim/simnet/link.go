package simnet

import (
	"math/rand/v2"
	"sync"
	"time"
)

// link is the one-way path from one host to another.
type link struct {
	from, to *Host
	cut      bool // Guarded by the network's lock.

	mu sync.Mutex
	// blocked is set while the link is cut or either host has no power.
	blocked           bool
	parked            []*stream // What waits for blocked to clear.
	minDelay, jitter  time.Duration
	chanceOfLostReply float64
	rng               *rand.Rand
}

// link needs the network's lock.
func (n *Network) link(from, to *Host) *link {
	key := [2]*Host{from, to}
	l := n.links[key]
	if l == nil {
		l = &link{from: from, to: to, blocked: from.off || to.off}
		l.rng = rand.New(rand.NewPCG(n.seed, from.number<<32|to.number))
		n.links[key] = l
	}
	return l
}

// change edits one link, and lets through whatever can move afterwards.
func (n *Network) change(from, to *Host, edit func(*link)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.link(from, to)
	l.mu.Lock()
	edit(l)
	l.mu.Unlock()
	n.reroute()
}

// Cut silently holds all that one host sends to another. The way back stays open.
func (n *Network) Cut(from, to *Host) { n.change(from, to, func(l *link) { l.cut = true }) }

// Heal undoes one Cut.
func (n *Network) Heal(from, to *Host) { n.change(from, to, func(l *link) { l.cut = false }) }

// Partition cuts both ways between each host of one side and each of the other.
// A host that is on both sides still reaches itself.
func (n *Network) Partition(side, other []*Host) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, a := range side {
		for _, b := range other {
			if a != b {
				n.link(a, b).cut, n.link(b, a).cut = true, true
			}
		}
	}
	n.reroute()
}

// HealAll undoes every Cut and Partition. Delays and lost replies stay as they are.
func (n *Network) HealAll() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.links {
		l.cut = false
	}
	n.reroute()
}

// SetDelay has each write from one host to another take between least and most.
func (n *Network) SetDelay(from, to *Host, least, most time.Duration) {
	n.change(from, to, func(l *link) { l.minDelay, l.jitter = least, max(most-least, 0) })
}

// LoseReplies gives each write of server, on a connection that client dialled,
// a chance from 0 to 1 of resetting the connection instead.
func (n *Network) LoseReplies(client, server *Host, chance float64) {
	n.change(server, client, func(l *link) { l.chanceOfLostReply = chance })
}

// reroute follows any change to cuts or power. It needs the network's lock.
func (n *Network) reroute() {
	for _, l := range n.links {
		var freed []*stream
		l.mu.Lock()
		if l.blocked = l.cut || l.from.off || l.to.off; !l.blocked {
			freed, l.parked = l.parked, nil
		}
		l.mu.Unlock()
		for _, s := range freed {
			s.resume()
		}
	}
	n.rerouted.Broadcast()
}

func (l *link) isBlocked() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.blocked
}

// park reports whether the link is blocked, in which case it will resume s.
func (l *link) park(s *stream) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.blocked {
		l.parked = append(l.parked, s)
	}
	return l.blocked
}

func (l *link) delay() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.jitter == 0 {
		return l.minDelay
	}
	return l.minDelay + time.Duration(l.rng.Int64N(int64(l.jitter)+1))
}

func (l *link) losesReply() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.chanceOfLostReply > 0 && l.rng.Float64() < l.chanceOfLostReply
}
