package wire

import (
	"errors"
	"log/slog"
	"net/netip"

	"github.com/klamm-io/klamm/internal/config"
)

// Of the sockets that the process can have, one share is kept for the
// controller listeners and one for the inter-broker listener.
const (
	reservedShare = 16
	maxReserved   = 512
)

// admit refuses a connection over its address's limit. At the node's limit it
// waits, as Kafka does, which leaves further clients in the listen queue.
func (s *Server) admit(c *conn, addr netip.Addr) error {
	if err := s.pace(c.listener, addr); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.serving.Err() == nil; s.vacancy.Wait() {
		limits := s.settings()
		perAddr, overridden := limits.MaxConnectionsPerIPExcept[addr]
		if !overridden {
			perAddr = limits.MaxConnectionsPerIP
		}
		if !c.listener.Controller && s.perAddr[addr] >= perAddr {
			return errors.New("its address has reached max.connections.per.ip")
		}
		if s.hasRoom(c.listener, limits) {
			if s.conns[c] = struct{}{}; !c.listener.Controller {
				s.clients++
				s.perListener[c.listener]++
				s.perAddr[addr]++
			}
			return nil
		}
		s.warn("new connections wait: the node or the listener has reached max.connections or its limit of open files", slog.Int("connections", len(s.conns)))
	}
	return s.serving.Err()
}

func (s *Server) hasRoom(l *Listener, limits *config.Broker) bool {
	free, reserved := s.maxSockets-len(s.conns), min(s.maxSockets/reservedShare, maxReserved)
	own, limited := limits.Quotas.Listeners[l.Name]
	switch {
	case l.Controller:
		// This is also the way in for an operator whom a dynamic limit has locked out.
		return free > 0
	case limited && s.perListener[l] >= own.MaxConnections:
		return false
	case keptForBrokers(l, limits):
		return free > reserved
	}
	return free > 2*reserved && s.clients < limits.MaxConnections
}

// keptForBrokers reports whether l is the inter-broker listener and clients have another.
func keptForBrokers(l *Listener, limits *config.Broker) bool {
	if l.Name != limits.InterBrokerListener {
		return false
	}
	for _, other := range limits.Listeners {
		if !other.Controller && other.Name != l.Name {
			return true
		}
	}
	return false
}

func (s *Server) vacate(c *conn, addr netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.conns, c); !c.listener.Controller {
		s.clients--
		s.perListener[c.listener]--
		if s.perAddr[addr]--; s.perAddr[addr] == 0 {
			delete(s.perAddr, addr)
		}
	}
	s.vacancy.Broadcast()
}
