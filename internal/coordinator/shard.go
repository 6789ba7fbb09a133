package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// maxQueuedCalls bounds the calls that wait for a shard, and those of one batch.
	maxQueuedCalls = 256
	// briefLoad is how long a call waits for a load. Most take less than a client's back-off.
	briefLoad = 500 * time.Millisecond
	// The pause before loading again doubles from the first to the last.
	firstReload, lastReload = 50 * time.Millisecond, 5 * time.Second
	loadBytes               = 1 << 20
)

// shard is one leadership of one partition.
type shard[M Machine] struct {
	runtime *Runtime[M]
	index   int32
	tenure  replica.Tenure
	logger  *slog.Logger
	end     context.CancelFunc
	ended   <-chan struct{}
	// changed has a value if the metadata has changed.
	changed chan struct{}

	mu sync.Mutex
	// live is nil unless a machine is loaded, and loaded closes when one next is.
	live   *life[M]
	loaded chan struct{}
	topics map[metadata.ID]struct{}
}

func (r *Runtime[M]) start(index int32, tenure replica.Tenure) *shard[M] {
	ctx, end := context.WithCancel(context.Background())
	s := &shard[M]{
		runtime: r, index: index, tenure: tenure, logger: r.cfg.Logger.With("topic", r.cfg.Topic, "partition", index), end: end, ended: ctx.Done(),
		changed: make(chan struct{}, 1), loaded: make(chan struct{}), topics: map[metadata.ID]struct{}{},
	}
	r.running.Go(func() { s.run(ctx) })
	return s
}

func (s *shard[M]) noteChange(topics []metadata.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range topics {
		s.topics[id] = struct{}{}
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *shard[M]) takeTopics() []metadata.ID {
	s.mu.Lock()
	defer s.mu.Unlock()
	topics := slices.SortedFunc(maps.Keys(s.topics), func(a, b metadata.ID) int { return slices.Compare(a[:], b[:]) })
	clear(s.topics)
	return topics
}

func (s *shard[M]) run(ctx context.Context) {
	for wait := firstReload; ; wait = min(2*wait, lastReload) {
		began := time.Now()
		machine, err := s.load(ctx)
		if err == nil {
			err = s.serve(ctx, machine)
		}
		if time.Since(began) > 2*lastReload {
			wait = firstReload
		}
		if ctx.Err() == nil && !errors.Is(err, errResumed) && s.tenure.Leads() {
			s.logger.Error("a coordinator has dropped its state, and will load it again", "err", err)
		}
		if !sleep.For(ctx, wait) {
			return
		}
	}
}

// load replays the whole log. What has not committed yet will, if this leadership lasts.
func (s *shard[M]) load(ctx context.Context) (machine M, err error) {
	select {
	case s.runtime.loading <- struct{}{}:
		defer func() { <-s.runtime.loading }()
	case <-ctx.Done():
		return machine, ctx.Err()
	}
	s.takeTopics()
	machine = s.runtime.cfg.NewMachine()
	var batches []byte
	for offset := int64(0); ctx.Err() == nil; {
		if batches, offset, err = s.tenure.Read(batches[:0], offset, loadBytes); err != nil || len(batches) == 0 {
			return machine, err
		}
		if err := Replay(machine, batches); err != nil {
			return machine, err
		}
	}
	return machine, ctx.Err()
}

// trimming returns the effect that moves the log's start, which waits for a disk.
func (s *shard[M]) trimming(before int64) func(error) {
	return func(err error) {
		if err != nil {
			return
		}
		s.runtime.running.Go(func() {
			if err := s.tenure.Trim(before); err != nil && s.tenure.Leads() {
				s.logger.Warn("a coordinator cannot remove the records that it no longer needs", "err", err)
			}
		})
	}
}

// serve returns why the machine is given up.
func (s *shard[M]) serve(ctx context.Context, machine M) error {
	l := newLife(s, machine)
	s.mu.Lock()
	s.live = l
	close(s.loaded)
	s.mu.Unlock()
	err := l.run(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live, s.loaded = nil, make(chan struct{})
	return err
}

func (s *shard[M]) awaitLoad(ctx context.Context) (*life[M], error) {
	var patience <-chan time.Time
	for {
		s.mu.Lock()
		live, loaded := s.live, s.loaded
		s.mu.Unlock()
		if live != nil {
			return live, nil
		}
		if err := s.tenure.Check(); err != nil {
			return nil, forClient(err)
		}
		if patience == nil {
			patience = time.After(briefLoad)
		}
		select {
		case <-loaded:
		case <-patience:
			return nil, errLoading
		case <-s.ended:
			return nil, errNotCoordinator
		case <-ctx.Done():
			return nil, errLoading
		}
	}
}

// Pending is a call that has its place in a shard's order, or has been refused one.
type Pending[T any] struct {
	reply Reply[T]
	// over is closed once the shard will not answer.
	over <-chan struct{}
}

// Refused returns a call that has failed already.
func Refused[T any](err error) Pending[T] {
	p := Pending[T]{reply: NewReply[T]()}
	p.reply.resolve(Answer[T]{Err: err})
	return p
}

// Wait returns the call's answer. It may be called once, or never.
func (p Pending[T]) Wait(ctx context.Context) (none T, err error) {
	select {
	case answer := <-p.reply:
		if answer.Err != nil {
			return none, answer.Err
		}
		return answer.Value, nil
	case <-p.over:
		return none, errNotCoordinator
	case <-ctx.Done():
		return none, forClient(ctx.Err())
	}
}

func startOn[M Machine, T any](ctx context.Context, s *shard[M], access Access, own solo, decide func(M, *Step, Reply[T])) Pending[T] {
	l, err := s.awaitLoad(ctx)
	if err != nil {
		return Refused[T](err)
	}
	reply := NewReply[T]()
	select {
	case l.calls <- call{
		access: access, solo: own, decide: func(step *Step) { decide(l.machine, step, reply) },
		refuse: func(err error) { reply.resolve(Answer[T]{Err: err}) },
	}:
	case <-l.over:
	case <-ctx.Done():
		return Refused[T](forClient(ctx.Err()))
	}
	return Pending[T]{reply: reply, over: l.over}
}
