package wire

import (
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

	"github.com/klamm-io/klamm/internal/config"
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
	Logger     *slog.Logger
	Metrics    prometheus.Registerer
}

// Server serves connections on any number of listeners.
type Server struct {
	handler    Handler
	settings   func() *config.Broker
	maxSockets int
	logger     *slog.Logger
	metrics    metrics
	budget     budget
	spares     spares
	// replyBytes is the memory of the large replies being sent.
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
	perAddr   map[netip.Addr]int
}

// NewServer returns a server with no listeners.
func NewServer(cfg Config) *Server {
	s := &Server{
		handler: cfg.Handler, settings: cfg.Settings, maxSockets: cfg.MaxSockets, logger: cfg.Logger,
		conns: map[*conn]struct{}{}, perAddr: map[netip.Addr]int{},
	}
	s.budget.limit, s.vacancy.L = cfg.Settings().RequestMemoryBytes, &s.mu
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
			s.start(&conn{server: s, listener: l, socket: socket, quick: quick, in: reader{socket: quick, budget: &s.budget, spares: &s.spares}})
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
	if err := s.admit(c, addr); err != nil {
		s.closed(c, err)
		return
	}
	s.running.Go(func() {
		err := s.tune(c.socket)
		if err == nil {
			err = c.serve(s.serving)
		}
		s.mu.Lock()
		delete(s.conns, c)
		if s.perAddr[addr]--; s.perAddr[addr] == 0 {
			delete(s.perAddr, addr)
		}
		s.vacancy.Broadcast()
		s.mu.Unlock()
		s.closed(c, err)
	})
}

// admit refuses a connection over its address's limit. At the node's limit it
// waits, as Kafka does, which leaves further clients in the listen queue.
func (s *Server) admit(c *conn, addr netip.Addr) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.serving.Err() == nil; s.vacancy.Wait() {
		limits := s.settings()
		perAddr, overridden := limits.MaxConnectionsPerIPExcept[addr]
		if !overridden {
			perAddr = limits.MaxConnectionsPerIP
		}
		total := min(limits.MaxConnections, s.maxSockets)
		if c.listener.Controller {
			// This is the way in for an operator whom a dynamic limit has locked out.
			perAddr, total = s.maxSockets, s.maxSockets
		}
		if s.perAddr[addr] >= perAddr {
			return errors.New("its address has reached max.connections.per.ip")
		}
		if len(s.conns) < total {
			s.conns[c] = struct{}{}
			s.perAddr[addr]++
			return nil
		}
		s.warn("new connections wait: the node has reached max.connections or its limit of open files", slog.Int("connections", len(s.conns)))
	}
	return s.serving.Err()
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
	for _, usual := range []error{io.EOF, errIdle, syscall.ECONNRESET, syscall.EPIPE} {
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
