package simnet

import (
	"net"
	"net/netip"
	"syscall"
)

// Host is one machine, with one IP address.
type Host struct {
	network *Network
	ip      netip.Addr
	number  uint64 // Seeds its links.

	// Guarded by network.mu.
	listeners  map[uint16]*listener
	conns      map[*conn]struct{} // The ends that are open here, accepted or not.
	dialPorts  map[uint16]*conn   // Those of them that this host dialled.
	portCursor uint16
	life       int // Rises when its processes die.
	off        bool
}

// Listen listens on addr. An empty or wildcard host means the host's own IP, and
// port 0 picks a free port.
func (h *Host) Listen(addr string) (net.Listener, error) { return h.Process().Listen(addr) }

// Listen is Host.Listen.
func (p Process) Listen(addr string) (net.Listener, error) {
	h := p.host
	local, err := h.resolve(addr)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Err: err}
	}
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	switch {
	case p.gone():
		return nil, addrError("listen", local, syscall.ENETDOWN)
	case local.Addr() != h.ip:
		return nil, addrError("listen", local, syscall.EADDRNOTAVAIL)
	case h.portInUse(local.Port()):
		return nil, addrError("listen", local, syscall.EADDRINUSE)
	case local.Port() == 0:
		free, ok := h.freeAddr()
		if !ok {
			return nil, addrError("listen", local, syscall.EADDRINUSE)
		}
		local = free
	}
	l := &listener{host: h, addr: local}
	l.changed.L = &h.network.mu
	h.listeners[local.Port()] = l
	return l, nil
}

// forget gives up the host's record of c, and its port.
func (h *Host) forget(c *conn) {
	delete(h.conns, c)
	// After a crash the port may belong to a newer connection.
	if h.dialPorts[c.local.Port()] == c {
		delete(h.dialPorts, c.local.Port())
	}
}

func addrError(op string, addr netip.AddrPort, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Addr: net.TCPAddrFromAddrPort(addr), Err: asSyscall(op, err)}
}
