package quorum

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
	"github.com/klamm-io/klamm/internal/sleep"
)

// idName holds the raft id of a controller that has no log yet. Others may list
// the id as a voter as soon as they hear it, so it must survive a crash. It is
// removed before the log is used, so whoever has it has never voted.
const idName = "raft.id"

func (q *Quorum) startController() error {
	exists, err := Exists(q.cfg.FS, q.cfg.Dir)
	if err != nil {
		return err
	}
	if exists {
		return q.load()
	}
	alone := len(q.others()) == 0
	if alone && !q.cfg.MayFound {
		return errors.New("this controller has no metadata log, may not found a cluster, and knows of no other controller")
	}
	if q.self.RaftId, err = drawRaftID(q.cfg.Random); err != nil {
		return err
	}
	if err := disk.MkdirAll(q.cfg.FS, q.cfg.Dir); err != nil {
		return err
	}
	if alone {
		first, err := q.genesis([]*pb.Member{q.self})
		if err != nil {
			return err
		}
		return q.begin(first)
	}
	if err := q.keepRaftID(); err != nil {
		return err
	}
	q.spawn(q.enter)
	return nil
}

// drawRaftID is random, so that a node that has lost its disk can never pass for the voter it was.
func drawRaftID(random io.Reader) (uint64, error) {
	var raw [8]byte
	if _, err := io.ReadFull(random, raw[:]); err != nil {
		return 0, fmt.Errorf("drawing a raft id: %w", err)
	}
	// Raft reserves zero and the highest ids.
	return binary.BigEndian.Uint64(raw[:])>>1 | 1, nil
}

// keepRaftID prefers the id of an earlier start. It writes even that, which may not have been synced.
func (q *Quorum) keepRaftID() error {
	path := filepath.Join(q.cfg.Dir, idName)
	data, err := disk.ReadFile(q.cfg.FS, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var kept walState
	if f, ok := frameAt(data, 0); ok && f.kind == kindIdentity && kept.load(f) == nil {
		q.self.RaftId = kept.raftID
	}
	return disk.Replace(q.cfg.FS, path, identityFrame(q.self.GetRaftId()))
}

func (q *Quorum) genesis(voters []*pb.Member) (*pb.Snapshot, error) {
	clusterID, data, err := q.cfg.Genesis()
	if err != nil {
		return nil, err
	}
	if q.cfg.ClusterID != "" && clusterID != q.cfg.ClusterID {
		return nil, fmt.Errorf("a node of cluster %s cannot found cluster %s", q.cfg.ClusterID, clusterID)
	}
	roster := &pb.Roster{ClusterId: clusterID, Generation: q.self.GetRaftId()>>recoveryBits<<recoveryBits + 1}
	for _, m := range voters {
		roster = with(roster, withRole(m, pb.Role_VOTER))
	}
	return &pb.Snapshot{Index: 1, Term: 1, Roster: roster, Machine: data}, checkRoster(roster)
}

// begin writes this controller's first log and starts from it.
func (q *Quorum) begin(first *pb.Snapshot) error {
	if err := q.writeFirst(first); err != nil {
		return err
	}
	return q.load()
}

func (q *Quorum) writeFirst(first *pb.Snapshot) error {
	state := walState{raftID: q.self.GetRaftId(), hard: &raftpb.HardState{Term: &first.Term, Commit: &first.Index}}
	state.setSnapshot(first)
	data, err := state.encode()
	if err != nil {
		return err
	}
	for _, w := range newMirror(q.cfg.FS, q.cfg.Dir).copies {
		if err := disk.Replace(q.cfg.FS, w.path, data); err != nil {
			return err
		}
	}
	return nil
}

// enter gets an empty controller its first log. One seed founds the cluster with
// the ids of all; any other controller copies the state of a node whose roster
// lists it. An id enters only one cluster, so only one can have a majority.
func (q *Quorum) enter() error {
	var waiting complaint
	for wait := q.cfg.RetryBackoff; ; wait = min(2*wait, max(q.cfg.RetryBackoff, q.cfg.ElectionTimeout/electionTicks)) {
		seen := q.survey()
		if _, err := q.checkBelonging(seen); err != nil {
			return err
		}
		var first *pb.Snapshot
		var obstacle error
		if cluster := q.clusterAmong(seen); len(cluster) > 0 {
			first, obstacle = q.copyState(cluster, seen)
		} else if voters, why := q.founders(seen); why != nil {
			obstacle = why
		} else {
			first, err := q.genesis(voters)
			if err != nil {
				return err
			}
			q.cfg.Logger.Info("founding a cluster", "cluster", first.GetRoster().GetClusterId(), "voters", len(voters))
			return q.begin(first)
		}
		if obstacle == nil {
			return q.begin(first)
		}
		if waiting.note(q, obstacle); !sleep.For(q.ctx, wait) {
			return nil
		}
	}
}

// clusterAmong returns the controllers of the cluster to join: the one that this
// node is of or is listed in, or else the one that more are of than any other.
func (q *Quorum) clusterAmong(seen []sighting) []sighting {
	var chosen lineage
	best, counts := 0, map[lineage]int{}
	for _, s := range seen {
		if s.GetGeneration() == 0 || q.cfg.ClusterID != "" && s.GetClusterId() != q.cfg.ClusterID {
			continue
		}
		if counts[s.lineage()]++; byRaftID(s.GetRoster(), q.self.GetRaftId()) != nil {
			counts[s.lineage()] += len(seen)
		}
		if n := counts[s.lineage()]; n > best {
			chosen, best = s.lineage(), n
		} else if n == best {
			chosen = lineage{}
		}
	}
	generation := uint64(1)
	for _, s := range seen {
		if s.lineage() == chosen {
			generation = max(generation, s.GetGeneration())
		}
	}
	return slices.DeleteFunc(slices.Clone(seen), func(s sighting) bool { return s.lineage() != chosen || s.GetGeneration() != generation })
}

// copyState registers this node unless it is listed already, and fetches a state that lists it.
func (q *Quorum) copyState(cluster, seen []sighting) (*pb.Snapshot, error) {
	source := cluster[0]
	if i := slices.IndexFunc(cluster, func(s sighting) bool { return byRaftID(s.GetRoster(), q.self.GetRaftId()) != nil }); i >= 0 {
		source = cluster[i]
	} else {
		leader := q.leaderAmong(cluster, source.GetClusterId(), source.GetGeneration())
		if leader.NodeID < 0 {
			return nil, q.whyLeaderless(source.GetRoster(), seen)
		}
		resp, err := q.join(leader)
		if err != nil {
			return nil, fmt.Errorf("asking controller %d to join: %w", leader.NodeID, err)
		}
		source = sighting{Peer: Peer{NodeID: leader.NodeID, Address: leader.Address}, Response: resp}
	}
	got, err := downloadSnapshot(q.ctx, q.at(source.Address, q.cfg.RequestTimeout), source.GetApplied(), q.cfg.SnapshotChunkBytes)
	if err == nil && byRaftID(got.state.GetRoster(), q.self.GetRaftId()) == nil {
		err = fmt.Errorf("the controller at %s does not list this node yet", source.Address)
	}
	return got.state, err
}

// founders returns the voters of a new cluster if this node is to found it now, or else why not.
func (q *Quorum) founders(seen []sighting) ([]*pb.Member, error) {
	all := []sighting{{Response: &pb.Response{Self: q.self, ClusterId: q.cfg.ClusterID}}}
	clusterID := q.cfg.ClusterID
	for _, s := range seen {
		m := s.GetSelf()
		twin := slices.IndexFunc(all, func(other sighting) bool { return other.GetSelf().GetNodeId() == m.GetNodeId() })
		switch {
		case s.err != nil:
			return nil, fmt.Errorf("this controller is empty and %s, which may hold the cluster's metadata, does not answer: %w", s.Address, s.err)
		case s.GetGeneration() != 0 || s.GetClusterId() != "" && clusterID != "" && s.GetClusterId() != clusterID:
			return nil, fmt.Errorf("the controllers are of different clusters: %s is of %s, unlike another (%s)", s.Address, s.GetClusterId(), cmp.Or(clusterID, "with a log of its own"))
		case !s.GetMayFound():
			return nil, fmt.Errorf("no controller has a metadata log, but %s has other data and may not found a cluster", s.Address)
		case s.NodeID >= 0 && m.GetNodeId() != s.NodeID:
			return nil, fmt.Errorf("%s is node %d, not node %d", s.Address, m.GetNodeId(), s.NodeID)
		case twin < 0:
			all, clusterID = append(all, s), cmp.Or(clusterID, s.GetClusterId())
		case all[twin].GetSelf().GetRaftId() != m.GetRaftId():
			return nil, fmt.Errorf("two controllers have node id %d", m.GetNodeId())
		}
	}
	if !q.cfg.MayFound {
		return nil, errors.New("no controller has a metadata log, but this one has other data and may not found a cluster")
	}
	if !slices.ContainsFunc(q.cfg.Seeds, q.isSelf) && !slices.ContainsFunc(seen, q.sawSelf) {
		return nil, errors.New("the listed controllers have not founded a cluster yet, and this is not one of them")
	}
	// The founder is the lowest of those that know the cluster's id, if any does.
	var voters []*pb.Member
	for _, s := range all {
		if s.GetClusterId() == clusterID && (q.cfg.ClusterID != clusterID || s.GetSelf().GetNodeId() < q.cfg.Self.NodeID) {
			return nil, errors.New("another controller is to found the cluster")
		}
		voters = append(voters, s.GetSelf())
	}
	return voters, nil
}
