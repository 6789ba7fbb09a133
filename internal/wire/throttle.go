package wire

import (
	"context"
	"errors"
	"net/netip"
	"time"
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
	ctx, stop := c.request.Watch(ctx)
	defer stop()
	pause(ctx)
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
