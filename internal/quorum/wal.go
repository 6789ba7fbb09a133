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

const walName = "raft.wal"

// wal is the one file that holds a voter's state: its raft id, a snapshot, and
// the entries and hard states since. Trimming replaces the whole file at once.
type wal struct {
	fs     disk.FS
	path   string
	file   disk.File
	size   int64
	synced int64
	// reserved is the size up to which writes cannot find the disk full.
	reserved int64
	// spared is the part of the reserve that proposals leave for the next start.
	spared int64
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

// loadWAL reads the file and changes nothing. The wal is usable after settle.
func loadWAL(fsys disk.FS, dir string) (w *wal, state walState, data []byte, err error) {
	w = &wal{fs: fsys, path: walPath(dir)}
	data, err = disk.ReadFile(fsys, w.path)
	if err != nil {
		return nil, state, nil, err
	}
	for f, ok := frameAt(data, 0); ok; f, ok = frameAt(data, w.size) {
		if err := state.load(f); err != nil {
			return nil, state, nil, w.damaged(err.Error())
		}
		w.size, w.synced = w.size+f.size(), f.synced
		if f.kind == kindSnapshot {
			w.snapshotEnd = w.size
		}
	}
	switch commit := state.hard.GetCommit(); {
	case state.raftID == 0 || raft.IsEmptySnap(state.snapshot) || state.hard == nil || wasSynced(data, w.size):
		return nil, state, nil, w.damaged("a synced frame is missing or fails its checksum")
	case commit > state.lastIndex() || commit < state.snapshot.GetMetadata().GetIndex():
		return nil, state, nil, w.damaged(fmt.Sprintf("committed entry %d is not in the log", commit))
	}
	return w, state, data, nil
}

func (w *wal) damaged(cause string) error {
	return fmt.Errorf("the metadata log %s is damaged at byte %d: %s; restore it from a backup", w.path, w.size, cause)
}

// settle opens the file whose data loadWAL read, cuts a torn tail and makes the
// rest durable.
func (w *wal) settle(data []byte) (err error) {
	if w.file, err = w.fs.Open(w.path); err != nil {
		return err
	}
	_ = w.fs.Remove(w.path + disk.TempSuffix) // A snapshot that a crash interrupted only takes space.
	if int64(len(data)) > w.size {
		err = w.file.Truncate(w.size)
	}
	if err == nil {
		w.findReserve()
		// A sync that failed in the last process may have left the tail in memory only.
		_, err = w.file.WriteAt(data[w.synced:w.size], w.synced)
	}
	if err == nil {
		err = w.sync()
	}
	if err == nil {
		// The last process may have died between replacing the file and syncing its name.
		err = w.fs.SyncDir(filepath.Dir(w.path))
	}
	if err != nil {
		return errors.Join(err, w.file.Close())
	}
	return nil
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
		return &disk.SyncError{Err: err}
	}
	w.synced = w.size
	return nil
}

// errNotReplaced marks a failure of replace that left the old file in use.
var errNotReplaced = errors.New("the old log stays in use")

// replace swaps the file for one that holds state. The new file gets its reserve
// first: space that the old one gave up would go to whoever wrote next.
func (w *wal) replace(state walState) error {
	data, err := state.encode()
	if err != nil {
		return err
	}
	temp, size := w.path+disk.TempSuffix, int64(len(data))
	file, err := w.fs.Create(temp)
	if err != nil {
		return errors.Join(err, errNotReplaced)
	}
	if err = file.Reserve(size + reserveBytes); err == nil {
		_, err = file.WriteAt(data, 0)
	}
	if err == nil {
		err = file.Sync()
	}
	if err == nil {
		err = w.fs.Rename(temp, w.path)
	}
	if err != nil {
		_, _ = file.Close(), w.fs.Remove(temp) // The next attempt overwrites a leftover.
		return errors.Join(err, errNotReplaced)
	}
	_ = w.file.Close() // Nothing in it is needed.
	// The first handle works too, but its errors would give the temporary name.
	if renamed, err := w.fs.Open(w.path); err == nil {
		_ = file.Close() // It was synced.
		file = renamed
	}
	*w = wal{
		fs: w.fs, path: w.path, file: file, size: size, synced: size, snapshotEnd: size,
		reserved: size + reserveBytes, spared: reserveBytes / sparedShare,
	}
	if err := w.fs.SyncDir(filepath.Dir(w.path)); err != nil {
		return &disk.SyncError{Err: err}
	}
	return nil
}
