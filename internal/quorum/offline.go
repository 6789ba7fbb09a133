package quorum

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

// Log is the contents of a metadata log.
type Log struct {
	// ClusterID and Members are as of Commit. A log from before they were recorded has neither.
	ClusterID                           string
	Members                             []Member
	Snapshot                            []byte
	SnapshotIndex, SnapshotTerm, Commit uint64
	// Entries follow the snapshot, and may go beyond Commit.
	Entries []Entry
}

// Entry is one entry of the log. The first of each term has neither Data nor a Note.
type Entry struct {
	Index, Term uint64
	// Data is for the state machine.
	Data []byte
	// Note describes a change of members.
	Note string
}

// newLog also returns the roster after the last entry.
func newLog(first *pb.Snapshot, entries []*raftpb.Entry, commit uint64) (Log, *pb.Roster, error) {
	log := Log{Snapshot: first.GetMachine(), SnapshotIndex: first.GetIndex(), SnapshotTerm: first.GetTerm(), Commit: commit}
	last, committed := first.GetRoster(), first.GetRoster()
	for _, e := range entries {
		entry := Entry{Index: e.GetIndex(), Term: e.GetTerm(), Data: e.GetData()}
		roster, err := rosterIn(e)
		if err != nil {
			return Log{}, nil, err
		}
		if roster != nil {
			entry.Data, entry.Note, last = nil, describeChange(last, roster), roster
		}
		if entry.Index <= commit {
			committed = last
		}
		log.Entries = append(log.Entries, entry)
	}
	log.ClusterID, log.Members = committed.GetClusterId(), decodeMembers(committed)
	return log, last, nil
}

// ReadLog reads the log in a directory, or one copy of it, and changes nothing.
func ReadLog(fsys disk.FS, path string) (Log, error) {
	info, err := fsys.Stat(path)
	if err != nil {
		return Log{}, err
	}
	var found *reading
	if info.IsDir {
		found, _, err = readExisting(newMirror(fsys, path), path)
	} else if found, err = (&wal{fs: fsys, path: path}).read(); err == nil {
		err = found.fault
	}
	if err != nil {
		return Log{}, err
	}
	log, _, err := newLog(found.state.firstState(), found.state.entries, found.state.mendedHardState().GetCommit())
	return log, err
}

func readExisting(m *mirror, dir string) (best, other *reading, err error) {
	if exists, err := Exists(m.copies[0].fs, dir); err == nil && !exists {
		return nil, nil, fmt.Errorf("%s holds no metadata log", dir)
	}
	return m.read()
}

// Download returns the committed log of a running controller.
func Download(ctx context.Context, conn Conn) (Log, error) {
	call := func(ctx context.Context, req *pb.Request) (*pb.Response, error) {
		return exchange(req, func(data []byte) ([]byte, error) { return conn.Call(ctx, data) })
	}
	got, err := downloadSnapshot(ctx, call, 0, maxAppendBytes)
	if err != nil {
		return Log{}, err
	}
	var entries []*raftpb.Entry
	last := got.state.GetIndex()
	for end := uint64(maxCount); last < end; {
		resp, err := call(ctx, &pb.Request{Kind: &pb.Request_Fetch{Fetch: &pb.Fetch{After: last, MaxBytes: maxAppendBytes}}})
		if err != nil {
			return Log{}, err
		}
		if resp.GetNeedsSnapshot() {
			return Log{}, errors.New("the controller trimmed its log during the download; try again")
		}
		more, err := fetchedEntries(resp, last)
		if err != nil {
			return Log{}, err
		}
		if len(more) == 0 {
			break
		}
		entries, last, end = append(entries, more...), last+uint64(len(more)), min(end, resp.GetApplied())
	}
	log, _, err := newLog(got.state, entries, last)
	return log, err
}

// Found durably writes the log of a new cluster whose only voter is cfg.Self, in
// place of any that is there. Besides that it needs only FS, Dir, Random and Genesis.
func Found(cfg Config) error {
	id, err := drawRaftID(cfg.Random)
	if err != nil {
		return err
	}
	q := &Quorum{cfg: cfg, self: encodeMember(cfg.Self, id)}
	first, err := q.genesis([]*pb.Member{q.self})
	if err == nil {
		err = disk.MkdirAll(cfg.FS, cfg.Dir)
	}
	if err != nil {
		return err
	}
	return q.writeFirst(first)
}

// ForceSoleVoter makes a stopped controller the only voter, and commits its whole
// log. Whatever only the other voters had is lost. They are refused until they
// are emptied, and then become voters again.
func ForceSoleVoter(fsys disk.FS, dir string) error {
	m := newMirror(fsys, dir)
	defer m.close()
	best, other, err := readExisting(m, dir)
	if err != nil {
		return err
	}
	state := best.state
	_, old, err := newLog(state.firstState(), state.entries, 0)
	if err != nil || old == nil { // A log without a roster has never had another voter.
		return err
	}
	if byRaftID(old, state.raftID) == nil {
		return fmt.Errorf("the controller of %s was replaced or unregistered; recover from another", dir)
	}
	roster := &pb.Roster{ClusterId: old.GetClusterId(), Generation: old.GetGeneration() + 1}
	for _, member := range old.GetMembers() {
		if member.GetRaftId() == state.raftID {
			member = withRole(member, pb.Role_VOTER)
		} else if votes(member) {
			member = withRole(member, pb.Role_NOMINEE)
		}
		roster.Members = append(roster.Members, member)
	}
	change, err := rosterChange(roster)
	if err != nil {
		return err
	}
	data, err := proto.Marshal(change)
	if err != nil {
		return err
	}
	if err := m.settle(best, other, slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	// One replacement, because the entry must never be there without its commit.
	index, term := state.lastIndex()+1, state.mendedHardState().GetTerm()+1
	state.entries = append(state.entries, &raftpb.Entry{Type: raftpb.EntryConfChangeV2.Enum(), Index: &index, Term: &term, Data: data})
	state.hard = &raftpb.HardState{Term: &term, Commit: &index}
	state.cuts++
	return m.replace(state, once)
}
