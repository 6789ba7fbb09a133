// Package simnet is an in-memory network of hosts that speak something like TCP.
//
// # Connections
//
// A connection is a reliable byte stream with a buffer of 256 KiB each way.
// After one end closes, the other reads what was buffered and then io.EOF, and
// its writes fail with EPIPE. After a reset, both ends fail with ECONNRESET and
// buffered bytes are lost. Other errors are as package net gives them.
//
// # Faults
//
// Each ordered pair of hosts has a link. Bytes, closes and resets cross it in
// order, after its delay. A cut link is silent: it holds them until it heals,
// and a dial hangs while either way is cut. A host that crashes resets its
// connections and refuses new ones; a host without power says nothing at all.
//
// # Addresses
//
// Addresses are literal IP addresses with ports. There is no name service, and
// nothing reaches a real socket.
//
// # Concurrency
//
// Everything is safe for concurrent use. Calls block only on a sync.Cond or a timer, which
// testing/synctest counts as durable, so virtual time advances while they wait.
// A Network must not be shared between bubbles.
package simnet

import (
	"net/netip"
	"sync"
)

// Network is a set of hosts that reach each other at once, until told otherwise.
type Network struct {
	// mu guards the hosts, their listeners and the cuts. Moving bytes does not take it.
	mu       sync.Mutex
	hosts    map[netip.Addr]*Host
	links    map[[2]*Host]*link
	seed     uint64
	rerouted sync.Cond // Wakes the dials that hang.
}

// New returns a network with no hosts.
func New() *Network { return NewSeeded(0) }

// NewSeeded is New with a seed for the delays and the lost replies.
func NewSeeded(seed uint64) *Network {
	n := &Network{hosts: map[netip.Addr]*Host{}, links: map[[2]*Host]*link{}, seed: seed}
	n.rerouted.L = &n.mu
	return n
}

// Host returns the host with the given address, adding it on first use. It
// panics if ip is not an IP address.
func (n *Network) Host(ip string) *Host {
	addr := netip.MustParseAddr(ip).Unmap()
	n.mu.Lock()
	defer n.mu.Unlock()
	h := n.hosts[addr]
	if h == nil {
		h = &Host{
			network:   n,
			ip:        addr,
			number:    uint64(len(n.hosts)),
			listeners: map[uint16]*listener{},
			conns:     map[*conn]struct{}{},
			dialPorts: map[uint16]*conn{},
		}
		n.hosts[addr] = h
	}
	return h
}
