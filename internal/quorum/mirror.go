package quorum

import (
	"path/filepath"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	walName  = "raft.wal"
	copyName = walName + ".copy"
)

// mirror keeps the log in two wals. Each change is durable in the first before
// it begins in the second. A crash therefore tears at most one, and leaves the
// second at most one change behind, which is how a start tells it from damage.
// The two hold the same log, but after a crash not always the same bytes.
type mirror struct {
	copies [2]*wal
	// held is a hard state that the copies do not have yet.
	held *raftpb.HardState
	// cut goes before the entries of the next flush, which replace others.
	cut cut
	// grown is how much has been appended since a snapshot was last tried.
	grown int64
}

// A retrier runs a step that can be repeated, and decides whether to repeat it.
type retrier func(step func() error) error

func once(step func() error) error { return step() }

func newMirror(fsys disk.FS, dir string) *mirror {
	return &mirror{copies: [2]*wal{{fs: fsys, path: filepath.Join(dir, walName)}, {fs: fsys, path: filepath.Join(dir, copyName)}}}
}

// inUse yields both copies, unless a full disk has kept one from being rebuilt.
func (m *mirror) inUse(yield func(*wal) bool) {
	for _, w := range m.copies {
		if w.file != nil && !yield(w) {
			return
		}
	}
}

// makeRoom fails if an entry of n bytes might find the disk full.
func (m *mirror) makeRoom(n int) error {
	for w := range m.inUse {
		if err := w.makeRoom(n); err != nil {
			return err
		}
	}
	return nil
}

// hold keeps a hard state for the next flush. Raft asks for no sync of a new
// commit index, and one that was written but not synced could tear both copies.
func (m *mirror) hold(hard *raftpb.HardState) {
	if !raft.IsEmptyHardState(hard) {
		m.held = hard
	}
}

// flush makes entries and the held hard state durable. Only the append that
// failed is retried, so that waiting for one copy does not fill the other.
func (m *mirror) flush(entries []*raftpb.Entry, retry retrier) error {
	if len(entries) == 0 && m.held == nil {
		return nil
	}
	var added int64
	for w := range m.inUse {
		if err := retry(func() error { return w.append(m.cut, entries, m.held) }); err != nil {
			return err
		}
		added = w.size - w.synced
		if err := w.sync(); err != nil {
			return err
		}
	}
	m.held, m.cut, m.grown = nil, cut{}, m.grown+added
	return nil
}

// wantsSnapshot is also true after any append that a copy missed, since a snapshot brings it back.
func (m *mirror) wantsSnapshot(limit int64) bool {
	return m.grown >= limit || m.grown > 0 && (m.copies[0].file == nil || m.copies[1].file == nil)
}

// replace swaps each copy for one that holds state. After errNotReplaced the log
// is still usable, whichever snapshot each copy begins with.
func (m *mirror) replace(state walState, retry retrier) error {
	data, err := state.encode()
	if err != nil {
		return err
	}
	m.grown = 0
	for _, w := range m.copies {
		if err := w.replace(data, reserveBytes); err != nil {
			return err
		}
		if err := retry(w.open); err != nil {
			return err
		}
	}
	m.held = nil
	return nil
}

func (m *mirror) close() {
	for _, w := range m.copies {
		w.close()
	}
}
