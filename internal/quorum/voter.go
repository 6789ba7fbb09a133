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
	log     *mirror
	storage *raft.MemoryStorage
	node    *raft.RawNode
	members *raftpb.ConfState
	applied uint64
	// waiting holds the proposals not yet applied, in order of index.
	waiting []*proposal
	// leading is nil once it has been closed.
	leading chan struct{}
}

func newVoter(cfg Config, log *mirror, state walState, leading chan struct{}) (*voter, error) {
	at := state.snapshot.GetMetadata()
	if voters := at.GetConfState().GetVoters(); len(voters) != 1 || voters[0] != state.raftID {
		return nil, errors.New("the quorum has other voters than this node")
	}
	if err := cfg.Machine.Restore(state.snapshot.GetData()); err != nil {
		return nil, err
	}
	v := &voter{
		Config: cfg, raftID: state.raftID, log: log, storage: raft.NewMemoryStorage(),
		members: at.GetConfState(), applied: at.GetIndex(), leading: leading,
	}
	var err error
	v.node, err = newRawNode(state, v.storage, cfg.Logger)
	return v, err
}

func (v *voter) run(ctx context.Context, proposals <-chan *proposal) error {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	retry := v.retrier(ctx, ticker.C)
	// A lone voter has nobody to wait for.
	if err := v.node.Campaign(); err != nil {
		return err
	}
	for {
		for v.node.HasReady() {
			if err := v.handleReady(retry); err != nil {
				return err
			}
		}
		if err := v.snapshotIfDue(retry); err != nil {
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

// retrier waits out a lack of disk space or of descriptors.
func (v *voter) retrier(ctx context.Context, ticks <-chan time.Time) retrier {
	return func(step func() error) error {
		err := step()
		if mayPass(err) {
			v.Logger.Error("the metadata log is waiting for disk space or a file descriptor", "err", err)
		}
		for ; mayPass(err); err = step() {
			select {
			case <-ticks: // No event announces either.
			case <-ctx.Done():
				return ErrClosed
			}
		}
		return err
	}
}

// mayPass reports whether err is a shortage, after which a step can be repeated.
func mayPass(err error) bool {
	_, failedSync := errors.AsType[*disk.SyncError](err)
	return !failedSync && (disk.IsFull(err) || disk.IsOutOfFiles(err))
}

// finish writes the last hard state. Raft can do without it, but it is the only
// frame that vouches for the last entry, whose damage would pass for a torn tail.
func (v *voter) finish() error {
	if err := v.log.flush(nil, once); err != nil && !mayPass(err) {
		return err
	}
	return ErrClosed
}

func (v *voter) propose(p *proposal) error {
	// Raft cannot take an entry back, so a full disk must show before it is proposed.
	if err := v.log.makeRoom(len(p.data)); err != nil {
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

func (v *voter) handleReady(retry retrier) error {
	ready := v.node.Ready()
	if err := v.persist(ready, retry); err != nil {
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

func (v *voter) persist(ready raft.Ready, retry retrier) (err error) {
	v.log.hold(ready.HardState)
	if ready.MustSync {
		err = v.log.flush(ready.Entries, retry)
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

func (v *voter) snapshotIfDue(retry retrier) error {
	if first, _ := v.storage.FirstIndex(); !v.log.wantsSnapshot(v.SnapshotBytes) || v.applied < first {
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
	if err := v.log.replace(state, retry); errors.Is(err, errNotReplaced) {
		v.Logger.Warn("could not write a metadata snapshot", "err", err)
	} else if err != nil {
		return err
	}
	return v.storage.Compact(v.applied)
}
