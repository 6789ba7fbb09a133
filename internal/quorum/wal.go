package quorum

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	walName = "raft.wal"
	// reserveBytes is set aside past the end of the log, so that a node whose
	// disk is full can still restart, shorten retention and delete topics.
	reserveBytes = 2 << 20
	// slackBytes covers the framing of an entry and the hard state that commits it.
	slackBytes = 256
)

// wal is the one file that holds a voter's state: its raft id, a snapshot, and
// the entries and hard states since. Trimming replaces the whole file at once.
type wal struct {
	fs       disk.FS
	path     string
	file     disk.File
	size     int64
	synced   int64
	reserved int64
	// snapshotEnd is where the frames that a new snapshot would replace begin.
	snapshotEnd int64
}

// walState is what a wal holds.
type walState struct {
	raftID   uint64
	snapshot *raftpb.Snapshot
	entries  []*raftpb.Entry
	hard     *raftpb.HardState
}

func walPath(dir string) string { return filepath.Join(dir, walName) }

// encode returns a whole file. It becomes visible only once synced, so each
// frame vouches for all before it.
func (s walState) encode() ([]byte, error) {
	file := frame{kind: kindIdentity, payload: binary.BigEndian.AppendUint64(nil, s.raftID)}.appendTo(nil)
	var errs []error
	add := func(kind frameKind, m proto.Message) {
		payload, err := proto.Marshal(m)
		errs = append(errs, err)
		file = frame{kind: kind, synced: int64(len(file)), payload: payload}.appendTo(file)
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

// openWAL loads the file and cuts a torn tail, whose length it returns.
func openWAL(fsys disk.FS, dir string) (w *wal, state walState, cutBytes int64, err error) {
	w = &wal{fs: fsys, path: walPath(dir)}
	data, err := disk.ReadFile(fsys, w.path)
	if err != nil {
		return nil, state, 0, err
	}
	for f, ok := frameAt(data, 0); ok; f, ok = frameAt(data, w.size) {
		if err := state.load(f); err != nil {
			return nil, state, 0, w.damaged(err.Error())
		}
		w.size, w.synced = w.size+f.size(), f.synced
		if f.kind == kindSnapshot {
			w.snapshotEnd = w.size
		}
	}
	switch commit := state.hard.GetCommit(); {
	case state.raftID == 0 || raft.IsEmptySnap(state.snapshot) || state.hard == nil || wasSynced(data, w.size):
		return nil, state, 0, w.damaged("a synced frame is missing or fails its checksum")
	case commit > state.lastIndex() || commit < state.snapshot.GetMetadata().GetIndex():
		return nil, state, 0, w.damaged(fmt.Sprintf("committed entry %d is not in the log", commit))
	}
	if w.file, err = fsys.Open(w.path); err != nil {
		return nil, state, 0, err
	}
	cutBytes = int64(len(data)) - w.size
	if err := w.settle(data[w.synced:w.size], cutBytes > 0); err != nil {
		return nil, state, 0, errors.Join(err, w.file.Close())
	}
	return w, state, cutBytes, nil
}

func (w *wal) damaged(cause string) error {
	return fmt.Errorf("the metadata log %s is damaged at byte %d: %s; restore it from a backup", w.path, w.size, cause)
}

// settle makes what openWAL read durable. It writes the tail again, because a
// sync that failed in the last process may have left it in memory only.
func (w *wal) settle(tail []byte, cut bool) error {
	if cut {
		if err := w.file.Truncate(w.size); err != nil {
			return err
		}
	}
	if _, err := w.file.WriteAt(tail, w.synced); err != nil {
		return err
	}
	if err := w.sync(); err != nil {
		return err
	}
	// The last process may have died between replacing the file and syncing its name.
	return w.fs.SyncDir(filepath.Dir(w.path))
}

// makeRoom fails if an entry of n bytes might find the disk full.
func (w *wal) makeRoom(n int) error {
	need := w.size + int64(n) + slackBytes
	if need+reserveBytes/2 <= w.reserved {
		return nil
	}
	if w.file.Reserve(need+reserveBytes) == nil {
		w.reserved = need + reserveBytes
		return nil
	}
	return w.file.Reserve(need)
}

// append writes entries and then, unless it is empty, a hard state. A failed
// call can be repeated.
func (w *wal) append(entries []*raftpb.Entry, hard *raftpb.HardState) error {
	var buf []byte
	var errs []error
	add := func(kind frameKind, m proto.Message) {
		payload, err := proto.Marshal(m)
		errs = append(errs, err)
		buf = frame{kind: kind, synced: w.synced, payload: payload}.appendTo(buf)
	}
	for _, e := range entries {
		add(kindEntry, e)
	}
	if !raft.IsEmptyHardState(hard) {
		add(kindHardState, hard)
	}
	if err := errors.Join(errs...); err != nil || len(buf) == 0 {
		return err
	}
	if _, err := w.file.WriteAt(buf, w.size); err != nil {
		return err
	}
	w.size += int64(len(buf))
	return nil
}

func (w *wal) sync() error {
	if err := w.file.Sync(); err != nil {
		return err
	}
	w.synced = w.size
	return nil
}

// errNotReplaced marks a failure of replace that left the old file in use.
var errNotReplaced = errors.New("the old log stays in use")

func (w *wal) replace(state walState) error {
	data, err := state.encode()
	if err != nil {
		return err
	}
	if err := disk.Replace(w.fs, w.path, data); err != nil {
		if _, renamed := errors.AsType[*disk.SyncError](err); !renamed {
			return errors.Join(err, errNotReplaced)
		}
		return err
	}
	file, err := w.fs.Open(w.path)
	if err != nil {
		return err
	}
	old, size := w.file, int64(len(data))
	*w = wal{fs: w.fs, path: w.path, file: file, size: size, synced: size, snapshotEnd: size}
	err = old.Close()
	_ = w.makeRoom(0) // The next proposal tries again, and reports a failure.
	return err
}
