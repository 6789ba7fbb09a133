package file

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	digits    = regexp.MustCompile(`[0-9]+`)
	numbering = regexp.MustCompile(`^([._-][0-9]+)+$`)
)

// neighbors returns the regular files in the file's directory, oldest first.
func (p place) neighbors() (files []fs.FileInfo, _ error) {
	entries, err := fs.ReadDir(p.root.FS(), filepath.Dir(p.name))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, byAge)
	return files, unlessMissing(err)
}

// byAge breaks a tie as numbered rotations run: log.10 is older than log.9.
func byAge(a, b fs.FileInfo) int {
	return cmp.Or(a.ModTime().Compare(b.ModTime()), cmp.Compare(len(b.Name()), len(a.Name())), cmp.Compare(b.Name(), a.Name()))
}

func (p place) beside(name string) string { return filepath.Join(filepath.Dir(p.name), name) }

// find opens the file that a mark was made in, or a copy of it. It returns nil if there is none.
func (p place) find(m mark) (*os.File, error) {
	current, err := p.stat(p.name)
	if unlessMissing(err) != nil {
		return nil, err
	}
	var names []string
	if err == nil && (m.fingerprint == "" || inode(current) == m.inode) {
		names = append(names, p.name)
	}
	if m.fingerprint != "" {
		others, listErr := p.neighbors()
		if listErr != nil {
			return nil, listErr
		}
		var copies []string
		// With another inode, as after a restore, a few equal bytes could be chance.
		if err == nil && m.position >= headBytes {
			copies = append(copies, p.name)
		}
		base := filepath.Base(p.name)
		stem := strings.TrimSuffix(base, filepath.Ext(base))
		for _, info := range slices.Backward(others) {
			if inode(info) == m.inode {
				names = append(names, p.beside(info.Name()))
			} else if info.Name() != base && strings.HasPrefix(info.Name(), stem) && digits.MatchString(info.Name()[len(stem):]) {
				copies = append(copies, p.beside(info.Name()))
			}
		}
		names = append(names, copies...)
	}
	for _, name := range names {
		f, _, err := p.open(name, os.O_RDONLY, 0)
		if err != nil {
			return nil, err
		}
		d, err := m.in(f)
		if d != nil {
			return f, nil
		}
		if err = errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// successor opens the file that comes after old. It returns nil while old is current, or nothing
// newer has any bytes, since until then a writer may still have old open.
func (p place) successor(old fs.FileInfo) (*os.File, error) {
	f, current, err := p.open(p.name, os.O_RDONLY, 0)
	if unlessMissing(err) != nil {
		return nil, err
	}
	if f != nil && os.SameFile(old, current) {
		return nil, f.Close()
	}
	// The current file is opened before the listing, so a rotation in between cannot hide one.
	between, err := p.rotatedAfter(old)
	if err == nil && between == nil && f != nil && current.Size() > 0 {
		return f, nil
	}
	if f != nil {
		err = errors.Join(err, f.Close())
	}
	if err != nil || between == nil {
		return nil, err
	}
	f, opened, err := p.open(p.beside(between.Name()), os.O_RDONLY, 0)
	if err == nil && !os.SameFile(between, opened) {
		return nil, f.Close()
	}
	return f, err
}

// rotatedAfter returns the oldest file that is newer than old, and was rotated as old was.
func (p place) rotatedAfter(old fs.FileInfo) (fs.FileInfo, error) {
	files, err := p.neighbors()
	if err != nil {
		return nil, err
	}
	base := filepath.Base(p.name)
	at := slices.IndexFunc(files, func(info fs.FileInfo) bool { return os.SameFile(info, old) })
	for _, info := range files[at+1:] {
		if info.Size() == 0 || os.SameFile(info, old) || info.Name() == base {
			continue
		}
		if at >= 0 && sameSeries(base, files[at].Name(), info.Name()) {
			return info, nil
		}
		// A file that was compressed or removed while it was open has no name to go by. One of its size is taken for its copy.
		suffix, ok := strings.CutPrefix(info.Name(), base)
		if at < 0 && ok && numbering.MatchString(suffix) && info.ModTime().After(old.ModTime()) && info.Size() != old.Size() {
			return info, nil
		}
	}
	return nil, nil
}

// sameSeries reports whether two names differ only in digits that a rotation of base has added.
// Those of base itself count, or web2.log.1 would pass for a rotation of web1.log.
func sameSeries(base, old, other string) bool {
	n := 0
	for n < min(len(base), len(old)) && base[n] == old[n] {
		n++
	}
	rest, ok := strings.CutPrefix(other, old[:n])
	return ok && digits.ReplaceAllString(rest, "0") == digits.ReplaceAllString(old[n:], "0")
}
