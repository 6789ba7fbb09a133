// Package api answers Kafka's requests, one file a request.
//
// A handler decodes nothing and owns no state: it calls the one owner of what
// the request is about and shapes the reply. The table gives each API's
// versions, limits and handler, and is all that ApiVersions advertises.
//
// A request that cannot be parsed, or that exceeds a limit, closes its
// connection, as in Kafka. Every other fault is an error code in the reply,
// with each offset, id and epoch beside it set to -1.
//
// A request that changes the metadata is answered by the active controller. A
// broker forwards it, and replies once its own image has the change. A
// controller listener forwards nothing, and answers NOT_CONTROLLER instead.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/auth/acl"
	"github.com/klamm-io/klamm/internal/auth/audit"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue"
	"github.com/klamm-io/klamm/internal/queue/deadletter"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/quota"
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
	Settings func() *config.Settings
	Feed     *metadata.Feed
	Quorum   *quorum.Quorum
	// Controller is nil unless the node is a controller.
	Controller *controller.Controller
	Link       *link.Link
	// Authorizer is nil if everyone may do everything.
	Authorizer *acl.Authorizer
	Quotas     *quota.Limiter
	// Audit is nil if nothing is recorded.
	Audit *audit.Log
	// Replicas is nil unless the node is a broker. Controller listeners use neither it nor Dir.
	Replicas    *replica.Manager
	Groups      *group.Service
	Queues      *queue.Service
	Txns        *txn.Service
	DeadLetters *deadletter.Writer
	ShareState  *share.Client
	// AwaitCoordinators returns once the coordinators act on a version of the metadata, or ctx ends.
	AwaitCoordinators func(ctx context.Context, version uint64)
	Dirs              *storage.Dirs
	// CheckStores says why this node could not use the TLS stores that these settings name.
	CheckStores func(config.Dynamic) error
	Logger      *slog.Logger
	Metrics     prometheus.Registerer
}

// Server is the node's wire.Handler.
type Server struct {
	Config
	nodeID int32
	// endpoints is indexed by API key, with nil for those not served. private has the keys beyond Kafka's.
	endpoints []*endpoint
	private   map[int16]*endpoint
	// A forwarded request holds part of its broker's budget while it waits for
	// part of the controller's. Were they one, two nodes could wait for each other.
	budget, controllerBudget *semaphore.Weighted
	// listings has a value for each long Metadata reply that is being made.
	listings chan struct{}
	metrics  metrics
	// refusedTopics holds, by name, why an internal topic was last refused.
	refusedTopics sync.Map
	// warnedOfNode is when a want of CLUSTER_ACTION was last logged.
	warnedOfNode atomic.Pointer[time.Time]
}

// New returns a server for every API in the table.
func New(cfg Config) *Server {
	broker := cfg.Settings().Broker()
	budgetBytes := max(broker.RequestMemoryBytes, maxWeightBytes)
	s := &Server{
		Config: cfg, nodeID: broker.NodeID, endpoints: make([]*endpoint, kmsg.MaxKey+1), private: map[int16]*endpoint{},
		budget: semaphore.NewWeighted(budgetBytes), controllerBudget: semaphore.NewWeighted(budgetBytes), metrics: newMetrics(cfg.Metrics),
		listings: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)),
	}
	for _, e := range table() {
		if e.seconds = s.metrics.seconds.WithLabelValues(e.name); e.key > kmsg.MaxKey {
			s.private[e.key.Int16()] = e
		} else {
			s.endpoints[e.key] = e
		}
	}
	return s
}

func (s *Server) endpointFor(key int16) *endpoint {
	if key >= 0 && int(key) < len(s.endpoints) {
		return s.endpoints[key]
	}
	return s.private[key]
}

// Spec implements wire.Handler.
func (s *Server) Spec(l *wire.Listener, key int16) (wire.Spec, bool) {
	if e := s.endpointFor(key); s.serves(e, l) {
		return e.Spec, true
	}
	return wire.Spec{}, false
}

func (s *Server) serves(e *endpoint, l *wire.Listener) bool {
	if l.Controller {
		return e != nil && e.on != onBrokers && s.Controller != nil
	}
	return e != nil && e.on != onControllers
}

// Handle implements wire.Handler.
func (s *Server) Handle(ctx context.Context, frame *wire.Request, reply *wire.Reply) error {
	e := s.endpointFor(frame.Key)
	begun := call{Server: s, endpoint: e, listener: frame.Listener, frame: frame, reply: reply, who: frame.Identity, began: time.Now()}
	begun.startMeter()
	if e.key == kmsg.Produce && e.hasVersion(frame.Version) {
		return serveProduce(ctx, &begun)
	}
	c := new(begun)
	if !e.hasVersion(frame.Version) {
		if e.key == kmsg.ApiVersions {
			c.respond(c.unsupportedAPIVersions())
			return nil
		}
		return fmt.Errorf("%s version %d is not served, only %d to %d", e.name, frame.Version, e.minVersion, e.maxVersion)
	}
	defer c.releaseBudget()
	req, err := c.decode(ctx, frame.Version, frame.Body)
	if err != nil {
		return err
	}
	if !e.keepsBytes {
		frame.Release()
	}
	handle := e.handle
	if e.changes != nil && c.Audit != nil {
		handle = handleAudited
	}
	if err := handle(c.metered(ctx, req), c, req); err != nil {
		return fmt.Errorf("%s: %w", e.name, err)
	}
	c.settle() // A deferred reply has not yet.
	return nil
}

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
