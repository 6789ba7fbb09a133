package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/version"
)

const (
	maxScrapes        = 4
	httpTimeout       = 30 * time.Second
	httpHeaderTimeout = 5 * time.Second
	// Profiles sample one in so many waits for a mutex, and one wait for each such time spent blocked.
	mutexSampleEvery = 10
	blockSampleEvery = time.Millisecond
)

var errNotReady = errors.New("the node is starting or stopping")

// maxHTTPConnections keeps the HTTP side from taking the descriptors of clients and logs.
func maxHTTPConnections() int { return min(max(disk.OpenFileLimit()/16, 2), 64) }

// HTTPAddress returns where the HTTP side is bound, or "" if there is none.
func (n *Node) HTTPAddress() string {
	if n.httpAddr == nil {
		return ""
	}
	return n.httpAddr.String()
}

func (n *Node) serveHTTP(context.Context) error {
	if n.broker().HTTPListener == "" {
		return nil
	}
	socket, err := n.cfg.Listen(n.broker().HTTPListener)
	if err != nil {
		return fmt.Errorf("the HTTP listener: %w", err)
	}
	n.httpAddr = socket.Addr()
	n.metrics.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "klamm_build_info", Help: "Always 1, labelled with the release.", ConstLabels: prometheus.Labels{"version": version.String()},
		}, func() float64 { return 1 }),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(n.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.Handle("GET /healthz", probe(n.health))
	mux.Handle("GET /readyz", probe(n.readiness))
	if n.broker().Profiling {
		serveProfiles(mux)
	}
	server := &http.Server{
		Handler: mux, ErrorLog: slog.NewLogLogger(n.cfg.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: httpHeaderTimeout, ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, IdleTimeout: httpTimeout,
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.Serve(netutil.LimitListener(socket, maxHTTPConnections())); !errors.Is(err, http.ErrServerClosed) {
			n.cfg.Logger.Error("the HTTP side has stopped", "err", err)
		}
	})
	n.onClose(running.Wait)
	n.stops = append(n.stops, server.Close)
	return nil
}

// serveProfiles leaves out the command line, which may hold secrets. Sampling
// is the whole process's, so it goes on after the node has stopped.
func serveProfiles(mux *http.ServeMux) {
	runtime.SetMutexProfileFraction(mutexSampleEvery)
	runtime.SetBlockProfileRate(int(blockSampleEvery))
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
}

// health is the node's fault, if it has one. A long recovery must not look like ill health.
func (n *Node) health() error {
	if !n.ready.Load() {
		return nil
	}
	return n.Err()
}

func (n *Node) readiness() error {
	switch {
	case !n.ready.Load():
		return errNotReady
	case n.Err() != nil || n.member == nil:
		return n.Err()
	}
	return n.member.trouble()
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // A prober that has left needs no answer.
	}
}
