package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	moveChunkBytes = 256 << 10
	// moveSyncBytes bounds what a move leaves unsynced, which would slow the syncs of other logs.
	moveSyncBytes = 16 << 20
)

// part is a file of the log as it was at one moment. Until the log is cut, the
// first size bytes of the same handle never change.
type part struct {
	name   string
	source *disk.Handle
	size   int64
	// segment is nil for a .cut file, and end is the offset after it.
	segment *segment
	end     int64
	// index is set for both kinds, which are rebuilt if they do not arrive whole.
	index  bool
	sealed bool
}

// copied is a file of the staging directory.
type copied struct {
	source, file   *disk.Handle
	size, unsynced int64
	// unreadable is set for an index whose rest cannot be copied.
	unreadable bool
}

// listParts returns the files to copy, and the log's count of cuts.
func (m *Move) listParts() (parts []part, cuts uint64, err error) {
	l := m.log
	if parts, err = m.listCutFiles(); err != nil {
		return nil, 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.segments {
		parts = append(parts, part{name: segmentName(s.base, segmentSuffix), source: s.file, size: s.end.pos, segment: s, end: s.end.offset, sealed: s.sealed})
		addIndex := func(suffix string, file *disk.Handle, pages int) {
			if pages > 0 {
				parts = append(parts, part{name: segmentName(s.base, suffix), source: file, size: int64(pages) * pageBytes, segment: s, index: true, sealed: s.sealed})
			}
		}
		if addIndex(indexSuffix, s.index.file, s.index.pages); s.aborts != nil {
			addIndex(abortsSuffix, s.aborts.file, s.aborts.pages)
		}
	}
	return parts, l.cuts, l.usable()
}

// listCutFiles finds what was cut from the log and kept, since that may be the last copy of some records.
func (m *Move) listCutFiles() (parts []part, err error) {
	path := filepath.Join(m.from.path, m.log.id.String())
	entries, err := m.from.fs.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if !strings.HasSuffix(e.Name, cutSuffix) {
			continue
		}
		info, err := m.from.fs.Stat(filepath.Join(path, e.Name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if m.cutFiles[e.Name] == nil {
			m.cutFiles[e.Name] = m.from.files.Handle(filepath.Join(path, e.Name))
		}
		parts = append(parts, part{name: e.Name, source: m.cutFiles[e.Name], size: info.Size})
	}
	return parts, nil
}

// survey removes the copies that no longer match the log, and returns its parts and how many bytes of them are left to copy.
func (m *Move) survey() (parts []part, left int64, err error) {
	parts, cuts, err := m.listParts()
	if err != nil {
		return nil, 0, err
	}
	stale := maps.Clone(m.copies)
	var have int64
	for _, p := range parts {
		// A cut seals the segment that it shortens, and may write pages of its indexes again.
		c := m.copies[p.name]
		if c == nil || c.source != p.source || c.size > p.size || cuts != m.cuts && (p.index && p.sealed || p.segment == nil) {
			left += p.size
			continue
		}
		if delete(stale, p.name); !c.unreadable {
			left += p.size - c.size
		}
		if p.segment != nil && !p.index {
			have += c.size
		}
	}
	m.cuts = cuts
	m.bytes.Store(have)
	for _, name := range slices.Sorted(maps.Keys(stale)) {
		stale[name].file.Retire()
		delete(m.copies, name)
		if err := m.to.fs.Remove(stale[name].file.Name()); err != nil {
			return nil, 0, m.fault(err)
		}
	}
	return parts, left, nil
}

// catchUp copies and syncs what the log holds now. It calls pace before it begins and after each chunk.
func (m *Move) catchUp(pace func(bytes int) error) error {
	if err := pace(0); err != nil {
		return err
	}
	parts, _, err := m.survey()
	if err != nil {
		return err
	}
	return m.copyParts(parts, pace)
}

func (m *Move) copyParts(parts []part, pace func(bytes int) error) error {
	for _, p := range parts {
		c := m.copies[p.name]
		if c == nil {
			file, err := m.to.files.Create(filepath.Join(m.staging(), p.name))
			if err != nil {
				return m.fault(err)
			}
			c = &copied{source: p.source, file: file}
			m.copies[p.name] = c
		}
		if err := m.copyPart(p, c, pace); err != nil {
			return err
		}
		if err := m.syncCopy(c, 1); err != nil {
			return err
		}
	}
	return nil
}

// copyPart stops early, without an error, if the part leaves the log. The next survey sees to that.
func (m *Move) copyPart(p part, c *copied, pace func(bytes int) error) error {
	for c.size < p.size && !c.unreadable {
		chunk := m.buffer[:min(p.size-c.size, moveChunkBytes)]
		n, err := p.source.ReadAt(chunk, c.size)
		switch {
		case !m.isCurrent(p):
			return m.from.Err()
		case n == len(chunk):
		case p.index && !disk.IsOutOfFiles(err):
			c.unreadable = true
			return nil
		case p.segment == nil && errors.Is(err, fs.ErrNotExist):
			return nil
		default:
			return fmt.Errorf("reading %s at byte %d: %w", p.source.Name(), c.size+int64(n), err)
		}
		if _, err := c.file.WriteAt(chunk, c.size); err != nil {
			return m.fault(err)
		}
		c.size, c.unsynced = c.size+int64(n), c.unsynced+int64(n)
		if s := p.segment; s != nil && !p.index {
			m.bytes.Add(int64(n))
			m.reached.Store(s.base + int64(float64(p.end-s.base)*(float64(c.size)/float64(p.size))))
		}
		if err := m.syncCopy(c, moveSyncBytes); err != nil {
			return err
		}
		if err := pace(n); err != nil {
			return err
		}
	}
	return nil
}

// isCurrent reports whether a part is still as the last survey found it.
func (m *Move) isCurrent(p part) bool {
	l, s := m.log, p.segment
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cuts == m.cuts && (s == nil || len(l.segments) > 0 && l.segments[l.segmentIndex(s.base)] == s)
}

func (m *Move) syncCopy(c *copied, atLeast int64) error {
	if c.unsynced < atLeast {
		return m.to.Err()
	}
	c.unsynced = 0
	return m.fault(c.file.Sync())
}

// put writes and syncs a small file of the staging directory.
func (m *Move) put(name string, data []byte) error {
	path := filepath.Join(m.staging(), name)
	err := disk.WriteFile(m.to.fs, path, data)
	if err == nil {
		err = disk.SyncFile(m.to.fs, m.to.oneByOne, path)
	}
	return m.fault(err)
}
