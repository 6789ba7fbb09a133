package simnet

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

// conn is one end of a connection.
type conn struct {
	host          *Host
	local, remote netip.AddrPort
	in, out       *stream
	accepted      bool
	closed        bool // Guarded by the network's lock.
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.in.read(p)
	return n, c.wrap("read", err)
}

func (c *conn) Write(p []byte) (int, error) {
	if c.accepted && c.out.link.losesReply() {
		c.out.reset()
	}
	n, err := c.out.write(p)
	return n, c.wrap("write", err)
}

func (c *conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	return c.wrap("set", c.in.setDeadline(&c.in.reader, t))
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	return c.wrap("set", c.out.setDeadline(&c.out.writer, t))
}

func (c *conn) Close() error {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	if c.closed {
		return c.wrap("close", net.ErrClosed)
	}
	c.closed = true
	c.out.close()
	c.host.forget(c)
	return nil
}

// reset breaks the connection. It needs the network's lock.
func (c *conn) reset() {
	c.out.reset()
	c.host.forget(c)
}

// wrap shapes an error as package net does, which leaves nil and io.EOF bare.
func (c *conn) wrap(op string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: asSyscall(op, err)}
}

// asSyscall wraps an errno as package net does. franz-go retries only errors of that shape.
func asSyscall(op string, err error) error {
	if _, ok := errors.AsType[syscall.Errno](err); ok {
		return os.NewSyscallError(op, err)
	}
	return err
}
