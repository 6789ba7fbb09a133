// Package link carries a node's calls to the active controller.
//
// # Calls
//
// A call goes to whichever node leads the quorum, and to this node's own
// controller without touching the network. It is repeated when the leader
// changes, cannot be reached or answers NOT_CONTROLLER, until its context ends
// and it fails with REQUEST_TIMED_OUT. So a call may be carried out twice, or
// be carried out though it failed. Any other error is the controller's, and
// matches its kerr value under errors.Is.
//
// # Encodings
//
// Each file has one call: what the caller sends and how the controller serves
// it. Calls are Kafka's requests where it has one, with tagged fields from
// 10000 up for what those lack, and otherwise have API keys from 10000 up.
package link

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/wire"
)

// The pause between attempts doubles from minBackoff. A new leader cuts it short.
const minBackoff, maxBackoff = 10 * time.Millisecond, 250 * time.Millisecond

var (
	errNoLeader = errors.New("the metadata quorum has no known leader")
	errClosed   = errors.New("the node is stopping")
)

// Dial opens a connection to another node.
type Dial = func(ctx context.Context, address string) (net.Conn, error)

// Leaders tells who leads the quorum, and gives a channel that closes when that changes.
type Leaders interface {
	Leader() (quorum.Leadership, <-chan struct{})
}

// Config is what New needs.
type Config struct {
	Quorum Leaders
	// Local is nil unless this node is a controller.
	Local    *controller.Controller
	Dial     Dial
	Settings func() *config.Broker
	Logger   *slog.Logger
}

// Link is safe for concurrent use.
type Link struct {
	cfg Config
	// Each kind of call has its own connections, so that none waits behind a slower kind.
	heartbeats, control, forwards lane
	// epoch is that of the latest registration, or -1.
	epoch atomic.Int64
	// producerIDs holds the unused ids while nobody is taking one.
	producerIDs chan idRange

	open  context.Context
	close context.CancelFunc
}

// New returns a link that has no connections yet.
func New(cfg Config) *Link {
	const controlConns, forwardConns = 3, 8
	l := &Link{
		cfg: cfg, heartbeats: newLane(1), control: newLane(controlConns), forwards: newLane(forwardConns),
		producerIDs: make(chan idRange, 1),
	}
	l.epoch.Store(-1)
	l.producerIDs <- idRange{}
	l.open, l.close = context.WithCancel(context.Background())
	return l
}

// Close ends the calls to other nodes, and fails all later calls.
func (l *Link) Close() {
	l.close()
	for _, lane := range []lane{l.heartbeats, l.control, l.forwards} {
		lane.hangUp()
	}
}

// route is the two ways of making one call.
type route[R any] struct {
	lane lane
	// patience bounds one attempt over the network. Zero is the controller's time-out.
	patience time.Duration
	local    func(context.Context) (R, error)
	remote   func(context.Context, *wire.Client) (R, error)
}

func (r route[R]) call(ctx context.Context, l *Link) (result R, err error) {
	if r.patience == 0 {
		r.patience = l.cfg.Settings().ControllerTimeout
	}
	var none R
	for backoff := minBackoff; l.open.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		leader, changed := l.cfg.Quorum.Leader()
		switch {
		case leader.Leading && l.cfg.Local != nil:
			if result, err = r.local(ctx); !errors.Is(err, kerr.NotController) {
				return result, err
			}
		case leader.Address == "" || leader.NodeID == l.cfg.Settings().NodeID:
			err = errNoLeader
		default:
			if result, err = r.attempt(ctx, l, leader.Address, changed); err == nil || isAnswer(err) {
				return result, err
			}
			l.cfg.Logger.Debug("a call to the controller failed", "controller", leader.NodeID, "err", err)
		}
		pause := time.NewTimer(backoff)
		select {
		case <-pause.C:
		case <-changed:
		case <-l.open.Done():
		case <-ctx.Done():
		}
		if pause.Stop(); ctx.Err() != nil {
			return none, unanswered(ctx.Err(), err)
		}
	}
	return none, unanswered(context.Canceled, errClosed)
}

func (r route[R]) attempt(ctx context.Context, l *Link, address string, changed <-chan struct{}) (result R, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	go func() {
		select {
		case <-changed:
		case <-l.open.Done():
		case <-ctx.Done():
		}
		cancel()
	}()
	err = r.lane.use(ctx, l, address, func(client *wire.Client) error {
		if result, err = r.remote(ctx, client); errors.Is(err, wire.ErrStale) {
			result, err = r.remote(ctx, client)
		}
		return err
	})
	return result, err
}

// isAnswer reports whether an error is the active controller's verdict.
func isAnswer(err error) bool {
	code, coded := errors.AsType[*kerr.Error](err)
	return coded && code.Code != kerr.NotController.Code
}

// unanswered only quotes the last attempt's error, whose code must not match.
func unanswered(why, last error) error {
	return kafkaerr.New(kerr.RequestTimedOut, "no active controller answered (%w): %s", why, last.Error())
}
