package quorum

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

const electionTicks = 10

// driver runs raft. Its loop owns the fields below node and waits for nothing
// but its inbox: the disk, the state machine and each peer have a goroutine.
type driver struct {
	q       *Quorum
	id      uint64
	storage *raft.MemoryStorage
	inbox   *queue[func() error]
	writer  *writer
	// applier is used only by the jobs of applying.
	applier  *applier
	applying *queue[func() error]
	// promised is the size of the proposals under way.
	promised atomic.Int64

	node *raft.RawNode
	// last is raft's last entry, durable or not.
	last                 uint64
	applied, appliedTerm uint64
	// storing counts the writes that raft is waiting for.
	storing int
	// roster is the one that raft goes by. It is as of rosterIndex.
	roster      *pb.Roster
	rosterIndex uint64
	// unrecorded is set while the roster is made up, for a log from before there were any.
	unrecorded bool

	peers     peers
	election  election
	snapshots snapshots
	disk      diskHealth
	// reign is nil unless raft has made this node the leader.
	reign *reign
}

// post has the loop run a step, whose error ends the quorum.
func (d *driver) post(step func() error) { d.inbox.push(step) }

// reply is where the loop answers a caller, at most once and without waiting.
type reply[T any] chan result[T]

type result[T any] struct {
	value T
	err   error
}

func (r reply[T]) send(value T) { r <- result[T]{value: value} }

func (r reply[T]) fail(err error) { r <- result[T]{err: err} }

func (r reply[T]) await(ctx context.Context, q *Quorum) (none T, err error) {
	select {
	case got := <-r:
		return got.value, got.err
	case <-q.ctx.Done():
		return none, q.Err()
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// ask runs a step on the loop and waits until it, or a later one, replies.
func ask[T any](ctx context.Context, d *driver, step func(reply[T])) (T, error) {
	r := make(reply[T], 1)
	d.post(func() error {
		if ctx.Err() == nil {
			step(r)
		}
		return nil
	})
	return r.await(ctx, d.q)
}

func (d *driver) run() (err error) {
	// Messages are checked against every panic of raft's that is known. Any other ends only the quorum.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("raft has found its state inconsistent: %v", cause)
		}
	}()
	ticker := time.NewTicker(d.q.cfg.ElectionTimeout / electionTicks)
	defer ticker.Stop()
	defer d.election.timer.Stop()
	for err = d.advance(); err == nil; {
		select {
		case <-ticker.C:
			d.tick()
			err = d.advance()
		case <-d.election.timer.C:
			d.campaign()
			err = d.advance()
		case <-d.inbox.wake:
			for _, step := range d.inbox.drain() {
				if err := step(); err != nil {
					return err
				}
				if err := d.advance(); err != nil {
					return err
				}
			}
		case <-d.q.ctx.Done():
			return nil
		}
	}
	return err
}

func (d *driver) runMachine() error {
	for jobs := d.applying.await(d.q.ctx); jobs != nil; jobs = d.applying.await(d.q.ctx) {
		for _, job := range jobs {
			if err := job(); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance acts on all that the last step has changed.
func (d *driver) advance() error {
	for {
		d.publish()
		if d.node.HasReady() {
			if err := d.handleReady(d.node.Ready()); err != nil {
				return err
			}
			continue
		}
		if d.tendRoster(); !d.node.HasReady() {
			return nil
		}
	}
}

// publish comes before the messages that tell peers of the same state.
func (d *driver) publish() {
	status := d.node.BasicStatus()
	d.trackReign(status)
	d.trackElection(status)
	leader := Leadership{NodeID: -1, Term: status.GetTerm(), Leading: d.leads()}
	if leader.Leading {
		leader.Generation = d.roster.GetGeneration()
	}
	if status.Lead != raft.None {
		leader.NodeID, leader.Address = d.locate(status.Lead)
	}
	d.q.board.update(func(v *view) {
		v.leader, v.roster, v.commit, v.applied = leader, d.roster, status.GetCommit(), d.applied
	})
}
