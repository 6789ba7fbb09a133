package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
)

const (
	// A request's header is its key, version, correlation id and the length of its client id.
	headerBytes = 10
	// maxDeferred bounds the replies that one connection can have waiting.
	maxDeferred = 64
	// tlsHandshake is how the first bytes of a TLS connection start.
	tlsHandshake = 0x1603
)

// conn serves one connection.
type conn struct {
	server   *Server
	listener *Listener
	socket   net.Conn
	in       reader
	request  Request

	// queue feeds a second goroutine, which exists once a reply has been deferred.
	queue  chan *Reply
	queued atomic.Int32
	unsent sync.WaitGroup
	// sendErr is the second goroutine's failure.
	sendErr atomic.Pointer[error]
}

// serve returns why the connection ends.
func (c *conn) serve(ctx context.Context) (err error) {
	for err == nil {
		err = c.serveOne(ctx)
		c.in.release()
	}
	c.unsent.Wait()
	if c.queue != nil {
		close(c.queue)
	}
	if failed := c.sendErr.Load(); failed != nil {
		return *failed
	}
	return err
}

func (c *conn) serveOne(ctx context.Context) error {
	spec, frame, err := c.readFrame(ctx)
	if err != nil {
		return err
	}
	c.server.metrics.receivedBytes.Add(float64(len(frame)))
	header := frame[sizeBytes:]
	bodyAt := headerBytes + max(int(int16(binary.BigEndian.Uint16(header[8:]))), 0)
	if bodyAt > len(header) {
		return errors.New("the client id is longer than its request")
	}
	c.request = Request{
		Listener: c.listener, Key: int16(binary.BigEndian.Uint16(header)), Version: int16(binary.BigEndian.Uint16(header[2:])),
		Body: header[bodyAt:], conn: c,
	}
	if !spec.Overlaps {
		c.unsent.Wait()
	}
	reply := newReply(binary.BigEndian.Uint32(header[4:]))
	err = c.server.handler.Handle(ctx, &c.request, reply)
	c.request.Release()
	switch {
	case err != nil || reply.Silent:
		reply.Close()
		return err
	case reply.Deferred == nil && c.queued.Load() == 0:
		return c.send(reply)
	}
	c.enqueue(reply)
	return nil
}

func (c *conn) readFrame(ctx context.Context) (Spec, []byte, error) {
	if err := ctx.Err(); err != nil {
		return Spec{}, nil, err
	}
	limits := c.server.settings()
	head, err := c.in.peek(ctx, sizeBytes, limits)
	if err != nil {
		return Spec{}, nil, err
	}
	size := int32(binary.BigEndian.Uint32(head))
	if size < headerBytes || size > limits.MaxRequestBytes {
		if size>>16 == tlsHandshake {
			return Spec{}, nil, errors.New("the client speaks TLS, and the listener does not")
		}
		return Spec{}, nil, fmt.Errorf("a request claims %d bytes, and socket.request.max.bytes is %d", size, limits.MaxRequestBytes)
	}
	if head, err = c.in.peek(ctx, sizeBytes+2, limits); err != nil {
		return Spec{}, nil, err
	}
	key := int16(binary.BigEndian.Uint16(head[sizeBytes:]))
	spec, served := c.server.handler.Spec(c.listener, key)
	switch {
	case !served:
		return Spec{}, nil, fmt.Errorf("API key %d is not served on this listener", key)
	case int(size) > spec.MaxBytes:
		return Spec{}, nil, fmt.Errorf("a request with API key %d claims %d bytes, and the limit is %d", key, size, spec.MaxBytes)
	}
	frame, err := c.in.frame(ctx, sizeBytes+int(size), limits)
	return spec, frame, err
}

func (c *conn) enqueue(reply *Reply) {
	if c.queue == nil {
		c.queue = make(chan *Reply, maxDeferred)
		c.server.running.Go(c.sendQueued)
	}
	c.queued.Add(1)
	c.unsent.Add(1)
	c.queue <- reply
}

func (c *conn) sendQueued() {
	var err error
	for reply := range c.queue {
		if err == nil && reply.Deferred != nil {
			// A closing server still lets writes finish, so that clients need not repeat them.
			err = reply.Deferred(c.server.grace, reply)
		}
		if err == nil {
			err = c.send(reply)
		} else {
			reply.Close()
		}
		if err != nil && c.sendErr.CompareAndSwap(nil, new(err)) {
			_ = c.socket.Close() // This ends the reader, which reports sendErr.
		}
		c.queued.Add(-1)
		c.unsent.Done()
	}
}

func (c *conn) send(reply *Reply) error {
	defer reply.Close()
	c.server.metrics.sentBytes.Add(float64(reply.seal()))
	sent := 0
	for i := range reply.spans {
		next := &reply.spans[i]
		if err := c.write(reply.Bytes[sent:next.at]); err != nil {
			return err
		}
		if err := c.persist(func() (int64, error) { return next.span.WriteTo(c.socket) }); err != nil {
			return err
		}
		sent = next.at
	}
	return c.write(reply.Bytes[sent:])
}

func (c *conn) write(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	return c.persist(func() (int64, error) {
		n, err := c.socket.Write(p)
		p = p[n:]
		return int64(n), err
	})
}

// persist repeats a write for as long as each stall period sees some of it taken.
func (c *conn) persist(write func() (int64, error)) error {
	for {
		if err := c.socket.SetWriteDeadline(deadline(c.server.settings().ConnectionMaxStall)); err != nil {
			return err
		}
		switch n, err := write(); {
		case err == nil || !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case n == 0:
			return errStalled
		}
	}
}
