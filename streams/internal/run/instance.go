package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/member"
	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

const (
	minBackoff, maxBackoff = 50 * time.Millisecond, 2 * time.Second
	// farewell bounds each courtesy of a stop or failure, whose job a time-out would do anyway.
	farewell = 2 * time.Second
)

// Instance is one instance of an application.
type Instance struct {
	status
	cfg     Config
	program *task.Program
	plan    *graph.Plan
	started atomic.Bool
	view    atomic.Pointer[view]

	// The rest belongs to Run, and outlasts sessions.
	db     state.DB
	client *kgo.Client
	member *member.Member
	pace   *pace
	// memberOf is the layout that member was made for, and relaidAt when that last changed.
	memberOf *layout
	relaidAt time.Time
	// unusedSince has the tables that no task here needs.
	unusedSince map[state.ID]time.Time
}

// New returns an instance that has not started.
func New(program *task.Program, plan *graph.Plan, cfg Config) *Instance {
	in := &Instance{cfg: cfg, program: program, plan: plan, pace: newPace(cfg.CacheBytes, cfg.TransactionTimeout)}
	in.state, in.changed, in.counts.Dropped = Starting, make(chan struct{}), map[task.Reason]int64{}
	return in
}

// Run is streams.App's.
func (in *Instance) Run(ctx context.Context) (err error) {
	if in.started.Swap(true) {
		return errors.New("an App can be run once; make another with New")
	}
	defer func() { in.update(func() { in.state, in.outcome = Stopped, err }) }()
	if in.client, err = in.connect(nil, cluster.Versions()); err != nil {
		return err
	}
	defer in.client.Close()
	if in.db, err = state.Open(in.cfg.Storage, in.cfg.ID); err != nil {
		return fmt.Errorf("opening the state: %w", err)
	}
	defer func() { err = errors.Join(err, in.db.Close()) }()
	defer in.leave(ctx)

	// Work that has begun gets time to end and be committed.
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() {
		sleep.For(work, in.cfg.TransactionTimeout)
		abandon()
	})()
	return in.persist(ctx, work)
}

// persist runs one session after another.
func (in *Instance) persist(stop, work context.Context) error {
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		s, err := in.newSession(stop, work)
		if err == nil {
			if err = s.run(); s.committed {
				backoff = minBackoff
			}
		}
		switch {
		case err == nil, stop.Err() != nil && s == nil:
			return nil
		case isFatal(err):
			return err
		case stop.Err() != nil:
			return fmt.Errorf("stopped without a last commit, so the work since the one before will be done again: %w", err)
		case s == nil:
			in.cfg.Logger.Warn("cannot start yet", "error", err)
		default:
			in.cfg.Logger.Warn("going back to the last commit", "error", err)
			in.update(func() { in.counts.Aborts++ })
		}
		if !sleep.For(stop, backoff) {
			return nil
		}
	}
}

// connect makes a client. The user's options override the defaults, but not the others.
func (in *Instance) connect(defaults []kgo.Opt, fixed ...kgo.Opt) (*kgo.Client, error) {
	common := []kgo.Opt{kgo.ClientID(in.cfg.ID), kgo.MetadataMinAge(250 * time.Millisecond)}
	client, err := kgo.NewClient(slices.Concat(common, defaults, in.cfg.Client, fixed)...)
	if err != nil {
		return nil, fatal(fmt.Errorf("Config.Client or Brokers: %w", err))
	}
	return client, nil
}

func (in *Instance) leave(ctx context.Context) {
	if in.member == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	if err := in.member.Leave(ctx); err != nil {
		in.cfg.Logger.Warn("could not leave the group, so the others will wait out the session", "error", err)
	}
	in.member = nil
}
