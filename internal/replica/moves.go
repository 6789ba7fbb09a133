package replica

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	// maxPreferences bounds the directories that are remembered for replicas that have not arrived.
	maxPreferences = 1 << 16
	maxMoveWorkers = 256
)

// moves is the replicas that are to change their directory. Its lock is taken before a Partition's.
type moves struct {
	waiting  *workList
	throttle throttle

	mu sync.Mutex
	// wanted has an entry from a partition's being listed until a worker is done with it.
	wanted    map[*Partition]*move
	preferred map[Key]*storage.Dir
}

type move struct {
	// to is nil once the partition has left the node.
	to *storage.Dir
	// copying is the copy to that directory, if one has begun.
	copying *storage.Move
	// cancel and done are those of the last copy that began, wherever to.
	cancel context.CancelFunc
	done   chan struct{}
}

func (mv *move) redirect(to *storage.Dir) {
	if mv.to, mv.copying = to, nil; mv.cancel != nil {
		mv.cancel()
	}
}

// MoveTo has a replica moved to a directory, in place of any earlier move. For one that
// is not on this node it fails, and remembers the directory until the replica arrives.
func (m *Manager) MoveTo(topic string, index int32, to *storage.Dir) error {
	if err := to.Err(); err != nil {
		return err
	}
	key, s := Key{Topic: topic, Partition: index}, m.moves
	p, err := m.Partition(key)
	// A replica may always stay where it is, or a move out of a cordoned directory could not be canceled.
	if to.IsCordoned() && (p == nil || p.Dir() != to) {
		return kafkaerr.New(kerr.InvalidReplicaAssignment, "the directory %s is cordoned", to.Path())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		p.mu.Lock()
		err = p.checkEpoch(AnyEpoch)
		p.mu.Unlock()
	}
	if err != nil {
		s.prefer(key, to)
		return err
	}
	delete(s.preferred, key)
	switch mv := s.wanted[p]; {
	case p.Dir().Err() != nil:
		return p.Dir().Err()
	case mv == nil && p.Dir() != to:
		s.wanted[p] = &move{to: to}
		s.waiting.add(p)
	case mv != nil && mv.to != to:
		mv.redirect(to)
	}
	return nil
}

// prefer needs s.mu.
func (s *moves) prefer(key Key, dir *storage.Dir) {
	if metadata.CheckTopicName(key.Topic) != nil || key.Partition < 0 {
		return
	}
	if len(s.preferred) >= maxPreferences {
		clear(s.preferred) // Whoever still waits asks again, and then the replica is moved.
	}
	s.preferred[key] = dir
}

// takePreference returns the directory that was asked for a replica that is arriving, or nil.
func (s *moves) takePreference(id storage.PartitionID) *storage.Dir {
	key := Key{Topic: id.Topic, Partition: id.Partition}
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := s.preferred[key]
	delete(s.preferred, key)
	return dir
}

// Future is the copy of a replica that is being moved, or waits to be.
type Future struct {
	Dir *storage.Dir
	// Lag is about how many of the replica's offsets the copy lacks.
	SizeBytes, Lag int64
}

// Placement returns the replica's directory, and its move if it has one.
func (p *Partition) Placement() (*storage.Dir, *Future) {
	s := p.manager.moves
	s.mu.Lock()
	defer s.mu.Unlock()
	dir, mv := p.Dir(), s.wanted[p]
	if mv == nil || mv.to == nil || mv.to == dir {
		return dir, nil
	}
	log := p.log.Offsets()
	future := &Future{Dir: mv.to, Lag: log.End - log.Start}
	if mv.copying != nil {
		future.SizeBytes, future.Lag = mv.copying.Progress()
	}
	return dir, future
}

// abandon returns once no move uses the log of a partition that is out of service.
func (s *moves) abandon(p *Partition) {
	var done chan struct{}
	s.mu.Lock()
	if mv := s.wanted[p]; mv != nil {
		mv.redirect(nil)
		done = mv.done
	}
	s.mu.Unlock()
	if done != nil {
		<-done
	}
}

func (m *Manager) startMoves() {
	dirs := len(m.dirs.LogDirs())
	if dirs == 1 {
		return
	}
	workers := m.replication().MoveThreads
	if workers <= 0 {
		workers = dirs
	}
	for range min(workers, maxMoveWorkers) {
		m.spawn(func(ctx context.Context) {
			for ctx.Err() == nil {
				for _, p := range m.moves.waiting.next(ctx, 1) {
					for m.moveOnce(ctx, p) {
					}
				}
			}
		})
	}
}

// moveOnce reports whether the partition was redirected meanwhile, and needs another turn.
func (m *Manager) moveOnce(ctx context.Context, p *Partition) bool {
	s := m.moves
	s.mu.Lock()
	mv := s.wanted[p]
	from, to := p.Dir(), mv.to
	if to == nil || to == from || ctx.Err() != nil {
		delete(s.wanted, p)
		s.mu.Unlock()
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copying, done := p.log.NewMove(to), make(chan struct{})
	mv.copying, mv.cancel, mv.done = copying, cancel, done
	s.mu.Unlock()

	logger := m.logger.With("partition", p.id, "from", from.Path(), "to", to.Path())
	switch err := copying.Run(ctx, mover{p}); {
	case err == nil:
		logger.Info("moved a replica to another directory")
	case ctx.Err() != nil:
		logger.Info("the move of a replica to another directory was canceled")
	default:
		logger.Error("the move of a replica to another directory failed", "err", err)
	}
	close(done)
	s.mu.Lock()
	defer s.mu.Unlock()
	if mv.copying == copying {
		delete(s.wanted, p)
	}
	return mv.copying != copying
}

// mover is a partition's storage.Mover.
type mover struct{ *Partition }

func (p mover) Charge(bytes int) { p.manager.moves.throttle.charge(bytes) }

func (p mover) Wait(ctx context.Context) error {
	for m := p.manager; ; {
		delay := m.moves.throttle.delay(m.replication().MoveThrottle, time.Now())
		if delay < time.Millisecond {
			return nil
		}
		if !sleep.For(ctx, delay) {
			return ctx.Err()
		}
	}
}

// Exclude keeps a follower out by the gate, and a leader's writers by lockForAppend.
func (p mover) Exclude(work func(pause func())) {
	p.gate.enter()
	defer p.gate.leave()
	resumed := make(chan struct{})
	defer close(resumed)
	hold := func(until chan struct{}) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.switching = until
	}
	defer hold(nil)
	work(func() { hold(resumed) })
}

// lockForAppend takes p.mu once the log is not being switched to another directory.
func (p *Partition) lockForAppend() {
	for p.mu.Lock(); p.switching != nil; p.mu.Lock() {
		resumed := p.switching
		p.mu.Unlock()
		<-resumed
	}
}
