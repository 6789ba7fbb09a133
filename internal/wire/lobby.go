package wire

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
)

const (
	// loginMemoryBytes bounds the large frames of all who have not logged in on one listener.
	loginMemoryBytes = 16 << 20
	// loginGrace is how long a crowd of real clients is left to log in before any must make way.
	loginGrace = time.Second
	// A lobby takes no more than a share of the node's connections, but has room for a few.
	lobbyShare = 4
	minLobby   = 16
)

var (
	errLoginTooSlow = errors.New("not authenticated within klamm.connections.max.login.ms")
	errCrowdedOut   = errors.New("too many connections have yet to authenticate; see klamm.connections.max.logins")
	// errSilent is the ordinary end of a health check, or of a controller's watch on a broker.
	errSilent = errors.New("the client sent nothing")
)

// lobby holds the connections of one listener that have yet to authenticate.
type lobby struct {
	memory budget
	// left wakes the listener's goroutine.
	left chan struct{}

	mu      sync.Mutex
	guests  []*guest // Oldest first.
	perAddr map[netip.Addr]int
}

// guest is one attempt to authenticate. Its connection is closed if ctx ends before it does.
type guest struct {
	addr  netip.Addr
	since time.Time
	ctx   context.Context
	expel context.CancelCauseFunc
	// end reports whether the guest had not been expelled.
	end func() bool
}

func newLobby() *lobby {
	return &lobby{memory: budget{limit: loginMemoryBytes}, left: make(chan struct{}, 1), perAddr: map[netip.Addr]int{}}
}

func (c *conn) newGuest() *guest {
	g := &guest{addr: c.identity.Addr, since: time.Now()}
	g.ctx, g.expel = context.WithCancelCause(c.server.serving)
	keep := context.AfterFunc(g.ctx, func() { _ = c.socket.Close() }) // Its owner reports the cause.
	timer := time.AfterFunc(c.server.settings().ConnectionMaxLogin, func() { g.expel(errLoginTooSlow) })
	g.end = func() bool {
		timer.Stop()
		defer g.expel(nil)
		return keep()
	}
	return g
}

// makeRoom returns once one more guest fits. Only the listener's goroutine calls it.
func (s *Server) makeRoom(l *lobby) {
	for s.serving.Err() == nil {
		limits := s.settings()
		wait := l.thin(min(limits.MaxLogins, max(min(s.maxSockets, limits.MaxConnections)/lobbyShare, minLobby)))
		if wait <= 0 {
			return
		}
		select {
		case <-l.left:
		case <-time.After(wait):
		case <-s.serving.Done():
		}
	}
}

// thin expels the oldest guests of the address that has the most, so that a
// flood displaces itself. If one is still owed time, it returns how much.
func (l *lobby) thin(limit int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.guests) >= limit {
		most := 0
		for _, n := range l.perAddr {
			most = max(most, n)
		}
		g := l.guests[slices.IndexFunc(l.guests, func(g *guest) bool { return l.perAddr[g.addr] == most })]
		if owed := loginGrace - time.Since(g.since); owed > 0 && most <= limit/2 {
			return owed
		}
		g.expel(errCrowdedOut)
		l.remove(g)
	}
	return 0
}

func (l *lobby) enter(g *guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guests = append(l.guests, g)
	l.perAddr[g.addr]++
}

func (l *lobby) leave(g *guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(g)
	select {
	case l.left <- struct{}{}:
	default:
	}
}

// remove needs l.mu.
func (l *lobby) remove(g *guest) {
	if i := slices.Index(l.guests, g); i >= 0 {
		l.guests = slices.Delete(l.guests, i, i+1)
		if l.perAddr[g.addr]--; l.perAddr[g.addr] == 0 {
			delete(l.perAddr, g.addr)
		}
	}
}

// receive starts the login's clock on a listener that has TLS or SASL.
func (s *Server) receive(c *conn) *guest {
	l := c.listener.lobby
	if l == nil {
		return nil
	}
	s.makeRoom(l)
	g := c.newGuest()
	l.enter(g)
	return g
}

// authenticate takes a guest through what its listener asks for and it has not done yet.
func (c *conn) authenticate(g *guest) (err error) {
	l, ordinary := c.listener.lobby, c.in.budget
	c.in.budget = &l.memory
	c.server.metrics.loggingIn.Inc()
	if c.listener.TLS != nil && c.records == nil {
		err = c.startTLS()
	}
	if c.listener.SASL != nil && err == nil {
		err = c.logIn(g.ctx)
	}
	c.in.release()
	c.in.budget = ordinary
	c.server.metrics.loggingIn.Dec()
	l.leave(g)
	if !g.end() && !errors.Is(err, errSilent) && !errors.Is(err, errRefused) {
		return context.Cause(g.ctx)
	}
	return err
}

var errRefused = errors.New("authentication failed")

// judge reports a login or its failure, and returns an error unless the caller is let in.
func (s *Server) judge(who *auth.Identity, failure error) error {
	if s.onLogin != nil {
		if veto := s.onLogin(who, failure); failure == nil {
			failure = veto
		}
	}
	if failure == nil {
		s.metrics.logins.WithLabelValues(who.Listener, who.Mechanism, "success").Inc()
		return nil
	}
	s.metrics.logins.WithLabelValues(who.Listener, who.Mechanism, "failure").Inc()
	var detail string
	if f, ok := errors.AsType[*auth.LoginError](failure); ok && f.User != "" {
		detail = fmt.Sprintf(" for %.200q", f.User)
	}
	if who.Mechanism != "" {
		detail += " (" + who.Mechanism + ")"
	}
	return fmt.Errorf("%w%s: %w", errRefused, detail, failure)
}
