package quorum

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	tickInterval  = 100 * time.Millisecond
	electionTicks = 10
)

// voter drives raft. One goroutine owns it.
type voter struct {
	Config
	raftID  uint64
	wal     *wal
	storage *raft.MemoryStorage
	node    *raft.RawNode
	members *raftpb.ConfState
	applied uint64
	// snapshotAt is the size of the log file that prompts the next snapshot.
	snapshotAt int64
	// waiting holds the proposals not yet applied, in order of index.
	waiting []*proposal
	// leading is nil once it has been closed.
	leading chan struct{}
}

func newVoter(cfg Config, w *wal, state walState, leading chan struct{}) (*voter, error) {
	at := state.snapshot.GetMetadata()
	if voters := at.GetConfState().GetVoters(); len(voters) != 1 || voters[0] != state.raftID {
		return nil, errors.New("the quorum has other voters than this node")
	}
	if err := cfg.Machine.Restore(state.snapshot.GetData()); err != nil {
		return nil, err
	}
	v := &voter{
		Config: cfg, raftID: state.raftID, wal: w, storage: raft.NewMemoryStorage(),
		members: at.GetConfState(), applied: at.GetIndex(), leading: leading,
	}
	v.scheduleSnapshot(w.snapshotEnd)
	var err error
	v.node, err = newRawNode(state, v.storage, cfg.Logger)
	return v, err
}

func (v *voter) run(ctx context.Context, proposals <-chan *proposal) error {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	// A lone voter has nobody to wait for.
	if err := v.node.Campaign(); err != nil {
		return err
	}
	for {
		for v.node.HasReady() {
			if err := v.handleReady(ctx, ticker.C); err != nil {
				return err
			}
		}
		if err := v.snapshotIfDue(); err != nil {
			return err
		}
		select {
		case <-ticker.C:
			v.node.Tick()
		case p := <-proposals:
			if err := v.propose(p); err != nil {
				p.result <- outcome{err: err}
			}
		case <-ctx.Done():
			return v.finish()
		}
	}
}

// finish syncs the last hard state. Raft can do without it, but it is the only
// frame that vouches for the last entry, whose damage would pass for a torn tail.
func (v *voter) finish() error {
	if v.wal.synced < v.wal.size {
		if err := v.wal.sync(); err != nil {
			return err
		}
	}
	return ErrClosed
}

func (v *voter) propose(p *proposal) error {
	// Raft cannot take an entry back, so a full disk must show before it is proposed.
	if err := v.wal.makeRoom(len(p.data)); err != nil {
		return err
	}
	// Every Ready has been handled, so storage holds the whole log.
	last, err := v.storage.LastIndex()
	if err != nil {
		return err
	}
	if err := v.node.Propose(p.data); err != nil {
		return err
	}
	p.index = last + 1
	v.waiting = append(v.waiting, p)
	return nil
}

func (v *voter) handleReady(ctx context.Context, ticks <-chan time.Time) error {
	ready := v.node.Ready()
	if err := v.persist(ctx, ready, ticks); err != nil {
		return err
	}
	for _, e := range ready.CommittedEntries {
		if err := v.apply(e); err != nil {
			return err
		}
	}
	v.node.Advance(ready)
	return nil
}

func (v *voter) persist(ctx context.Context, ready raft.Ready, ticks <-chan time.Time) error {
	err := v.wal.append(ready.Entries, ready.HardState)
	if disk.IsFull(err) {
		v.Logger.Error("the metadata log is waiting for disk space", "err", err)
	}
	for ; disk.IsFull(err); err = v.wal.append(ready.Entries, ready.HardState) {
		select {
		case <-ticks: // No event announces free space.
		case <-ctx.Done():
			return ErrClosed
		}
	}
	if err == nil && ready.MustSync {
		err = v.wal.sync()
	}
	if err == nil && !raft.IsEmptyHardState(ready.HardState) {
		err = v.storage.SetHardState(ready.HardState)
	}
	if err != nil {
		return err
	}
	return v.storage.Append(ready.Entries)
}

func (v *voter) apply(e *raftpb.Entry) error {
	if e.GetType() != raftpb.EntryNormal {
		return fmt.Errorf("entry %d changes the quorum's members, which this release cannot do", e.GetIndex())
	}
	var result outcome
	if len(e.GetData()) > 0 {
		if result.applied, result.err = v.Machine.Apply(e.GetIndex(), e.GetData()); result.err != nil {
			return result.err
		}
	}
	v.applied = e.GetIndex()
	if len(v.waiting) > 0 && v.waiting[0].index == v.applied {
		v.waiting[0].result <- result
		v.waiting = v.waiting[1:]
	}
	// A leader knows that it has every committed entry once one of its own term commits.
	if v.leading != nil {
		if status := v.node.BasicStatus(); status.RaftState == raft.StateLeader && e.GetTerm() == status.GetTerm() {
			close(v.leading)
			v.leading = nil
		}
	}
	return nil
}

func (v *voter) scheduleSnapshot(from int64) {
	v.snapshotAt = from + min(v.SnapshotBytes, math.MaxInt64-from)
}

func (v *voter) snapshotIfDue() error {
	if first, _ := v.storage.FirstIndex(); v.wal.size < v.snapshotAt || v.applied < first {
		return nil
	}
	data, err := v.Machine.Snapshot()
	if err != nil {
		return err
	}
	state := walState{raftID: v.raftID}
	if state.snapshot, err = v.storage.CreateSnapshot(v.applied, v.members, data); err != nil {
		return err
	}
	if state.hard, _, err = v.storage.InitialState(); err != nil {
		return err
	}
	if last, _ := v.storage.LastIndex(); last > v.applied {
		if state.entries, err = v.storage.Entries(v.applied+1, last+1, math.MaxUint64); err != nil {
			return err
		}
	}
	if err := v.wal.replace(state); errors.Is(err, errNotReplaced) {
		v.Logger.Warn("could not write a metadata snapshot", "err", err)
	} else if err != nil {
		return err
	}
	v.scheduleSnapshot(v.wal.size)
	return v.storage.Compact(v.applied)
}
