package txn

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/courier"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
)

// Topic holds the state of all transactional ids.
const Topic = "__transaction_state"

const (
	// commitTimeout bounds the wait for a coordinator's record, and for a marker, to commit.
	commitTimeout = 10 * time.Second
	// clientPatience is well within the time that clients give a request, so that they hear to try again.
	clientPatience = 5 * time.Second
	// answerTimeout covers a hold and a commit. It ends a hold whose shard has stopped its timers, as one does while it cannot commit.
	answerTimeout = clientPatience + commitTimeout
)

// Config is what NewService needs.
type Config struct {
	NodeID   int32
	Replicas *replica.Manager
	// NextProducerID returns an id that no producer has had.
	NextProducerID func(context.Context) (int64, error)
	// Coordinated has the writers of markers for the topics that belong to a coordinator.
	Coordinated map[string]MarkerWriter
	// Listener names the inter-broker listener, whose protocol Dial speaks.
	Listener string
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	Random   io.Reader
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
}

// MarkerWriter starts to write a marker to a partition. wait returns once that has committed.
type MarkerWriter func(ctx context.Context, partition int32, e replica.Ending) (wait func() error)

// Service is one broker's part in transactions. It is safe for concurrent use,
// except that changes of metadata arrive on one goroutine.
type Service struct {
	*coordinator.Runtime[*Shard]
	cfg     Config
	metrics *metrics
	// Markers have connections of their own, since an enlistment may be waiting for them.
	enlistments *courier.Courier[kmsg.AddPartitionsToTxnRequestTransaction, error]
	markers     *courier.Courier[kmsg.WriteTxnMarkersRequestMarker, error]
	// sender and round are those of replica.Ending.
	sender int64
	round  atomic.Int64
	// changed is closed, and replaced, at each change of metadata.
	changed   atomic.Pointer[chan struct{}]
	finishing sync.WaitGroup
}

// NewService returns a service that coordinates nothing until the first Apply.
func NewService(cfg Config) (*Service, error) {
	v := &Service{cfg: cfg}
	if err := binary.Read(cfg.Random, binary.BigEndian, &v.sender); err != nil {
		return nil, err
	}
	v.sender |= 1 // Zero is for tools.
	v.changed.Store(new(make(chan struct{})))
	v.Runtime = coordinator.New(coordinator.Config[*Shard]{
		Topic: Topic, Replicas: cfg.Replicas, NewMachine: func() *Shard { return newShard(v) }, Random: cfg.Random, Logger: cfg.Logger,
		Writing: func(*config.Broker) coordinator.Writing { return coordinator.Writing{Timeout: commitTimeout} },
	})
	calls := courier.Config{Listener: cfg.Listener, Dial: cfg.Dial, ClientID: "klamm-transactions", Timeout: commitTimeout + 2*time.Second}
	v.enlistments, v.markers = courier.New(calls, sendEnlistments), courier.New(calls, v.sendMarkers)
	v.metrics = newMetrics(v.Runtime)
	return v, cfg.Metrics.Register(v.metrics)
}

// Apply follows a change that the replicas have taken on.
func (v *Service) Apply(change metadata.Change) {
	v.Runtime.Apply(change)
	v.enlistments.DropGone(change.Image)
	v.markers.DropGone(change.Image)
	close(*v.changed.Swap(new(make(chan struct{}))))
}

// Close ends the shards and all calls to other brokers. Changes must have stopped arriving.
func (v *Service) Close() {
	v.Runtime.Close()
	v.enlistments.Close()
	v.markers.Close()
	v.finishing.Wait()
}

func (v *Service) count(why outcome) { v.metrics.ended.WithLabelValues(string(why)).Inc() }

func checkID(id string) error {
	if id == "" {
		return kafkaerr.New(kerr.InvalidRequest, "a transactional id cannot be empty")
	}
	return nil
}

// Init aborts what an earlier producer has left open, and returns the identity to write under.
func (v *Service) Init(ctx context.Context, req Init) (Producer, error) {
	return v.grant(ctx, req.ID, func(sh *Shard, s *coordinator.Step, spareID int64, reply grantReply) { sh.init(s, req, spareID, reply) })
}

// End returns once the outcome is committed, with the identity for the next transaction. The markers follow.
func (v *Service) End(ctx context.Context, req End) (Producer, error) {
	return v.grant(ctx, req.ID, func(sh *Shard, s *coordinator.Step, spareID int64, reply grantReply) { sh.end(s, req, spareID, reply) })
}

func (v *Service) grant(ctx context.Context, id string, decide func(*Shard, *coordinator.Step, int64, grantReply)) (Producer, error) {
	if err := checkID(id); err != nil {
		return Nobody, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	ask := func(spareID int64) (Producer, error) {
		g, err := coordinator.Call(ctx, v.Runtime, id, coordinator.Writes, func(sh *Shard, s *coordinator.Step, reply coordinator.Reply[grant]) {
			decide(sh, s, spareID, grantReply{reply})
		})
		if err = cmp.Or(err, g.err); err != nil {
			return Nobody, err
		}
		return g.Producer, nil
	}
	if p, err := ask(noID); !errors.Is(err, errNeedsID) {
		return p, err
	}
	spare, err := v.NewProducer(ctx)
	if err != nil {
		return Nobody, err
	}
	return ask(spare.ID)
}

// NewProducer returns an identity that belongs to no transactional id.
func (v *Service) NewProducer(ctx context.Context) (Producer, error) {
	ctx, cancel := context.WithTimeout(ctx, clientPatience)
	defer cancel()
	id, err := v.cfg.NextProducerID(ctx)
	if err != nil {
		// Clients retry this code, and give up on most others.
		return Nobody, kafkaerr.New(kerr.CoordinatorLoadInProgress, "no producer id can be reserved: %v", err.Error())
	}
	return Producer{ID: id}, nil
}

// StartAdd gives an enlistment to a shard of this node. wait must be called, and returns an error or nil for each partition.
func (v *Service) StartAdd(ctx context.Context, e Enlistment) (wait func() []error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	pending := coordinator.Refused[[]error](checkID(e.ID))
	if e.ID != "" {
		pending = coordinator.Start(ctx, v.Runtime, e.ID, coordinator.Access(!e.VerifyOnly), func(sh *Shard, s *coordinator.Step, reply coordinator.Reply[[]error]) {
			sh.add(s, e, reply)
		})
	}
	return func() []error {
		defer cancel()
		errs, err := pending.Wait(ctx)
		if err != nil {
			return e.failAll(err)
		}
		return errs
	}
}
