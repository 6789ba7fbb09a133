package simnet

import (
	"context"
	"net"
	"net/netip"
	"syscall"
)

// Host is one machine, with one IP address.
type Host struct {
	network *Network
	ip      netip.Addr

	// Guarded by network.mu.
	listeners  map[uint16]*listener
	conns      map[*conn]struct{} // The ends that are open here, accepted or not.
	dialPorts  map[uint16]*conn   // Those of them that this host dialled.
	portCursor uint16
}

// Listen listens on addr. An empty or wildcard host means the host's own IP, and
// port 0 picks a free port.
func (h *Host) Listen(addr string) (net.Listener, error) {
	local, err := h.resolve(addr)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Err: err}
	}
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	switch {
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

// Dial connects to addr, or fails with ECONNREFUSED if nothing listens there. It
// does not wait for Accept unless the listener's backlog is full.
func (h *Host) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return nil, &net.OpError{Op: "dial", Net: network, Err: net.UnknownNetworkError(network)}
	}
	remote, err := h.resolve(addr)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	c, err := h.connect(ctx, remote)
	if err != nil {
		return nil, addrError("dial", remote, err)
	}
	return c, nil
}

func (h *Host) connect(ctx context.Context, remote netip.AddrPort) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	peer := h.network.hosts[remote.Addr()]
	if peer == nil || peer.listeners[remote.Port()] == nil {
		return nil, syscall.ECONNREFUSED
	}
	l := peer.listeners[remote.Port()]
	if err := l.awaitRoom(ctx); err != nil {
		return nil, err
	}
	local, ok := h.freeAddr()
	if !ok {
		return nil, syscall.EADDRNOTAVAIL
	}
	out, in := newStream(), newStream()
	client := &conn{host: h, local: local, remote: remote, in: in, out: out}
	server := &conn{host: peer, local: remote, remote: local, in: out, out: in}
	h.conns[client], peer.conns[server] = struct{}{}, struct{}{}
	h.dialPorts[local.Port()] = client
	l.enqueue(server)
	return client, nil
}

// Crash closes the host's listeners and resets its connections, all at once. The
// host can listen and dial again straight away, as a restarted process would.
func (h *Host) Crash() {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	for _, l := range h.listeners {
		l.shut()
	}
	for c := range h.conns {
		c.reset()
	}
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
