package web

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
)

const (
	// pageTimeout leaves the HTTP server time to send the page that reports it.
	pageTimeout = 20 * time.Second
	// maxFormBytes has room for a record of 1 MiB in which every byte is escaped.
	maxFormBytes = 4 << 20
	// sweepInterval is how often idle clients are looked for.
	sweepInterval = 30 * time.Second
)

// Cluster is the way to the brokers.
type Cluster interface {
	// Seed returns a broker's address, or says with [Unavailable] why there is none to use.
	Seed() (string, error)
	// Dial returns a connection on which the broker takes who for the caller.
	Dial(ctx context.Context, who auth.Identity, address string) (net.Conn, error)
}

// Config is what NewSite needs.
type Config struct {
	Door    Door
	Cluster Cluster
	NodeID  int32
	// Hosts are the names that the site answers to, besides localhost and IP addresses.
	Hosts []string
	// MaxPages and MaxStreams bound the requests in progress, and so the connections that they hold.
	MaxPages, MaxStreams int
	Logger               *slog.Logger
}

// Site is the console's http.Handler. All routes must be registered before it serves.
type Site struct {
	cfg      Config
	mux      *http.ServeMux
	origins  *http.CrossOriginProtection
	signer   signer
	sessions sessions
	clients  clients
	// pages and streams have a value for each request in progress.
	pages, streams chan struct{}
	// readers has one for each of those that holds records.
	readers chan struct{}

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
}

// NewSite returns a site that has only the frame's own routes. It must be closed.
func NewSite(cfg Config) *Site {
	s := &Site{
		cfg: cfg, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection(), signer: signer(rand.Text()),
		clients: clients{cluster: cfg.Cluster}, pages: make(chan struct{}, cfg.MaxPages), streams: make(chan struct{}, cfg.MaxStreams),
		readers: make(chan struct{}, maxReaders),
	}
	s.life, s.end = context.WithCancel(context.Background())
	for _, name := range []string{"console.css", "console.js", "icon.svg"} {
		s.Asset(files, "assets/"+name)
	}
	s.mux.Handle("GET /favicon.ico", http.RedirectHandler("/assets/icon.svg", http.StatusMovedPermanently))
	s.route("GET /login", s.pages, s.showLogin)
	s.route("POST /login", s.pages, s.logIn)
	s.route("POST /logout", s.pages, s.logOut)
	s.route("/", s.pages, func(r *Request) error {
		r.viewer, _ = s.identify(r.Request) // A stranger gets the same page, without a name on it.
		return NotFound("There is no such page.")
	})
	s.running.Go(s.sweep)
	return s
}

// Get registers a page. The pattern is one of http.ServeMux without the method, but "/" means only the root.
func (s *Site) Get(pattern string, handle func(*Request) error) {
	if pattern == "/" {
		pattern = "/{$}"
	}
	s.route("GET "+pattern, s.pages, func(r *Request) error {
		if err := s.admit(r); err != nil {
			return err
		}
		return r.within(pageTimeout, handle)
	})
}

// Post registers a change. Its form has been parsed and its CSRF token checked when handle runs.
func (s *Site) Post(pattern string, handle func(*Request) error) {
	s.route("POST "+pattern, s.pages, func(r *Request) error {
		if err := s.admit(r); err != nil {
			return err
		}
		if err := r.readForm(maxFormBytes); err != nil {
			return err
		}
		return r.within(pageTimeout, handle)
	})
}

// Close ends the requests in progress and closes the clients.
func (s *Site) Close() {
	s.end()
	s.running.Wait()
	// Holding every slot proves that no handler runs, and keeps new ones out.
	for _, slots := range []chan struct{}{s.pages, s.streams} {
		for range cap(slots) {
			slots <- struct{}{}
		}
	}
	s.clients.closeIdle(0)
}

func (s *Site) sweep() {
	ticks := time.NewTicker(sweepInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			s.clients.closeIdle(maxClientIdle)
		case <-s.life.Done():
			return
		}
	}
}

// route runs handle while it holds one of the slots. Waiting for one would hold a connection just the same.
func (s *Site) route(pattern string, slots chan struct{}, handle func(*Request) error) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, plain *http.Request) {
		ctx, cancel := context.WithCancel(plain.Context())
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		r := &Request{Request: plain.WithContext(ctx), W: w, site: s}
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		default:
			w.Header().Set("Retry-After", "1")
			r.fail(Unavailable("This node serves at most %d pages and %d live tails at once. Try again, or use another node's console.", cap(s.pages), cap(s.streams)))
			return
		}
		if err := handle(r); err != nil {
			r.fail(err)
		}
	})
}
