package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

// A roster is never changed once it is shared. Raft's own configuration is derived from it.

func encodeMember(m Member, raftID uint64) *pb.Member {
	out := &pb.Member{RaftId: raftID, NodeId: m.NodeID, DirectoryId: m.DirectoryID[:], MaxLevel: int32(m.MaxLevel)}
	for _, e := range m.Endpoints {
		out.Endpoints = append(out.Endpoints, &pb.Endpoint{Listener: e.Listener, Host: e.Host, Port: e.Port})
	}
	return out
}

func decodeMember(m *pb.Member) Member {
	out := Member{NodeID: m.GetNodeId(), MaxLevel: int16(m.GetMaxLevel()), Voter: votes(m)}
	copy(out.DirectoryID[:], m.GetDirectoryId())
	for _, e := range m.GetEndpoints() {
		out.Endpoints = append(out.Endpoints, Endpoint{Listener: e.GetListener(), Host: e.GetHost(), Port: e.GetPort()})
	}
	return out
}

func decodeMembers(r *pb.Roster) (members []Member) {
	for _, m := range r.GetMembers() {
		members = append(members, decodeMember(m))
	}
	return members
}

func votes(m *pb.Member) bool { return m.GetRole() == pb.Role_VOTER }

func storedAddress(m *pb.Member) string {
	if len(m.GetEndpoints()) == 0 {
		return ""
	}
	return decodeMember(m).Endpoints[0].Address()
}

func withRole(m *pb.Member, role pb.Role) *pb.Member {
	m = proto.CloneOf(m)
	m.Role = role
	return m
}

func byRaftID(r *pb.Roster, id uint64) *pb.Member {
	return findMember(r, func(m *pb.Member) bool { return m.GetRaftId() == id })
}

func byNodeID(r *pb.Roster, id int32) *pb.Member {
	return findMember(r, func(m *pb.Member) bool { return m.GetNodeId() == id })
}

func findMember(r *pb.Roster, match func(*pb.Member) bool) *pb.Member {
	if i := slices.IndexFunc(r.GetMembers(), match); i >= 0 {
		return r.GetMembers()[i]
	}
	return nil
}

func without(r *pb.Roster, nodeID int32) *pb.Roster {
	members := slices.DeleteFunc(slices.Clone(r.GetMembers()), func(m *pb.Member) bool { return m.GetNodeId() == nodeID })
	return &pb.Roster{ClusterId: r.GetClusterId(), Generation: r.GetGeneration(), Members: members}
}

// with puts m in the place of any member with its node id.
func with(r *pb.Roster, m *pb.Member) *pb.Roster {
	r = without(r, m.GetNodeId())
	r.Members = append(r.Members, m)
	slices.SortFunc(r.Members, func(a, b *pb.Member) int { return cmp.Compare(a.GetNodeId(), b.GetNodeId()) })
	return r
}

func confState(r *pb.Roster) *raftpb.ConfState {
	state := new(raftpb.ConfState)
	for _, m := range r.GetMembers() {
		if votes(m) {
			state.Voters = append(state.Voters, m.GetRaftId())
		} else {
			state.Learners = append(state.Learners, m.GetRaftId())
		}
	}
	return state
}

func checkRoster(r *pb.Roster) error {
	if len(r.GetMembers()) > maxMembers {
		return fmt.Errorf("a quorum has at most %d controllers", maxMembers)
	}
	for _, m := range r.GetMembers() {
		switch id := m.GetRaftId(); {
		case id == 0 || id >= maxCount || m.GetNodeId() < 0 || proto.Size(m) > maxMemberBytes:
			return fmt.Errorf("controller %d has a bad id or too many endpoints", m.GetNodeId())
		case byRaftID(r, id) != m || byNodeID(r, m.GetNodeId()) != m:
			return fmt.Errorf("controller %d is listed twice", m.GetNodeId())
		}
	}
	if findMember(r, votes) == nil || r.GetGeneration() == 0 {
		return errors.New("the table of controllers has no voter or no generation")
	}
	return nil
}

// rosterChange wraps a roster for the log. The one step that it names does
// nothing, but has raft treat the entry as a change of members.
func rosterChange(r *pb.Roster) (*raftpb.ConfChangeV2, error) {
	if err := checkRoster(r); err != nil {
		return nil, err
	}
	data, err := proto.Marshal(r)
	return &raftpb.ConfChangeV2{Context: data, Changes: []*raftpb.ConfChangeSingle{{Type: raftpb.ConfChangeUpdateNode.Enum()}}}, err
}

// rosterIn returns the roster that an entry holds, or nil for an ordinary entry.
func rosterIn(e *raftpb.Entry) (*pb.Roster, error) {
	if e.GetType() == raftpb.EntryNormal {
		return nil, nil
	}
	change, r := new(raftpb.ConfChangeV2), new(pb.Roster)
	if e.GetType() != raftpb.EntryConfChangeV2 || proto.Unmarshal(e.GetData(), change) != nil || proto.Unmarshal(change.GetContext(), r) != nil {
		return nil, fmt.Errorf("entry %d is of a kind that this release cannot read", e.GetIndex())
	}
	if err := checkRoster(r); err != nil {
		return nil, fmt.Errorf("entry %d: %w", e.GetIndex(), err)
	}
	return r, nil
}

// raftSteps takes raft's configuration from one roster to another. Voters are added first, so one always remains.
func raftSteps(from, to *pb.Roster) (steps []*raftpb.ConfChange) {
	add := func(kind raftpb.ConfChangeType, m *pb.Member) {
		steps = append(steps, &raftpb.ConfChange{Type: kind.Enum(), NodeId: new(m.GetRaftId())})
	}
	for _, m := range to.GetMembers() {
		if votes(m) && !votes(byRaftID(from, m.GetRaftId())) {
			add(raftpb.ConfChangeAddNode, m)
		}
	}
	for _, m := range to.GetMembers() {
		if old := byRaftID(from, m.GetRaftId()); !votes(m) && (old == nil || votes(old)) {
			add(raftpb.ConfChangeAddLearnerNode, m)
		}
	}
	for _, m := range from.GetMembers() {
		if byRaftID(to, m.GetRaftId()) == nil {
			add(raftpb.ConfChangeRemoveNode, m)
		}
	}
	return steps
}

// describeChange says in words how two rosters differ.
func describeChange(from, to *pb.Roster) string {
	var notes []string
	note := func(m *pb.Member, what string) { notes = append(notes, fmt.Sprint("node ", m.GetNodeId(), " ", what)) }
	if from != nil && from.GetGeneration() != to.GetGeneration() {
		notes = append(notes, "forced recovery")
	}
	for _, m := range to.GetMembers() {
		role := "learner"
		if votes(m) {
			role = "voter"
		}
		switch old := byNodeID(from, m.GetNodeId()); {
		case old == nil:
			note(m, "joins as a "+role)
		case old.GetRaftId() != m.GetRaftId():
			note(m, "returns with another directory, as a "+role)
		case votes(old) != votes(m):
			note(m, "becomes a "+role)
		case !proto.Equal(old, m):
			note(m, "updates its registration")
		}
	}
	for _, m := range from.GetMembers() {
		if byNodeID(to, m.GetNodeId()) == nil {
			note(m, "is unregistered")
		}
	}
	return cmp.Or(strings.Join(notes, "; "), "the controllers are recorded")
}
