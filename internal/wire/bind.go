package wire

import (
	"net"

	"github.com/klamm-io/klamm/internal/auth"
)

// Bind makes who the caller of all later requests on the connection. It does
// nothing and returns false if that has been done before. Only Handle may call it.
func (r *Request) Bind(who *auth.Identity) bool {
	if r.conn == nil || r.conn.bound {
		return false
	}
	r.conn.identity, r.conn.bound = who, true
	return true
}

// Connect returns a connection within this process, which is bound to who from
// the start. It needs neither a route nor credentials, and counts toward the
// limits like any other. Of l only the name is used, and it must not be served.
func (s *Server) Connect(l *Listener, who *auth.Identity) (net.Conn, error) {
	// Close takes the lock between ending serving and waiting for running.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving.Err() != nil {
		return nil, net.ErrClosed
	}
	near, far := net.Pipe()
	quick := newQuickSocket(far)
	c := &conn{server: s, listener: l, socket: far, quick: quick, in: reader{socket: quick, budget: &s.budget, spares: &s.spares}, identity: who, bound: true}
	s.running.Go(func() {
		err := s.admit(c, who.Addr)
		if err == nil {
			err = c.serve(s.serving, nil)
			s.vacate(c, who.Addr)
		}
		s.closed(c, err)
	})
	return near, nil
}
