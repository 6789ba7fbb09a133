package simnet

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"
)

// maxBacklog is Linux's default bound on connections that wait for Accept.
const maxBacklog = 4096

type listener struct {
	host *Host
	addr netip.AddrPort

	changed sync.Cond // On the network's lock, which guards the fields below.
	backlog []*conn
	closed  bool
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Accept() (net.Conn, error) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	for !l.closed && len(l.backlog) == 0 {
		l.changed.Wait()
	}
	if l.closed {
		return nil, addrError("accept", l.addr, net.ErrClosed)
	}
	c := l.backlog[0]
	l.backlog[0], l.backlog = nil, l.backlog[1:]
	l.changed.Broadcast()
	return c, nil
}

// Close resets the connections that were never accepted, and leaves the others.
func (l *listener) Close() error {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	if l.closed {
		return addrError("close", l.addr, net.ErrClosed)
	}
	l.shut()
	return nil
}

func (l *listener) shut() {
	for _, c := range l.backlog {
		c.reset()
	}
	l.closed, l.backlog = true, nil
	delete(l.host.listeners, l.addr.Port())
	l.changed.Broadcast()
}

// awaitRoom waits until the backlog can take a connection.
func (l *listener) awaitRoom(ctx context.Context) error {
	stop := context.AfterFunc(ctx, func() { wake(&l.changed) })
	defer stop()
	for len(l.backlog) >= maxBacklog {
		if err := ctx.Err(); err != nil {
			return err
		}
		l.changed.Wait()
	}
	if l.closed {
		return syscall.ECONNREFUSED
	}
	return nil
}

func (l *listener) enqueue(c *conn) {
	l.backlog = append(l.backlog, c)
	l.changed.Broadcast()
}
