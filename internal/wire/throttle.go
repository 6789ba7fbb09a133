package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

var errAddressRate = errors.New("its address has reached its connection_creation_rate")

// Throttle keeps the connection's next request unread until pause returns. The
// reply is not held up, and the request's memory is given back first. The context
// of pause ends if the server closes or the caller hangs up. Only Handle may call it.
func (r *Request) Throttle(pause func(context.Context)) {
	if r.conn != nil {
		r.conn.pause = pause
	}
}

// sitOut serves the pause that the last request has earned.
func (c *conn) sitOut(ctx context.Context) {
	pause := c.pause
	c.pause = nil
	watched, stop := c.request.Watch(ctx)
	pause(watched)
	hungUp := watched.Err() != nil
	if stop(); hungUp && c.in.end > c.in.start {
		pause(ctx) // Hanging up must not bring forward the requests that were sent before.
	}
}

// awaitFirstProduce holds a connection until its client is out of debt, so that connecting anew
// gains nothing. The frame is still unread, and so holds none of the memory that others need.
func (c *conn) awaitFirstProduce(ctx context.Context, frameBytes int, limits *config.Broker) error {
	c.produced = true
	quotas := c.server.quotas
	if quotas == nil || quotas.Idle() {
		return nil
	}
	head, err := c.in.peek(ctx, min(frameBytes, ownBytes), limits)
	if err != nil {
		return err
	}
	// An id that is cut short here is longer than any that a quota can name.
	const idAt = sizeBytes + headerBytes
	idEnd := idAt + max(int(int16(binary.BigEndian.Uint16(head[idAt-2:]))), 0)
	client := quotas.Client(c.identity.Principal, string(head[idAt:min(idEnd, len(head))]))
	client.Repay(ctx, metadata.ProducerByteRate)
	return ctx.Err()
}

// FirstFetch reports whether this is the first time that it is called on the connection. Only Handle may call it.
func (r *Request) FirstFetch() bool {
	if r.conn == nil || r.conn.fetched {
		return false
	}
	r.conn.fetched = true
	return true
}

// pace refuses a connection over its address's rate. Over the rate of its listener
// or of the node it waits, which leaves further clients in the listen queue.
func (s *Server) pace(l *Listener, addr netip.Addr) error {
	if s.quotas == nil || l.Controller {
		return nil
	}
	limits := s.settings()
	var wait time.Duration
	if !keptForBrokers(l, limits) {
		// This comes first, so that an address which is refused uses up nothing of the others' rate.
		if !s.quotas.AdmitAddress(addr) {
			return errAddressRate
		}
		wait = s.quotas.Accept("", limits.Quotas.ConnectionRate)
	}
	if own, ok := limits.Quotas.Listeners[l.Name]; ok {
		wait = max(wait, s.quotas.Accept(l.Name, own.ConnectionRate))
	}
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-s.serving.Done():
		}
	}
	return nil
}
