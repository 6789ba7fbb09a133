package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/net/netutil"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/version"
)

const (
	maxHTTPHeaderBytes = 64 << 10
	maxScrapes         = 4
	httpTimeout        = 30 * time.Second
	httpHeaderTimeout  = 5 * time.Second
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

// HTTPHasTLS reports whether the HTTP side is reached by https.
func (n *Node) HTTPHasTLS() bool { return n.httpTLS }

func (n *Node) serveHTTP(context.Context) error {
	if n.broker().HTTPListener == "" {
		return nil
	}
	door, err := n.newHTTPDoor()
	if err != nil {
		return err
	}
	socket, err := n.cfg.Listen(n.broker().HTTPListener)
	if err != nil {
		return fmt.Errorf("the HTTP listener: %w", err)
	}
	n.httpAddr = socket.Addr()
	exposed := door.like
	exposed.Name = httpListenerName
	n.warnIfOpen(exposed, n.httpAddr)
	n.httpTLS = door.like.Protocol.TLS()
	n.metrics.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "klamm_build_info", Help: "Always 1, labelled with the release.", ConstLabels: prometheus.Labels{"version": version.String()},
		}, func() float64 { return 1 }),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", door.needs(kmsg.ACLOperationDescribe, promhttp.HandlerFor(n.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})))
	mux.Handle("GET /healthz", door.probe(n.health))
	mux.Handle("GET /readyz", door.probe(n.readiness))
	if n.broker().Profiling {
		mux.Handle("GET /debug/pprof/", door.needs(kmsg.ACLOperationAlter, profiles()))
	}
	site := n.newConsole(door)
	n.onClose(site.Close)
	mux.Handle("/", site)
	crowd := &httpCrowd{limit: maxHTTPConnections()}
	server := &http.Server{
		// Strangers can fail handshakes at will, and each would be a line.
		Handler: mux, ConnContext: withLastLogin, ConnState: crowd.note,
		ErrorLog: slog.NewLogLogger(n.cfg.Logger.Handler(), slog.LevelDebug), MaxHeaderBytes: maxHTTPHeaderBytes,
		ReadHeaderTimeout: httpHeaderTimeout, ReadTimeout: httpTimeout, WriteTimeout: httpTimeout, IdleTimeout: httpTimeout,
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.Serve(door.listen(netutil.LimitListener(socket, crowd.limit))); !errors.Is(err, http.ErrServerClosed) {
			n.cfg.Logger.Error("the HTTP side has stopped", "err", err)
		}
	})
	n.onClose(running.Wait)
	n.stops = append(n.stops, server.Close)
	return nil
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
