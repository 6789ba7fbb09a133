package quorum

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/disk"
)

// wal is one file that holds a voter's state: its raft id, a snapshot, and the
// entries and hard states since. Trimming replaces the whole file at once.
type wal struct {
	fs     disk.FS
	path   string
	file   disk.File // Nil unless the file is in use.
	size   int64
	synced int64
	// reserved is the size up to which writes cannot find the disk full.
	reserved int64
	// spared is the part of the reserve that proposals leave for the next start.
	spared int64
	// snapshotEnd is where the frames that a new snapshot would replace begin.
	snapshotEnd int64
	// nameInDoubt is set while a power cut might bring back the file that this one replaced.
	nameInDoubt bool
}

// reading is what a start finds in a wal's file.
type reading struct {
	*wal
	state walState
	data  []byte
	// vouched is the last entry that was there before the file's last append.
	vouched uint64
	// fault says why the file is not sound.
	fault error
}

// read changes nothing. It fails only for reasons that say nothing about the file.
func (w *wal) read() (*reading, error) {
	data, err := disk.ReadFile(w.fs, w.path)
	r := &reading{wal: w, data: data}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.fault = fmt.Errorf("%s is missing", w.path)
	case errors.Is(err, syscall.EIO):
		r.fault = err
	case err != nil:
		return nil, err
	default:
		r.fault = r.parse()
	}
	return r, nil
}

func (r *reading) parse() error {
	state := &r.state
	for f, ok := frameAt(r.data, 0); ok; f, ok = frameAt(r.data, r.size) {
		if f.synced > r.synced {
			r.vouched = state.lastIndex()
		}
		if err := state.load(f); err != nil {
			return r.damaged(err.Error())
		}
		r.size, r.synced, r.vouched = r.size+f.size(), f.synced, min(r.vouched, state.lastIndex())
		if f.kind == kindSnapshot {
			r.snapshotEnd = r.size
		}
	}
	switch commit := state.hard.GetCommit(); {
	case state.raftID == 0 || raft.IsEmptySnap(state.snapshot) || state.hard == nil || wasSynced(r.data, r.size):
		return r.damaged(lostFrame)
	case commit > state.lastIndex() || commit < state.snapshot.GetMetadata().GetIndex():
		return r.damaged(fmt.Sprintf("committed entry %d is not in the log", commit))
	}
	return nil
}

const lostFrame = "a synced frame is missing or fails its checksum"

func (r *reading) damaged(cause string) error {
	return fmt.Errorf("%s is damaged at byte %d: %s", r.path, r.size, cause)
}

func (r *reading) torn() bool { return int64(len(r.data)) > r.size }

// settle opens a sound file, cuts a torn tail and makes the rest durable.
func (r *reading) settle() error {
	// The last process may have died between replacing the file and syncing its name.
	r.nameInDoubt = true
	if err := r.open(); err != nil {
		return err
	}
	if r.torn() {
		if err := r.file.Truncate(r.size); err != nil {
			return err
		}
	}
	// A sync that failed in the last process may have left the tail in memory only.
	if _, err := r.file.WriteAt(r.data[r.synced:r.size], r.synced); err != nil {
		return err
	}
	if err := r.sync(); err != nil {
		return err
	}
	return r.renewIfWearing()
}

// renewIfWearing replaces an encrypted file well before it has been resumed too
// often, so that a full disk can put that off for many starts.
func (r *reading) renewIfWearing() error {
	if file, wears := r.file.(disk.Wearing); !wears || !file.IsWearing() {
		return nil
	}
	snapshotEnd := r.snapshotEnd
	if err := r.replace(r.data[:r.size], reserveBytes); errors.Is(err, errNotReplaced) {
		return nil
	} else if err != nil {
		return err
	}
	r.snapshotEnd = snapshotEnd
	return r.open()
}

// open puts the file to use. If it runs out of descriptors it can be repeated.
func (w *wal) open() error {
	if w.nameInDoubt {
		if err := disk.Synced(w.fs.SyncDir(filepath.Dir(w.path))); err != nil {
			return err
		}
		w.nameInDoubt = false
	}
	file, err := w.fs.Open(w.path)
	if err == nil {
		w.file = file
	}
	return err
}

func (w *wal) close() {
	if w.file != nil {
		_ = w.file.Close() // All that matters was synced.
		w.file = nil
	}
}

// append writes a cut, entries and a hard state, each unless it is empty. A
// failed call can be repeated.
func (w *wal) append(c cut, entries []*raftpb.Entry, hard *raftpb.HardState) error {
	var buf []byte
	if c.count > 0 {
		buf = c.frame(w.synced).appendTo(buf)
	}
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

// replace swaps the file for one that holds data and has room reserved after it.
// The new file is usable after open.
func (w *wal) replace(data []byte, room int64) error {
	size := int64(len(data))
	err := disk.Replace(reservingFS{w.fs, size + room}, w.path, data)
	if _, renamed := errors.AsType[*disk.SyncError](err); err != nil && !renamed {
		return errors.Join(err, errNotReplaced)
	}
	w.close()
	*w = wal{
		fs: w.fs, path: w.path, size: size, synced: size, snapshotEnd: size,
		reserved: size + room, spared: room / sparedShare, nameInDoubt: err != nil,
	}
	if disk.IsOutOfFiles(err) {
		return nil // The directory's sync never began, so open may try it again.
	}
	return err
}
