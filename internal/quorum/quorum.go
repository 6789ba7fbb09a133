package quorum

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
)

// StateMachine is the state that the log's entries build.
type StateMachine interface {
	// Apply folds in a committed entry and reports whether it took effect.
	Apply(index uint64, data []byte) (applied bool, err error)
	// Snapshot encodes the state after the last Apply.
	Snapshot() ([]byte, error)
	// Restore replaces the state with a snapshot.
	Restore(snapshot []byte) error
}

// Config is what Open needs.
type Config struct {
	FS      disk.FS
	Dir     string
	Machine StateMachine
	// SnapshotBytes is how much log prompts a snapshot.
	SnapshotBytes int64
	Logger        *slog.Logger
}

// ErrClosed ends the calls that a Close interrupts.
var ErrClosed = errors.New("the quorum is closed")

// Quorum is this node's part in the metadata quorum. It is safe for concurrent use.
type Quorum struct {
	proposals chan *proposal
	leading   chan struct{} // Closed once this voter leads and has applied all earlier entries.
	stop      context.CancelFunc
	done      chan struct{}
	err       error // Set before done is closed.
}

type proposal struct {
	data   []byte
	index  uint64
	result chan outcome
}

type outcome struct {
	applied bool
	err     error
}

// Exists reports whether dir holds either copy of a metadata log.
func Exists(fsys disk.FS, dir string) (bool, error) {
	for _, w := range newMirror(fsys, dir).copies {
		if _, err := fsys.Stat(w.path); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
	}
	return false, nil
}

// Found writes the log of a new cluster whose only voter is this directory and
// whose state starts as snapshot. The raft id is random, so that a node that
// has lost its disk can never pass for the voter it was.
func Found(fsys disk.FS, dir string, random io.Reader, snapshot []byte) error {
	var raw [8]byte
	if _, err := io.ReadFull(random, raw[:]); err != nil {
		return fmt.Errorf("drawing a raft id: %w", err)
	}
	// Raft reserves zero and the highest ids.
	id := binary.BigEndian.Uint64(raw[:])>>1 | 1
	first := new(uint64(1))
	data, err := walState{
		raftID: id,
		snapshot: &raftpb.Snapshot{Data: snapshot, Metadata: &raftpb.SnapshotMetadata{
			Index: first, Term: first, ConfState: &raftpb.ConfState{Voters: []uint64{id}},
		}},
		hard: &raftpb.HardState{Term: first, Commit: first},
	}.encode()
	if err != nil {
		return err
	}
	if err := disk.MkdirAll(fsys, dir); err != nil {
		return err
	}
	for _, w := range newMirror(fsys, dir).copies {
		if err := disk.Replace(fsys, w.path, data); err != nil {
			return err
		}
	}
	return nil
}

// Open restores the state machine from dir and starts the voter. If neither copy
// of the log is sound or the state machine refuses its snapshot, no file changes.
func Open(cfg Config) (*Quorum, error) {
	log := newMirror(cfg.FS, cfg.Dir)
	best, other, err := log.read()
	if err != nil {
		return nil, err
	}
	q := &Quorum{proposals: make(chan *proposal), leading: make(chan struct{}), done: make(chan struct{})}
	v, err := newVoter(cfg, log, best.state, q.leading)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", best.path, err)
	}
	if err := log.settle(best, other, cfg.Logger); err != nil {
		log.close()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	q.stop = stop
	go func() {
		defer close(q.done)
		q.err = v.run(ctx, q.proposals)
		if !errors.Is(q.err, ErrClosed) {
			cfg.Logger.Error("the metadata log has failed; restart the node once the cause is mended", "err", q.err)
		}
		log.close()
	}()
	return q, nil
}

// AwaitLeadership returns once this voter leads and the state machine has every committed entry.
func (q *Quorum) AwaitLeadership(ctx context.Context) error {
	select {
	case <-q.leading:
		return nil
	case <-q.done:
		return q.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Propose commits an entry and returns what the state machine made of it. After
// an error the entry may still be applied, unless the error is a full disk and
// no disk.SyncError.
func (q *Quorum) Propose(ctx context.Context, data []byte) (applied bool, err error) {
	p := &proposal{data: data, result: make(chan outcome, 1)}
	for submit := q.proposals; ; {
		select {
		case submit <- p:
			submit = nil
		case r := <-p.result:
			return r.applied, r.err
		case <-q.done:
			return false, q.err
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// Err returns why the quorum has ended, or nil while it runs.
func (q *Quorum) Err() error {
	select {
	case <-q.done:
		return q.err
	default:
		return nil
	}
}

// Close stops the voter and waits for it.
func (q *Quorum) Close() {
	q.stop()
	<-q.done
}

func newRawNode(state walState, storage *raft.MemoryStorage, logger *slog.Logger) (*raft.RawNode, error) {
	err := errors.Join(storage.ApplySnapshot(state.snapshot), storage.SetHardState(state.hard), storage.Append(state.entries))
	if err != nil {
		return nil, err
	}
	return raft.NewRawNode(&raft.Config{
		ID:                        state.raftID,
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		Storage:                   storage,
		Applied:                   state.snapshot.GetMetadata().GetIndex(),
		MaxSizePerMsg:             1 << 20,
		MaxInflightMsgs:           256,
		CheckQuorum:               true,
		PreVote:                   true,
		DisableProposalForwarding: true,
		Logger:                    newRaftLogger(logger),
	})
}
