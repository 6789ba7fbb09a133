// Package simnet is an in-memory network of hosts that speak something like TCP.
//
// # Connections
//
// A connection is a reliable byte stream with a buffer of 256 KiB each way.
// After one end closes, the other reads what was buffered and then io.EOF, and
// its writes fail with EPIPE. After a reset, both ends fail with ECONNRESET and
// buffered bytes are lost. Other errors are as package net gives them.
//
// Addresses are literal IP addresses with ports. There is no name service, and
// nothing reaches a real socket.
//
// # Concurrency
//
// Everything is safe for concurrent use. Calls block only on a sync.Cond, which
// testing/synctest counts as durable, so virtual time advances while they wait.
// A Network must not be shared between bubbles.
package simnet

import (
	"net/netip"
	"sync"
)

// Network is a set of hosts that can all reach each other.
type Network struct {
	// mu guards the hosts and their listeners. Moving bytes does not take it.
	mu    sync.Mutex
	hosts map[netip.Addr]*Host
}

// New returns a network with no hosts.
func New() *Network { return &Network{hosts: map[netip.Addr]*Host{}} }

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
			listeners: map[uint16]*listener{},
			conns:     map[*conn]struct{}{},
			dialPorts: map[uint16]*conn{},
		}
		n.hosts[addr] = h
	}
	return h
}
