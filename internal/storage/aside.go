package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
)

// aside is a file with bytes that CutDamage took out of the log. They may be the
// last copy until the log reaches until again, which its name records for the next start.
type aside struct {
	path  string
	until int64
}

const asideInfix = ".until"

func asideSuffix(until int64) string { return fmt.Sprint(asideInfix, until, cutSuffix) }

func parseAside(path string) (aside, bool) {
	digits := strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(path, cutSuffix)), asideInfix)
	until, err := strconv.ParseInt(digits, 10, 64)
	return aside{path, until}, err == nil && strings.HasSuffix(path, asideSuffix(until))
}

// copyAside keeps what lies past a segment's end, if the disk allows.
func (l *Log) copyAside(s *segment, until int64) error {
	info, err := l.dir.fs.Stat(s.file.Name())
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size <= s.end.pos {
		return nil
	} else if err != nil {
		return err
	}
	name, err := l.keepBytes(s.file, extent{s.end.pos, info.Size}, asideSuffix(until))
	switch _, failedSync := errors.AsType[*disk.SyncError](err); {
	case err == nil:
		l.noteAside(aside{name, until})
	case !failedSync && (disk.IsFull(err) || errors.Is(err, syscall.EIO)):
		l.dir.logger.Error("what is cut from a log cannot be kept", "file", s.file.Name(), "position", s.end.pos, "err", err)
		return nil
	}
	return err
}

// moveAside takes a whole segment out of the log.
func (l *Log) moveAside(path string, until int64) error {
	if info, err := l.dir.fs.Stat(path); err == nil && info.Size == 0 {
		return l.dir.fs.Remove(path)
	}
	name, err := l.freeCutName(path, 0, asideSuffix(until))
	if err != nil {
		return err
	}
	if err = l.dir.fs.Rename(path, name); err == nil {
		l.noteAside(aside{name, until})
	} else if disk.IsFull(err) {
		l.reportNotKept("file", path, "position", 0)
		err = l.dir.fs.Remove(path)
	}
	return err
}

func (l *Log) noteAside(a aside) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asides = append(l.asides, a)
}

// queueAsideRemoval needs l.mu.
func (l *Log) queueAsideRemoval() {
	if l.asideQueued || len(l.damage) > 0 || !slices.ContainsFunc(l.asides, func(a aside) bool { return a.until <= l.offsets.End }) {
		return
	}
	l.asideQueued = true
	l.dir.upkeep.submit(func() {
		l.maintaining.enter()
		defer l.maintaining.leave()
		l.report("removing cut files", l.removeAsides())
	})
}

// removeAsides runs inside l.maintaining.
func (l *Log) removeAsides() error {
	l.mu.Lock()
	l.asideQueued = false
	l.mu.Unlock()
	if err := l.Sync(); err != nil {
		return err
	}
	var replaced []string
	l.mu.Lock()
	l.asides = slices.DeleteFunc(l.asides, func(a aside) bool {
		if a.until <= l.offsets.Synced {
			replaced = append(replaced, a.path)
		}
		return a.until <= l.offsets.Synced
	})
	l.mu.Unlock()
	var errs []error
	for _, path := range replaced {
		errs = append(errs, l.dir.fs.RemoveAll(path))
	}
	return errors.Join(errs...)
}
