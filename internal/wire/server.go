package wire

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/quota"
)

const (
	// closeGrace is how long a closing server lets replies that are under way go out.
	closeGrace = 3 * time.Second
	// acceptRetryDelay spaces the attempts to accept while descriptors are short.
	acceptRetryDelay = 50 * time.Millisecond
	// warningInterval keeps a misbehaving client from flooding the log.
	warningInterval = 100 * time.Millisecond
)

// Config is what NewServer needs.
type Config struct {
	Handler Handler
	// Settings returns the node's current settings.
	Settings func() *config.Broker
	// MaxSockets is how many connections the process has descriptors for.
	MaxSockets int
	// Quotas is nil if connections may come at any rate.
	Quotas *quota.Limiter
	// OnLogin, if set, hears of each login by SASL or certificate, and of each that
	// fails, whose identity is as it was before. Its error refuses the login.
	OnLogin func(who *auth.Identity, failure error) error
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Server serves connections on any number of listeners.
type Server struct {
	handler    Handler
	settings   func() *config.Broker
	maxSockets int
	quotas     *quota.Limiter
	onLogin    func(*auth.Identity, error) error
	logger     *slog.Logger
	metrics    metrics
	// The controller listeners have a budget of their own, so that clients cannot hold up the quorum.
	budget, controllerBudget budget
	spares                   spares
	// replyBytes is the memory of the large replies being built or sent, and of all that wait their turn.
	replyBytes atomic.Int64
	// unwarned counts the warnings since warnedAt that were demoted.
	unwarned atomic.Int64
	warnedAt atomic.Int64

	// serving ends when Close begins, and grace when it has waited long enough.
	serving, grace       context.Context
	endServing, endGrace context.CancelFunc
	running              sync.WaitGroup

	mu sync.Mutex
	// vacancy is signalled when a connection may have become admissible.
	vacancy   sync.Cond
	listeners []*Listener
	conns     map[*conn]struct{}
	// clients, perAddr and perListener leave out the connections on controller listeners.
	clients     int
	perAddr     map[netip.Addr]int
	perListener map[*Listener]int
}

// NewServer returns a server with no listeners.
func NewServer(cfg Config) *Server {
	s := &Server{
		handler: cfg.Handler, settings: cfg.Settings, maxSockets: cfg.MaxSockets, quotas: cfg.Quotas, onLogin: cfg.OnLogin, logger: cfg.Logger,
		conns: map[*conn]struct{}{}, perAddr: map[netip.Addr]int{}, perListener: map[*Listener]int{},
	}
	s.budget.limit, s.vacancy.L = cfg.Settings().RequestMemoryBytes, &s.mu
	s.controllerBudget.limit = s.budget.limit
	s.serving, s.endServing = context.WithCancel(context.Background())
	s.grace, s.endGrace = context.WithCancel(context.Background())
	s.metrics = newMetrics(cfg.Metrics, s)
	return s
}

// Serve accepts connections on l in the background, and takes over closing it.
func (s *Server) Serve(l *Listener) {
	s.mu.Lock()
	s.listeners = append(s.listeners, l)
	s.mu.Unlock()
	if l.TLS != nil || l.SASL != nil {
		l.lobby = newLobby()
	}
	memory := &s.budget
	if l.Controller {
		memory = &s.controllerBudget
	}
	s.running.Go(func() {
		for s.serving.Err() == nil {
			socket, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				s.warn("could not accept a connection", slog.String("listener", l.Name), slog.Any("err", err))
				time.Sleep(acceptRetryDelay)
				continue
			}
			quick := newQuickSocket(socket)
			s.start(&conn{server: s, listener: l, socket: socket, quick: quick, in: reader{socket: quick, budget: memory, spares: &s.spares}})
		}
	})
}

// SettingsChanged makes a raised connection limit take effect.
func (s *Server) SettingsChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.vacancy.Broadcast()
}

// Close stops reading requests, gives those under way a moment to be answered,
// and returns when no handler runs any more.
func (s *Server) Close() {
	s.endServing()
	s.mu.Lock()
	s.vacancy.Broadcast()
	for _, l := range s.listeners {
		_ = l.Close() // Nothing can be done about a listener that will not close.
	}
	s.mu.Unlock()
	s.eachSocket(func(socket net.Conn) error { return socket.SetReadDeadline(time.Now()) })
	impatience := time.AfterFunc(closeGrace, func() {
		s.endGrace()
		s.eachSocket(net.Conn.Close)
	})
	s.running.Wait()
	impatience.Stop()
	s.endGrace()
}

func (s *Server) eachSocket(do func(net.Conn) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		_ = do(c.socket) // It fails only on a socket that is closed already.
	}
}

func (s *Server) start(c *conn) {
	var addr netip.Addr
	if remote, ok := c.socket.RemoteAddr().(*net.TCPAddr); ok {
		addr = remote.AddrPort().Addr().Unmap()
	}
	c.identity = &auth.Identity{Principal: auth.Anonymous, Addr: addr.WithZone(""), Listener: c.listener.Name}
	if err := s.admit(c, addr); err != nil {
		s.closed(c, err)
		return
	}
	guest := s.receive(c)
	s.running.Go(func() {
		err := s.tune(c.socket)
		if guest != nil {
			err = cmp.Or(c.authenticate(guest), err)
		}
		err = c.serve(s.serving, err)
		s.vacate(c, addr)
		s.closed(c, err)
	})
}

// tune leaves the buffer sizes to the kernel unless the operator chose them.
func (s *Server) tune(socket net.Conn) (err error) {
	tcp, isTCP := socket.(*net.TCPConn)
	if n := s.settings().SocketSendBufferBytes; isTCP && n > 0 {
		err = tcp.SetWriteBuffer(n)
	}
	if n := s.settings().SocketReceiveBufferBytes; isTCP && n > 0 {
		err = errors.Join(err, tcp.SetReadBuffer(n))
	}
	return err
}

func (s *Server) closed(c *conn, cause error) {
	_ = c.socket.Close() // The sender may have closed it already.
	details := []slog.Attr{slog.String("client", c.socket.RemoteAddr().String()), slog.String("listener", c.listener.Name), slog.Any("cause", cause)}
	ordinary := s.serving.Err() != nil
	for _, usual := range []error{io.EOF, io.ErrClosedPipe, errIdle, errSilent, syscall.ECONNRESET, syscall.EPIPE} {
		ordinary = ordinary || errors.Is(cause, usual)
	}
	if ordinary {
		s.logger.LogAttrs(s.grace, slog.LevelDebug, "a connection ended", details...)
		return
	}
	s.metrics.dropped.Inc()
	s.warn("closed a connection", details...)
}

func (s *Server) warn(message string, details ...slog.Attr) {
	level, now, last := slog.LevelDebug, time.Now().UnixNano(), s.warnedAt.Load()
	if now-last >= int64(warningInterval) && s.warnedAt.CompareAndSwap(last, now) {
		level = slog.LevelWarn
		if n := s.unwarned.Swap(0); n > 0 {
			details = append(details, slog.Int64("earlier_only_at_debug_level", n))
		}
	} else {
		s.unwarned.Add(1)
	}
	s.logger.LogAttrs(s.grace, level, message, details...)
}
