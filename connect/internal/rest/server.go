// Package rest serves Kafka Connect's REST API, and makes the calls between workers.
//
// # Contract
//
//   - Routes, status codes and JSON are Kafka 4's. Every error is {error_code, message}.
//   - A request is checked in this order: where a browser sent it from, who sent it, and then its route and body.
//   - What the leader or a task's owner must answer is passed on, over two hops at most.
//   - Calls between workers are signed with the group's session key. No user's password is passed on.
//   - Bodies are bounded by MaxBodyBytes, and every request by a time limit.
package rest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/connect/internal/herder"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	// requestTimeout is Kafka's.
	requestTimeout = 90 * time.Second
	readTimeout    = 30 * time.Second
	dialTimeout    = 5 * time.Second
	closeGrace     = 2 * time.Second
	maxHeaderBytes = 64 << 10
)

// Server is a worker's REST API. It answers 503 until it is given a herder.
type Server struct {
	settings *settings.Worker
	catalog  *catalog.Catalog
	logger   *slog.Logger
	herder   atomic.Pointer[herder.Herder]
	// started is set once the herder has been healthy.
	started atomic.Bool

	// users is nil if anyone may call.
	users      *users
	hosts      []string
	urls       []*url.URL
	advertised *url.URL
	http       *http.Server
	peers      *http.Client
	serving    sync.WaitGroup
}

// Listen binds the worker's listeners and serves them.
func Listen(ctx context.Context, w *settings.Worker, c *catalog.Catalog, logger *slog.Logger) (_ *Server, err error) {
	s := &Server{settings: w, catalog: c, logger: logger}
	if s.users, err = loadUsers(w.Raw, logger); err != nil {
		return nil, err
	}
	keeper, certified, err := loadTLS(w, logger)
	if err != nil {
		return nil, err
	}
	var listeners []net.Listener
	defer func() {
		for _, l := range listeners {
			if err != nil {
				_ = l.Close() // It has served nobody.
			}
		}
	}()
	for _, u := range w.Listeners {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", u.Host)
		if err != nil {
			return nil, fmt.Errorf("listeners: %w", err)
		}
		s.urls = append(s.urls, &url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(u.Hostname(), strconv.Itoa(tcpAddr(l.Addr()).Port))})
		if u.Scheme == "https" {
			l = tls.NewListener(l, keeper.Server())
		}
		listeners = append(listeners, l)
		if !tcpAddr(l.Addr()).IP.IsLoopback() {
			s.warnIfExposed(u, certified)
		}
	}
	if s.advertised, err = advertise(w.Advertised, s.urls); err != nil {
		return nil, err
	}
	s.hosts = append(w.Raw.List(hostsKey), "localhost", s.advertised.Hostname())
	for _, u := range s.urls {
		s.hosts = append(s.hosts, u.Hostname())
	}
	s.peers = newPeerClient(keeper)
	s.http = &http.Server{
		Handler: s, ReadTimeout: readTimeout, WriteTimeout: readTimeout + requestTimeout + readTimeout, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	for _, l := range listeners {
		s.serving.Go(func() {
			if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				logger.Error("the REST API has stopped listening", "address", l.Addr(), "err", err)
			}
		})
	}
	return s, nil
}

// tcpAddr returns the zero address for any other kind.
func tcpAddr(address any) *net.TCPAddr {
	tcp, _ := address.(*net.TCPAddr)
	return cmp.Or(tcp, &net.TCPAddr{})
}

func (s *Server) warnIfExposed(u *url.URL, certified bool) {
	switch {
	case s.users == nil && (u.Scheme == "http" || !certified):
		s.logger.Warn("the REST API has no authentication, so whoever reaches it can run connectors and read their configs; set "+usersKey, "listener", u)
	case u.Scheme == "http":
		s.logger.Warn("passwords cross the network in clear text; use an https listener", "listener", u)
	}
}

// loadTLS takes the listeners.https.* keys if there are any and otherwise the ssl.* keys, as Kafka does.
func loadTLS(w *settings.Worker, logger *slog.Logger) (_ *certs.Keeper, needsCertificates bool, _ error) {
	keys, origin := w.Raw.Under("listeners.https."), "listeners.https.ssl.*"
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		if !strings.HasPrefix(name, "ssl.") || !config.IsClientKey(name) {
			return nil, false, settings.Fault("listeners.https."+name, "is not a TLS key that the worker can honour")
		}
	}
	use := certs.Dialing
	if slices.ContainsFunc(w.Listeners, func(u *url.URL) bool { return u.Scheme == "https" }) {
		use = certs.Serving
	} else if len(keys) > 0 && w.Advertised.Scheme != "https" {
		return nil, false, settings.Fault("listeners", "has no https listener, so the listeners.https.* keys would protect nothing")
	}
	if len(keys) == 0 && use == certs.Serving {
		origin = "ssl.*"
		for name, value := range w.Raw.Under("ssl.") {
			keys["ssl."+name] = value
		}
	}
	keys["security.protocol"] = "SSL"
	parsed, err := config.ParseClient(keys)
	var keeper *certs.Keeper
	if err == nil {
		keeper, err = certs.NewKeeper(parsed.TLS, use, os.ReadFile, logger)
	}
	if err != nil {
		return nil, false, fmt.Errorf("the REST API's %s settings: %w", origin, err)
	}
	return keeper, parsed.TLS.ClientAuth == config.ClientAuthRequired, nil
}

// advertise starts from the first listener of the wanted scheme, which is http if there is a choice, as in Kafka.
func advertise(a settings.Advertised, bound []*url.URL) (*url.URL, error) {
	scheme := cmp.Or(a.Scheme, "http")
	from := bound[max(slices.IndexFunc(bound, func(u *url.URL) bool { return u.Scheme == scheme }), 0)]
	host, port := cmp.Or(a.Host, from.Hostname()), from.Port()
	if a.Port > 0 {
		port = strconv.Itoa(a.Port)
	}
	if isWildcard(host) {
		var err error
		if host, err = os.Hostname(); err != nil {
			return nil, settings.Fault("rest.advertised.host.name", "set it, since the machine's name is unknown: %w", err)
		}
	}
	return &url.URL{Scheme: cmp.Or(a.Scheme, from.Scheme), Host: net.JoinHostPort(host, port)}, nil
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// Advertised returns the URL by which other workers reach this one.
func (s *Server) Advertised() string { return s.advertised.String() }

// URL returns that of the first listener, as this machine reaches it.
func (s *Server) URL() string {
	u := *s.urls[0]
	if isWildcard(u.Hostname()) {
		u.Host = net.JoinHostPort("localhost", u.Port())
	}
	return u.String()
}

// Serve makes h answer the requests.
func (s *Server) Serve(h *herder.Herder) { s.herder.Store(h) }

// Close gives the requests under way a moment to finish. Calls to other workers can still be made.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // The listeners are closed already.
	}
	s.serving.Wait()
}
