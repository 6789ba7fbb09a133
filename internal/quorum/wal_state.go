package quorum

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

// walState is what a wal holds.
type walState struct {
	raftID   uint64
	snapshot *raftpb.Snapshot
	entries  []*raftpb.Entry
	hard     *raftpb.HardState
	// roster goes with the snapshot. It is nil in a log from before there were any.
	roster *pb.Roster
	// cuts counts the changes that did not just add to the log. It orders two copies, since such a change may shorten one.
	cuts uint64
}

// encode returns a whole file. It becomes visible only once synced, so each
// frame vouches for all before it.
func (s walState) encode() ([]byte, error) {
	file := identityFrame(s.raftID)
	var errs []error
	add := func(kind frameKind, m proto.Message) {
		payload, err := proto.Marshal(m)
		errs = append(errs, err)
		file = frame{kind: kind, synced: int64(len(file)), payload: payload}.appendTo(file)
	}
	if s.cuts > 0 {
		file = cut{count: s.cuts}.frame(int64(len(file))).appendTo(file)
	}
	if s.roster != nil {
		add(kindRoster, s.roster)
	}
	add(kindSnapshot, s.snapshot)
	for _, e := range s.entries {
		add(kindEntry, e)
	}
	add(kindHardState, s.hard)
	return file, errors.Join(errs...)
}

func (s *walState) load(f frame) error {
	switch f.kind {
	case kindIdentity:
		if len(f.payload) != 8 {
			return errors.New("the raft id has the wrong length")
		}
		s.raftID = binary.BigEndian.Uint64(f.payload)
		return nil
	case kindSnapshot:
		s.snapshot = new(raftpb.Snapshot)
		return proto.Unmarshal(f.payload, s.snapshot)
	case kindRoster:
		s.roster = new(pb.Roster)
		return proto.Unmarshal(f.payload, s.roster)
	case kindCut:
		if len(f.payload) != 16 {
			return errors.New("a cut has the wrong length")
		}
		return s.cut(cut{count: binary.BigEndian.Uint64(f.payload), from: binary.BigEndian.Uint64(f.payload[8:])})
	case kindHardState:
		s.hard = new(raftpb.HardState)
		return proto.Unmarshal(f.payload, s.hard)
	case kindEntry:
		e := new(raftpb.Entry)
		if err := proto.Unmarshal(f.payload, e); err != nil {
			return err
		}
		first := s.snapshot.GetMetadata().GetIndex() + 1
		if e.GetIndex() < first || e.GetIndex() > s.lastIndex()+1 {
			return fmt.Errorf("entry %d does not follow entry %d", e.GetIndex(), s.lastIndex())
		}
		// A new leader's entry replaces any at or after its index.
		s.entries = append(s.entries[:e.GetIndex()-first], e)
		return nil
	}
	return fmt.Errorf("unknown kind of frame %d", f.kind)
}

func (s *walState) lastIndex() uint64 {
	return s.snapshot.GetMetadata().GetIndex() + uint64(len(s.entries))
}

// termAt returns the term of an entry from the snapshot's last onward.
func (s *walState) termAt(index uint64) uint64 {
	at := s.snapshot.GetMetadata()
	if index == at.GetIndex() {
		return at.GetTerm()
	}
	return s.entries[index-at.GetIndex()-1].GetTerm()
}

// cut drops the entries from an index on, or none if that is zero.
type cut struct{ count, from uint64 }

func (c cut) frame(synced int64) frame {
	return frame{kind: kindCut, synced: synced, payload: binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, c.count), c.from)}
}

func (s *walState) cut(c cut) error {
	s.cuts = c.count
	if c.from == 0 {
		return nil
	}
	first := s.snapshot.GetMetadata().GetIndex() + 1
	if c.from < first || c.from > s.lastIndex() {
		return fmt.Errorf("entry %d is not there to be replaced", c.from)
	}
	s.entries = slices.Clip(s.entries[:c.from-first])
	return nil
}

func identityFrame(raftID uint64) []byte {
	return frame{kind: kindIdentity, payload: binary.BigEndian.AppendUint64(nil, raftID)}.appendTo(nil)
}

func (s *walState) setSnapshot(from *pb.Snapshot) {
	s.snapshot, s.roster = &raftpb.Snapshot{Data: from.GetMachine(), Metadata: raftMetadata(from)}, from.GetRoster()
}

// firstState returns what the entries follow.
func (s *walState) firstState() *pb.Snapshot {
	at := s.snapshot.GetMetadata()
	return &pb.Snapshot{Index: at.GetIndex(), Term: at.GetTerm(), Roster: s.roster, Machine: s.snapshot.GetData()}
}
