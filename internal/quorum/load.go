package quorum

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

const maxAppendBytes = 1 << 20

// Exists reports whether dir holds either copy of a metadata log.
func Exists(fsys disk.FS, dir string) (bool, error) {
	for _, w := range newMirror(fsys, dir).copies {
		if _, err := fsys.Stat(w.path); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
	}
	return false, nil
}

// load reads the log, applies what is committed and starts raft.
func (q *Quorum) load() error {
	log := newMirror(q.cfg.FS, q.cfg.Dir)
	best, other, err := log.read()
	if err != nil {
		return err
	}
	if q.self.GetRaftId() == 0 { // Otherwise Open has returned, and self is shared.
		q.self.RaftId = best.state.raftID
	}
	d, err := newDriver(q, log, best.state)
	if err != nil {
		return fmt.Errorf("loading %s: %w", best.path, err)
	}
	// The id must not outlive a log that has been used. Settling syncs the directory.
	if err := q.cfg.FS.Remove(filepath.Join(q.cfg.Dir, idName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := log.settle(best, other, q.cfg.Logger); err != nil {
		log.close()
		return err
	}
	d.publish()
	q.driver.Store(d)
	for _, task := range []func() error{d.run, d.writer.run, d.runMachine, d.watchLeader, q.stayRegistered} {
		q.spawn(task)
	}
	return nil
}

// mendedHardState adds what the entries prove, in case a crash tore off the hard state after them.
func (s *walState) mendedHardState() *raftpb.HardState {
	term, vote, commit := s.hard.GetTerm(), s.hard.GetVote(), s.hard.GetCommit()
	if last := s.termAt(s.lastIndex()); last > term {
		term, vote = last, raft.None
	}
	// A change of members is proposed only once the one before is committed.
	var previous uint64
	for _, e := range s.entries {
		if e.GetType() != raftpb.EntryNormal {
			commit, previous = max(commit, previous), e.GetIndex()
		}
	}
	return &raftpb.HardState{Term: &term, Vote: &vote, Commit: &commit}
}

func newDriver(q *Quorum, log *mirror, state walState) (*driver, error) {
	d := &driver{
		q: q, id: state.raftID, storage: raft.NewMemoryStorage(), last: state.lastIndex(),
		inbox: newQueue[func() error](), applying: newQueue[func() error](),
		applier: &applier{machine: q.cfg.Machine},
		writer:  &writer{q: q, log: log, jobs: newQueue[write](), state: state},
		peers:   peers{links: map[uint64]*link{}, heard: map[uint64]Peer{}},
	}
	first, hard := state.firstState(), state.mendedHardState()
	if first.GetRoster() == nil {
		first.Roster = &pb.Roster{ClusterId: q.cfg.ClusterID, Generation: 1, Members: []*pb.Member{withRole(q.self, pb.Role_VOTER)}}
	}
	if err := d.replay(first, state.entries[:hard.GetCommit()-first.GetIndex()]); err != nil {
		return nil, err
	}
	d.unrecorded = state.roster == nil && d.roster == first.GetRoster()
	packed, err := pack(first)
	if err != nil {
		return nil, err
	}
	d.snapshots.latest = packed
	// Raft reads its configuration from the snapshot, and goes on from what has been replayed.
	start := &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: &first.Index, Term: &first.Term, ConfState: confState(d.roster)}}
	if err := errors.Join(d.storage.ApplySnapshot(start), d.storage.SetHardState(hard), d.storage.Append(state.entries)); err != nil {
		return nil, err
	}
	if hard.GetTerm() != state.hard.GetTerm() || hard.GetCommit() != state.hard.GetCommit() {
		d.writer.jobs.push(write{hard: hard, sync: true})
	}
	d.election.timer = time.NewTimer(maxWait)
	d.node, err = raft.NewRawNode(&raft.Config{
		ID:                        d.id,
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		Storage:                   d.storage,
		Applied:                   d.applied,
		AsyncStorageWrites:        true,
		MaxSizePerMsg:             maxAppendBytes,
		MaxInflightMsgs:           256,
		MaxInflightBytes:          16 * maxAppendBytes,
		CheckQuorum:               true,
		PreVote:                   true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    newRaftLogger(q.cfg.Logger),
	})
	return d, err
}

// replay brings the state machine up to the commit index, and checks that the log is this node's.
func (d *driver) replay(first *pb.Snapshot, committed []*raftpb.Entry) error {
	if err := d.applier.restore(first); err != nil {
		return err
	}
	for _, e := range committed {
		if _, err := d.applier.apply(e); err != nil {
			return err
		}
	}
	d.applied, d.appliedTerm = d.applier.index, d.applier.term
	d.roster, d.rosterIndex = d.applier.roster, d.applied
	cfg := &d.q.cfg
	if stored := d.roster.GetClusterId(); cfg.ClusterID != "" && stored != cfg.ClusterID {
		return fmt.Errorf("the log is of cluster %s, but this node is of cluster %s", stored, cfg.ClusterID)
	}
	if m := byRaftID(d.roster, d.id); m != nil && m.GetNodeId() != cfg.Self.NodeID {
		return fmt.Errorf("the log is that of node %d, but this is node %d", m.GetNodeId(), cfg.Self.NodeID)
	}
	return checkRoster(d.roster)
}
