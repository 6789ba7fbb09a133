package simnet

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// connectTimeout is how long Linux repeats an unanswered SYN.
const connectTimeout = 127 * time.Second

// Dial connects to addr, or fails with ECONNREFUSED if nothing listens there. It
// takes a round trip, and does not wait for Accept unless the listener's backlog is full.
func (h *Host) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return nil, &net.OpError{Op: "dial", Net: network, Err: net.UnknownNetworkError(network)}
	}
	return h.Process().Dial(ctx, addr)
}

// Dial is Host.Dial over TCP.
func (p Process) Dial(ctx context.Context, addr string) (net.Conn, error) {
	remote, err := p.host.resolve(addr)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	p.host.network.mu.Lock()
	defer p.host.network.mu.Unlock()
	c, err := p.connect(ctx, remote)
	if err != nil {
		return nil, addrError("dial", remote, err)
	}
	return c, nil
}

func (p Process) connect(ctx context.Context, remote netip.AddrPort) (*conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	h, n := p.host, p.host.network
	peer := n.hosts[remote.Addr()]
	if peer == nil {
		return nil, syscall.ECONNREFUSED
	}
	there, back := n.link(h, peer), n.link(peer, h)
	if err := p.handshake(ctx, there, back); err != nil {
		return nil, err
	}
	l := peer.listeners[remote.Port()]
	if l == nil {
		return nil, syscall.ECONNREFUSED
	}
	if err := l.awaitRoom(ctx); err != nil {
		return nil, err
	}
	if p.gone() {
		return nil, syscall.ENETDOWN
	}
	local, ok := h.freeAddr()
	if !ok {
		return nil, syscall.EADDRNOTAVAIL
	}
	out, in := newStreams(there, back)
	client := &conn{host: h, local: local, remote: remote, in: in, out: out}
	server := &conn{host: peer, local: remote, remote: local, in: out, out: in, accepted: true}
	h.conns[client], peer.conns[server] = struct{}{}, struct{}{}
	h.dialPorts[local.Port()] = client
	l.enqueue(server)
	return client, nil
}

// handshake waits for a round trip to pass, and for both links to be open.
func (p Process) handshake(ctx context.Context, there, back *link) error {
	rerouted := &p.host.network.rerouted
	defer context.AfterFunc(ctx, func() { wake(rerouted) })()
	start, roundTrip := time.Now(), there.delay()+back.delay()
	for {
		waited := time.Since(start)
		wait := roundTrip - waited
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case p.gone():
			return syscall.ENETDOWN
		case wait > 0:
		case !there.isBlocked() && !back.isBlocked():
			return nil
		case waited >= connectTimeout:
			return syscall.ETIMEDOUT
		default:
			wait = connectTimeout - waited
		}
		timer := time.AfterFunc(wait, func() { wake(rerouted) })
		rerouted.Wait()
		timer.Stop()
	}
}
