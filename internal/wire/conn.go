package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
)

const (
	// A request's header is its key, version, correlation id and the length of its client id.
	headerBytes = 10
	// maxDeferred bounds the replies that one connection can have waiting, and maxQueuedBytes their memory.
	maxDeferred    = 64
	maxQueuedBytes = 4 << 20
	// maxControllerBytes is what controller listeners take even if socket.request.max.bytes is lower.
	maxControllerBytes = 32 << 20
	// tlsHandshake is how the first bytes of a TLS connection start.
	tlsHandshake = 0x1603
)

var errUnexpectedTLS = errors.New("the client speaks TLS, and the listener does not")

// conn serves one connection.
type conn struct {
	server   *Server
	listener *Listener
	socket   net.Conn
	quick    *quickSocket
	in       reader
	request  Request
	identity *auth.Identity
	// bound is set once identity can no longer change.
	bound bool
	// pause is set while the connection is throttled.
	pause func(context.Context)
	// produced and fetched are set once the connection has sent such a request.
	produced, fetched bool
	session           session
	// life is nil until a handler has asked for it.
	life    context.Context
	endLife context.CancelFunc
	// records is nil without TLS. With it, socket and quick carry only what is encrypted.
	records *records
	sealer  sealer

	// queue feeds a second goroutine, which exists once a reply has been deferred.
	queue       chan *Reply
	queued      atomic.Int32
	queuedBytes atomic.Int64
	unsent      sync.WaitGroup
	// sendErr is the second goroutine's failure.
	sendErr atomic.Pointer[error]
}

// serve returns why the connection ends. It only tidies up if err says so already.
func (c *conn) serve(ctx context.Context, err error) error {
	for err == nil {
		err = c.serveOne(ctx)
		c.in.release()
		if c.pause != nil && err == nil {
			c.sitOut(ctx)
		}
		if err != nil && errors.Is(err, errReauthenticate) && !c.bound {
			c.unsent.Wait()
			err = c.authenticate(c.newGuest())
		}
	}
	if c.life != nil {
		c.endLife()
	}
	c.unsent.Wait()
	c.endTLS()
	if c.queue != nil {
		close(c.queue)
	}
	if failed := c.sendErr.Load(); failed != nil {
		return *failed
	}
	return err
}

func (c *conn) serveOne(ctx context.Context) error {
	frame, err := c.readFrame(ctx)
	if err != nil {
		return err
	}
	return c.handle(ctx, frame)
}

func (c *conn) handle(ctx context.Context, frame []byte) error {
	c.server.metrics.receivedBytes.Add(float64(len(frame)))
	header := frame[sizeBytes:]
	bodyAt := headerBytes + max(int(int16(binary.BigEndian.Uint16(header[8:]))), 0)
	if bodyAt > len(header) {
		return errors.New("the client id is longer than its request")
	}
	c.request = Request{
		Listener: c.listener, Key: int16(binary.BigEndian.Uint16(header)), Version: int16(binary.BigEndian.Uint16(header[2:])),
		ClientID: header[headerBytes:bodyAt], Body: header[bodyAt:], Identity: c.identity, conn: c,
	}
	reply := newReply(binary.BigEndian.Uint32(header[4:]))
	reply.server = c.server
	err := c.server.handler.Handle(ctx, &c.request, reply)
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

func (c *conn) readFrame(ctx context.Context) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	limits := c.server.settings()
	head, err := c.in.peek(ctx, sizeBytes, limits)
	if err != nil {
		return nil, err
	}
	size := int32(binary.BigEndian.Uint32(head))
	// The quorum must be able to pass on its log, whatever limit is set for clients.
	if size < headerBytes || size > limits.MaxRequestBytes && (!c.listener.Controller || size > maxControllerBytes) {
		if size>>16 == tlsHandshake {
			return nil, errUnexpectedTLS
		}
		return nil, fmt.Errorf("a request claims %d bytes, and socket.request.max.bytes is %d", size, limits.MaxRequestBytes)
	}
	if head, err = c.in.peek(ctx, sizeBytes+2, limits); err != nil {
		return nil, err
	}
	key := int16(binary.BigEndian.Uint16(head[sizeBytes:]))
	if !c.session.ends.IsZero() {
		if err := c.session.admit(key); err != nil {
			return nil, err
		}
	}
	spec, served := c.server.handler.Spec(c.listener, key)
	switch {
	case !served:
		return nil, fmt.Errorf("API key %d (%s) is not served on this listener", key, kmsg.NameForKey(key))
	case int(size) > spec.MaxBytes:
		return nil, fmt.Errorf("a request with API key %d claims %d bytes, and the limit is %d", key, size, spec.MaxBytes)
	}
	// This comes before memory is claimed, which a client could otherwise hold by not reading its replies.
	if !spec.Overlaps {
		c.unsent.Wait()
	}
	if key == kmsg.Produce.Int16() && !c.produced {
		if err := c.awaitFirstProduce(ctx, sizeBytes+int(size), limits); err != nil {
			return nil, err
		}
	}
	return c.in.frame(ctx, sizeBytes+int(size), limits)
}

func (c *conn) enqueue(reply *Reply) {
	if c.queue == nil {
		c.queue = make(chan *Reply, maxDeferred)
		c.server.running.Go(c.sendQueued)
	}
	c.queued.Add(1)
	c.unsent.Add(1)
	c.server.replyBytes.Add(reply.heldBytes())
	full := c.queuedBytes.Add(reply.heldBytes()) > c.server.queueLimit()
	if c.queue <- reply; full {
		c.unsent.Wait()
	}
}

func (c *conn) sendQueued() {
	var err error
	for reply := range c.queue {
		held := reply.heldBytes()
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
		c.queuedBytes.Add(-held)
		c.server.replyBytes.Add(-held)
		c.queued.Add(-1)
		c.unsent.Done()
	}
}
