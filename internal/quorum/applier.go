package quorum

import (
	"fmt"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

// applier feeds the state machine and knows where in the log it stands. One goroutine owns it.
type applier struct {
	machine     StateMachine
	index, term uint64
	roster      *pb.Roster
}

func (a *applier) restore(s *pb.Snapshot) error {
	if err := a.machine.Restore(s.GetMachine()); err != nil {
		return err
	}
	a.index, a.term, a.roster = s.GetIndex(), s.GetTerm(), s.GetRoster()
	return nil
}

func (a *applier) apply(e *raftpb.Entry) (applied bool, err error) {
	roster, err := rosterIn(e)
	switch {
	case roster != nil:
		a.roster = roster
	case err == nil && len(e.GetData()) > 0:
		applied, err = a.machine.Apply(e.GetIndex(), e.GetData())
	}
	if err == nil {
		a.index, a.term = e.GetIndex(), e.GetTerm()
	}
	return applied, err
}

func (a *applier) snapshot() (*pb.Snapshot, error) {
	data, err := a.machine.Snapshot()
	return &pb.Snapshot{Index: a.index, Term: a.term, Roster: a.roster, Machine: data}, err
}

// checkEntries fails unless entries can follow the entry at index, which has the given term.
func checkEntries(entries []*raftpb.Entry, index, term uint64) error {
	for _, e := range entries {
		if e.GetIndex() != index+1 || e.GetTerm() < term {
			return fmt.Errorf("entry %d does not follow entry %d", e.GetIndex(), index)
		}
		if _, err := rosterIn(e); err != nil {
			return err
		}
		index, term = e.GetIndex(), e.GetTerm()
	}
	return nil
}

// fetchedEntries decodes the answer to a fetch of what follows index.
func fetchedEntries(resp *pb.Response, index uint64) ([]*raftpb.Entry, error) {
	var entries []*raftpb.Entry
	for _, data := range resp.GetEntries() {
		e := new(raftpb.Entry)
		if err := proto.Unmarshal(data, e); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, checkEntries(entries, index, 0)
}
