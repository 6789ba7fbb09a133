package quorum

import (
	"context"
	"sync"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

// Leadership is who leads the quorum, as far as this node knows.
type Leadership struct {
	// NodeID is -1 while no leader is known.
	NodeID  int32
	Address string
	Term    uint64
	// Leading is set if this node leads and has applied all earlier entries.
	Leading bool
	// Generation changes with each forced recovery. It is set only with Leading.
	Generation uint64
}

// view is what the goroutine that follows the log shows to all others.
type view struct {
	leader Leadership
	// roster is nil until the node has some state.
	roster          *pb.Roster
	commit, applied uint64
	// elections counts the terms in which a leader was seen, of which ledTerm is the last.
	elections, ledTerm uint64
}

// board holds the latest view and wakes those who wait for another.
type board struct {
	mu   sync.Mutex
	view view
	// moved closes at any change, and leaderMoved at a change of the leadership.
	moved, leaderMoved chan struct{}
}

func newBoard() *board {
	return &board{view: view{leader: Leadership{NodeID: -1}}, moved: make(chan struct{}), leaderMoved: make(chan struct{})}
}

func (b *board) read() view {
	v, _ := b.watch()
	return v
}

func (b *board) watch() (view, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.view, b.moved
}

func (b *board) leader() (Leadership, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.view.leader, b.leaderMoved
}

func (b *board) update(change func(*view)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.view
	change(&b.view)
	if v := &b.view; v.leader.NodeID >= 0 && v.leader.Term > v.ledTerm {
		v.elections, v.ledTerm = v.elections+1, v.leader.Term
	}
	if b.view.leader != old.leader {
		close(b.leaderMoved)
		b.leaderMoved = make(chan struct{})
	}
	if b.view != old {
		close(b.moved)
		b.moved = make(chan struct{})
	}
}

// await returns the first view that satisfies ready, or the latest with the reason why ctx ended.
func (b *board) await(ctx context.Context, ready func(view) bool) (view, error) {
	for {
		v, moved := b.watch()
		if ready(v) {
			return v, nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return v, context.Cause(ctx)
		}
	}
}
