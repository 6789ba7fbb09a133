package quorum

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
	"github.com/klamm-io/klamm/internal/sleep"
)

// Quorum is this node's part in the metadata quorum. It is safe for concurrent use.
type Quorum struct {
	cfg Config
	// self has no role. Its raft id is zero on an observer.
	self      *pb.Member
	board     *board
	pool      *pool
	observers observerTable
	// driver is nil on an observer, and until a controller has a log.
	driver atomic.Pointer[driver]

	// ctx ends when the quorum does, with the reason as its cause.
	ctx   context.Context
	end   context.CancelCauseFunc
	tasks sync.WaitGroup
	done  chan struct{}
	// closeErr is a failure of the last write, during Close.
	closeErr atomic.Pointer[error]
}

// Open loads what is on disk into the state machine and returns. Founding,
// joining and elections go on in the background. If neither copy of the log is
// sound or the state machine refuses its contents, no file changes.
func Open(cfg Config) (*Quorum, error) {
	cfg = cfg.withDefaults()
	q := &Quorum{cfg: cfg, self: encodeMember(cfg.Self, 0), board: newBoard(), pool: newPool(cfg.Connect), done: make(chan struct{})}
	q.ctx, q.end = context.WithCancelCause(context.Background())
	unregister, err := q.registerMetrics()
	if err == nil {
		err = q.start()
	}
	if err != nil {
		q.end(err)
		unregister()
		return nil, err
	}
	go func() {
		defer close(q.done)
		<-q.ctx.Done()
		q.tasks.Wait()
		q.pool.close()
		unregister()
		q.board.update(func(v *view) { v.leader = Leadership{NodeID: -1, Term: v.leader.Term} })
		if err := q.Err(); !errors.Is(err, ErrClosed) {
			cfg.Logger.Error("the metadata log has failed; restart the node once the cause is mended", "err", err)
		}
	}()
	return q, nil
}

func (q *Quorum) start() error {
	if q.cfg.Controller {
		return q.startController()
	}
	if len(q.cfg.Seeds) == 0 {
		return errors.New("a node that is no controller needs the address of one")
	}
	q.spawn(newObserver(q).run)
	return nil
}

// spawn runs a task that Close waits for. Its error ends the quorum.
func (q *Quorum) spawn(task func() error) {
	q.tasks.Go(func() {
		if err := task(); err != nil {
			q.end(err)
		}
	})
}

// bind returns a context that also ends with the quorum.
func (q *Quorum) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(q.ctx, func() { cancel(q.Err()) })
	return ctx, func() { stop(); cancel(nil) }
}

// until returns a context that also ends when a channel closes.
func until(ctx context.Context, closed <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// Leader returns the leadership and a channel that closes when it next changes.
func (q *Quorum) Leader() (Leadership, <-chan struct{}) { return q.board.leader() }

// Members returns the registered controllers, voters or not, in order of node id.
func (q *Quorum) Members() []Member { return decodeMembers(q.board.read().roster) }

// leaderDriver returns the driver if this node leads.
func (q *Quorum) leaderDriver() (*driver, error) {
	if err := q.Err(); err != nil {
		return nil, err
	}
	if d := q.driver.Load(); d != nil && q.board.read().leader.Leading {
		return d, nil
	}
	return nil, ErrNotLeader
}

// Propose commits an entry and returns what the state machine made of it. After
// an error the entry may still be applied, unless the error is ErrNotLeader, or
// a full disk and no disk.SyncError.
func (q *Quorum) Propose(ctx context.Context, data []byte) (applied bool, err error) {
	if len(data) > maxEntryBytes {
		return false, fmt.Errorf("an entry of %d bytes is over the metadata log's limit of %d", len(data), maxEntryBytes)
	}
	d, err := q.leaderDriver()
	if err != nil {
		return false, err
	}
	return d.propose(ctx, data)
}

// CatchUp returns once the state machine has everything that was committed when
// it was called. It asks a leader that a majority confirms, until ctx ends.
func (q *Quorum) CatchUp(ctx context.Context) error {
	ctx, cancel := q.bind(ctx)
	defer cancel()
	for ctx.Err() == nil {
		if index, ok := q.askCommit(ctx); ok {
			_, err := q.board.await(ctx, func(v view) bool { return v.applied >= index })
			return err
		}
	}
	return context.Cause(ctx)
}

// askCommit asks the leader once. It fails only when another try is due.
func (q *Quorum) askCommit(ctx context.Context) (index uint64, ok bool) {
	leader, moved := q.Leader()
	ctx, cancel := until(ctx, moved)
	defer cancel()
	if leader.NodeID < 0 {
		<-ctx.Done()
		return 0, false
	}
	resp, err := q.callLeader(ctx, leader, &pb.Request{Kind: &pb.Request_ReadIndex{ReadIndex: new(pb.ReadIndex)}})
	if err != nil {
		sleep.For(ctx, q.cfg.RetryBackoff)
	}
	return resp.GetIndex(), err == nil
}

// Done closes once the quorum has ended and no longer uses the disk or the state machine.
func (q *Quorum) Done() <-chan struct{} { return q.done }

// Err returns why the quorum has ended, or nil while it runs.
func (q *Quorum) Err() error {
	if err := q.closeErr.Load(); err != nil {
		return *err
	}
	return context.Cause(q.ctx)
}

// Close stops the quorum and waits for it.
func (q *Quorum) Close() {
	q.end(ErrClosed)
	<-q.done
}
