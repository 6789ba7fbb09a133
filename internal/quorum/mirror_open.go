package quorum

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
)

// read returns the copy to go by, and the other, whose fault is set unless a
// crash explains all that it lacks. It changes no file.
func (m *mirror) read() (best, other *reading, err error) {
	first, err := m.copies[0].read()
	if err != nil {
		return nil, nil, err
	}
	second, err := m.copies[1].read()
	if err != nil {
		return nil, nil, err
	}
	if first.fault == nil && second.fault == nil {
		if first.state.raftID != second.state.raftID {
			return nil, nil, refusal(fmt.Errorf("%s and %s are the logs of different nodes", first.path, second.path))
		}
		blame(first, second)
	}
	if best, other = first, second; best.fault != nil {
		best, other = second, first
	}
	if best.fault == nil && other.fault != nil && lastCommit(other.data) > best.state.lastIndex() {
		best.fault = best.damaged("it ends before entries that the other copy shows were committed")
	}
	if best.fault != nil {
		return nil, nil, refusal(fmt.Errorf("neither copy of the metadata log is sound: %w, and %w", first.fault, second.fault))
	}
	return best, other, nil
}

// refusal advises against restoring the log alone, which would be older than the partitions.
func refusal(cause error) error {
	return fmt.Errorf("%w; restore the whole data directory from one backup", cause)
}

// blame compares two copies that each look sound, and faults what no crash can have left.
func blame(first, second *reading) {
	lead := slices.Compare(first.state.progress(), second.state.progress())
	bothTorn := first.torn() && second.torn()
	if lead < 0 || lead == 0 && bothTorn {
		first.fault = first.damaged(lostFrame)
	}
	if lead >= 0 && (bothTorn || !second.lacksOnlyLastAppendOf(first)) {
		second.fault = second.damaged(lostFrame)
	}
}

// progress orders the states that one log passes through. A snapshot leaves it as it is.
func (s *walState) progress() []uint64 {
	last := s.lastIndex()
	return []uint64{s.cuts, s.termAt(last), last, s.hard.GetTerm(), s.hard.GetVote(), s.hard.GetCommit()}
}

func (r *reading) lacksOnlyLastAppendOf(ahead *reading) bool {
	if r.state.cuts != ahead.state.cuts {
		return r.state.cuts+1 == ahead.state.cuts
	}
	last := r.state.lastIndex()
	return last >= ahead.vouched && last <= ahead.state.lastIndex() && r.state.termAt(last) == ahead.state.termAt(last)
}

// lastCommit returns the highest commit index in what is left of a damaged file.
func lastCommit(file []byte) (commit uint64) {
	for at := range int64(len(file)) {
		if f, ok := frameAt(file, at); ok && f.kind == kindHardState {
			if hard := new(raftpb.HardState); proto.Unmarshal(f.payload, hard) == nil {
				commit = max(commit, hard.GetCommit())
			}
		}
	}
	return commit
}

// settle puts the copies to use. The best is durable before the other is touched.
func (m *mirror) settle(best, other *reading, logger *slog.Logger) error {
	for _, w := range m.copies {
		_ = w.fs.Remove(w.path + disk.TempSuffix) // A snapshot that a crash interrupted only takes space.
	}
	if err := best.settle(); err != nil {
		return err
	}
	var err error
	switch {
	case other.fault == nil && other.state.cuts == best.state.cuts:
		err = other.catchUp(best)
	case other.fault == nil:
		err = other.rebuild(best)
	default:
		// A log that has never had an entry lacks its copy after a crash during founding.
		if founding := best.state.lastIndex() == 1 && other.data == nil; !founding {
			logger.Warn("repairing a copy of the metadata log from the other", "file", other.path, "position", other.size, "err", other.fault)
		}
		err = other.rebuild(best)
	}
	if disk.IsFull(err) && mayPass(err) {
		logger.Warn("the metadata log has only one copy until the disk has room", "file", other.path, "err", err)
		err = other.discard()
	}
	if err != nil {
		return err
	}
	m.grown = best.size - best.snapshotEnd
	m.findReserve()
	return nil
}

// catchUp appends what a crash kept from r. That takes only space which r had reserved.
func (r *reading) catchUp(best *reading) error {
	if err := r.settle(); err != nil || slices.Equal(r.state.progress(), best.state.progress()) {
		return err
	}
	shared := r.state.lastIndex() - best.state.snapshot.GetMetadata().GetIndex()
	if err := r.append(cut{}, best.state.entries[shared:], best.state.hard); err != nil {
		return err
	}
	return r.sync()
}

// rebuild removes the old file first, because on a full disk its space is all there is.
func (r *reading) rebuild(best *reading) error {
	if err := r.discard(); err != nil {
		return err
	}
	if err := r.replace(best.data[:best.size], startBytes); err != nil {
		return err
	}
	return r.open()
}

// discard removes the file for good, so that a copy that is left behind cannot pass for the log.
func (w *wal) discard() error {
	w.close()
	if err := w.fs.Remove(w.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return disk.Synced(w.fs.SyncDir(filepath.Dir(w.path)))
}
