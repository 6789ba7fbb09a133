// Package api answers Kafka's requests, one file a request.
//
// A handler decodes nothing and owns no state: it calls the one owner of what
// the request is about and shapes the reply. The table gives each API's
// versions, limits and handler, and is all that ApiVersions advertises.
//
// A request that cannot be parsed, or that exceeds a limit, closes its
// connection, as in Kafka. Every other fault is an error code in the reply,
// with each offset, id and epoch beside it set to -1.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/wire"
)

// A few bytes on the wire can stand for an element that takes hundreds to
// decode and answer, so requests are weighed before they are decoded.
const (
	elementBytes = 256
	// settingsBytes is what it takes to list the settings of a topic.
	settingsBytes = 16 << 10
	// lightBytes is the weight up to which a request needs no part of the budget.
	lightBytes = 1 << 20
	// maxWeightBytes bounds one request. All heavy ones together get queued.max.request.bytes.
	maxWeightBytes = 128 << 20
)

// defaultTimeout stands in where a request gives none. Kafka's lone broker
// seldom waits, so some clients give it no time at all, and ours must sync.
const defaultTimeout = 30 * time.Second

func timeout(ms int32) time.Duration {
	if ms <= 0 {
		return defaultTimeout
	}
	return time.Duration(ms) * time.Millisecond
}

// Config is what New needs.
type Config struct {
	Replicas   *replica.Manager
	Controller *controller.Controller
	Dir        *storage.Dir
	Logger     *slog.Logger
	Metrics    prometheus.Registerer
}

// Server is the node's wire.Handler.
type Server struct {
	Config
	nodeID      int32
	producerIDs *controller.ProducerIDs
	// endpoints is indexed by API key, with nil for those not served.
	endpoints []*endpoint
	budget    *semaphore.Weighted
	metrics   metrics
}

// New returns a server for every API in the table.
func New(cfg Config) *Server {
	broker := cfg.Replicas.Settings().Broker()
	s := &Server{
		Config: cfg, nodeID: broker.NodeID, producerIDs: controller.NewProducerIDs(cfg.Controller),
		endpoints: make([]*endpoint, kmsg.MaxKey+1), budget: semaphore.NewWeighted(max(broker.RequestMemoryBytes, maxWeightBytes)), metrics: newMetrics(cfg.Metrics),
	}
	for _, e := range table() {
		e.seconds = s.metrics.seconds.WithLabelValues(e.key.Name())
		s.endpoints[e.key] = e
	}
	return s
}

// call is one request being answered.
type call struct {
	*Server
	endpoint *endpoint
	listener *wire.Listener
	reply    *wire.Reply
	began    time.Time
	// weight estimates the memory that answering takes.
	weight int64
	// messageBytes counts the error messages in the reply.
	messageBytes int
}

// heavy reports whether the request holds part of the budget until its handler returns.
func (c *call) heavy() bool { return c.weight > lightBytes }

// Spec implements wire.Handler.
func (s *Server) Spec(l *wire.Listener, key int16) (wire.Spec, bool) {
	if key < 0 || int(key) >= len(s.endpoints) || !s.endpoints[key].servedOn(l) {
		return wire.Spec{}, false
	}
	return s.endpoints[key].Spec, true
}

// Handle implements wire.Handler.
func (s *Server) Handle(ctx context.Context, frame *wire.Request, reply *wire.Reply) error {
	e := s.endpoints[frame.Key]
	c := &call{Server: s, endpoint: e, listener: frame.Listener, reply: reply, began: time.Now()}
	if frame.Version < e.minVersion || frame.Version > e.maxVersion {
		if e.key == kmsg.ApiVersions {
			c.respond(c.unsupportedAPIVersions())
			return nil
		}
		return fmt.Errorf("%s version %d is not served, only %d to %d", e.key.Name(), frame.Version, e.minVersion, e.maxVersion)
	}
	req := e.key.Request()
	req.SetVersion(frame.Version)
	body, weight, err := e.weigh(frame.Body, req)
	if err != nil {
		return err
	}
	if c.weight = weight; c.heavy() {
		if err := s.budget.Acquire(ctx, weight); err != nil {
			return err
		}
		defer s.budget.Release(weight)
	}
	if err := req.ReadFrom(body); err != nil {
		return fmt.Errorf("%s version %d is malformed: %w", e.key.Name(), frame.Version, err)
	}
	if !e.keepsBytes {
		frame.Release()
	}
	if err := e.handle(ctx, c, req); err != nil {
		return fmt.Errorf("%s: %w", e.key.Name(), err)
	}
	return nil
}

// weigh returns the request's body and the memory that answering it may take.
func (e *endpoint) weigh(frame []byte, req kmsg.Request) (body []byte, weight int64, err error) {
	w := walker{rest: frame, version: req.GetVersion(), flexible: req.IsFlexible()}
	w.tags() // The header's.
	body = w.rest
	if w.fields(e.layout); w.err != nil {
		return nil, 0, fmt.Errorf("%s version %d is refused: %w", e.key.Name(), req.GetVersion(), w.err)
	}
	return body, w.weight(), nil
}

// respond completes the reply with resp.
func (c *call) respond(resp kmsg.Response) {
	// A client must parse ApiVersions before it knows what we speak, so its header never has tags.
	if resp.IsFlexible() && c.endpoint.key != kmsg.ApiVersions {
		c.reply.Bytes = append(c.reply.Bytes, 0)
	}
	c.reply.Bytes = resp.AppendTo(c.reply.Bytes)
	c.answered()
}

func (c *call) answered() { c.endpoint.seconds.Observe(time.Since(c.began).Seconds()) }

func (c *call) image() *metadata.Image { return c.Replicas.Image() }

// partition looks a partition up by name.
func (c *call) partition(topic string, index int32) (*replica.Partition, error) {
	return c.Replicas.Partition(replica.Key{Topic: topic, Partition: index})
}

// decide has the controller decide a request that has a number of items. If the
// decision cannot be committed, every item's result is failed(err).
func decide[R any](ctx context.Context, c *call, timeoutMs int32, request controller.Decision[[]R], items int, failed func(error) R) []R {
	ctx, cancel := context.WithTimeout(ctx, timeout(timeoutMs))
	defer cancel()
	results, err := controller.Run(ctx, c.Controller, request)
	if err != nil {
		results = make([]R, items)
		for i := range results {
			results[i] = failed(err)
		}
	}
	return results
}

// itself is decide's failed for results that are plain errors.
func itself(err error) error { return err }

// firstOfEach drops the items whose key an earlier item has.
func firstOfEach[T any, K comparable](items []T, key func(T) K) []T {
	seen := make(map[K]bool, len(items))
	var out []T
	for _, item := range items {
		if k := key(item); !seen[k] {
			seen[k], out = true, append(out, item)
		}
	}
	return out
}
