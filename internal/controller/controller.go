// Package controller decides changes to the cluster's metadata.
//
// # Decisions
//
// Each decision is a pure function of a State and a request. It returns the
// records to commit and one result for each item of the request, and changes
// nothing. Items succeed or fail alone.
//
// # Runtime
//
// Every node with the controller role has a Controller. The one whose node leads
// the quorum is active, and the others answer NOT_CONTROLLER. It makes one
// decision at a time, on the latest image, and releases the results once the
// records are committed and in the Feed.
//
// While active it also acts unasked. It fences a broker whose port refuses
// connections or whose heartbeats stop, elects leaders from the positions that
// replicas report, moves leadership back to preferred replicas, gives
// internal topics more replicas as brokers join, and carries out jobs of balancing.
package controller

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
)

// Log commits entries, which come back through the Feed.
type Log interface {
	Propose(ctx context.Context, data []byte) (applied bool, err error)
	Leader() (quorum.Leadership, <-chan struct{})
}

// Self tells the controller's own process among the brokers.
type Self struct {
	NodeID                   int32
	DirectoryID, Incarnation metadata.ID
}

// Config is what New needs.
type Config struct {
	Self     Self
	Feed     *metadata.Feed
	Log      Log
	Settings *config.Static
	Random   io.Reader
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
}

// Controller runs decisions against the metadata log. It is safe for concurrent use.
type Controller struct {
	cfg      Config
	metrics  metrics
	resolved atomic.Pointer[resolvedSettings]
	pulses   pulses
	census   census
	backlog  atomic.Pointer[backlog]
	// reported has a value if positions have arrived since the last look at them.
	reported chan struct{}
	stop     context.CancelFunc
	running  sync.WaitGroup

	// turn admits one decision at a time, and guards the fields below. It is a
	// channel so that a waiter can give up.
	turn chan struct{}
	// inDoubt says that a batch whose proposal failed may yet be applied.
	inDoubt   bool
	positions map[metadata.PartitionKey]map[int32]Position
}

type resolvedSettings struct {
	from     config.Dynamic
	settings *config.Settings
}

// New returns a controller that is active whenever its log leads.
func New(cfg Config) *Controller {
	c := &Controller{
		cfg: cfg, reported: make(chan struct{}, 1), turn: make(chan struct{}, 1),
		positions: map[metadata.PartitionKey]map[int32]Position{},
	}
	c.metrics = newMetrics(c)
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.running.Go(func() { c.actWhileLeading(ctx) })
	return c
}

// Close stops what the controller does unasked.
func (c *Controller) Close() {
	c.stop()
	c.running.Wait()
}

// Image returns the latest committed image.
func (c *Controller) Image() *metadata.Image { return c.cfg.Feed.Image() }

// settingsOf goes by the image, since the node's own settings may lag behind it.
func (c *Controller) settingsOf(image *metadata.Image) *config.Settings {
	want := image.Dynamic(c.cfg.Self.NodeID)
	last := c.resolved.Load()
	if last == nil || last.from.Agreed != want.Agreed || !maps.Equal(last.from.Cluster, want.Cluster) || !maps.Equal(last.from.Node, want.Node) {
		last = &resolvedSettings{from: want, settings: c.cfg.Settings.Resolve(want)}
		c.resolved.Store(last)
	}
	return last.settings
}

func (c *Controller) settings() *config.Broker { return c.settingsOf(c.Image()).Broker() }

// Genesis returns the snapshot with which a new cluster's log begins.
func Genesis(clusterID string) ([]byte, error) {
	change, err := metadata.Empty().Apply(0, []*metadata.Record{metadata.ClusterRecord(clusterID), metadata.LevelRecord(metadata.MaxLevel)})
	if err != nil {
		return nil, err
	}
	return change.Image.EncodeSnapshot()
}

// Run decides a request and commits its records. After an error they may or
// may not be committed.
func Run[R any](ctx context.Context, c *Controller, request Decision[R]) (R, error) {
	var none R
	if err := c.takeTurn(ctx); err != nil {
		return none, err
	}
	defer c.endTurn()
	// A batch is skipped if one that an earlier caller gave up on got in first.
	for {
		if err := c.checkActive(); err != nil {
			return none, err
		}
		before := c.Image()
		leadership, _ := c.cfg.Log.Leader()
		state := State{Image: before, Settings: c.settingsOf(before), Random: c.cfg.Random, Generation: leadership.Generation, Positions: c.positions}
		records, result := request.Decide(state)
		// An answer such as "it has that value already" would be undone by a batch
		// in doubt, so an empty batch goes through the log to settle the matter.
		if len(records) == 0 && !c.inDoubt {
			return result, nil
		}
		data, change, err := c.prepare(state, records)
		if err != nil {
			return none, err
		}
		applied, err := c.cfg.Log.Propose(ctx, data)
		if err != nil {
			c.inDoubt = c.inDoubt || !wasRefused(err)
			return none, commitError(err)
		}
		if applied {
			c.inDoubt = false
			c.metrics.count(before, change)
			return result, nil
		}
	}
}

func (c *Controller) takeTurn(ctx context.Context) error {
	select {
	case c.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return commitError(ctx.Err())
	}
}

func (c *Controller) endTurn() { <-c.turn }

func (c *Controller) checkActive() error {
	if leadership, _ := c.cfg.Log.Leader(); !leadership.Leading {
		return kafkaerr.New(kerr.NotController, "node %d is not the active controller", c.cfg.Self.NodeID)
	}
	return nil
}

// prepare tries records out, and adds those that follow from them. Once
// committed, a batch that does not apply would stop every node for good.
func (c *Controller) prepare(s State, records []*metadata.Record) ([]byte, metadata.Change, error) {
	before := s.Image
	change, err := before.Apply(before.Version+1, records)
	if err != nil {
		return nil, change, err
	}
	more, err := settleTier(s, change)
	if err == nil && len(more) > 0 {
		records = append(records, more...)
		change, err = before.Apply(before.Version+1, records)
	}
	if err != nil {
		return nil, change, err
	}
	s.Image, s.Settings = change.Image, c.settingsOf(change.Image)
	if more := Settle(s, change); len(more) > 0 {
		records = append(records, more...)
		if change, err = before.Apply(before.Version+1, records); err != nil {
			return nil, change, err
		}
	}
	data, err := before.EncodeBatch(records)
	return data, change, err
}

// wasRefused reports whether a proposal failed before it entered the log.
func wasRefused(err error) bool {
	_, failedSync := errors.AsType[*disk.SyncError](err)
	return disk.IsFull(err) && !failedSync || errors.Is(err, quorum.ErrNotLeader)
}

func commitError(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return kafkaerr.New(kerr.RequestTimedOut, "the change was not committed in time, and may still be: %w", err)
	case errors.Is(err, quorum.ErrNotLeader), errors.Is(err, quorum.ErrLeadershipLost), errors.Is(err, quorum.ErrClosed):
		return kafkaerr.New(kerr.NotController, "this node is no longer the active controller: %w", err)
	case wasRefused(err):
		return kafkaerr.New(kerr.KafkaStorageError, "the disk is full: %w", err)
	}
	return kafkaerr.New(kerr.KafkaStorageError, "the metadata log cannot be written: %w", err)
}
