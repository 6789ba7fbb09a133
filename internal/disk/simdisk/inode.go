package simdisk

import (
	"path"
	"strings"
	"syscall"
	"time"
)

const maxNameBytes = 255

// inode is a file or a directory.
type inode struct {
	modTime time.Time
	removed bool

	// Only for directories.
	entries        map[string]*inode
	durableEntries map[string]*inode

	// Only for files.
	data    *contents
	openers int
	locker  *handle
}

func newDirectory() *inode {
	return &inode{modTime: time.Now(), entries: map[string]*inode{}, durableEntries: map[string]*inode{}}
}

func newFile() *inode { return &inode{modTime: time.Now(), data: newContents()} }

func (n *inode) isDir() bool { return n.data == nil }

// slot is a name in a directory, whether or not anything has that name.
type slot struct {
	dir  *inode
	name string
}

// walk follows a path from the root n. It returns the path's slot and its
// occupant, which is nil if only the last element is missing. The root has the
// zero slot.
func (n *inode) walk(name string) (slot, *inode, error) {
	if name == "" {
		return slot{}, nil, syscall.ENOENT
	}
	if !path.IsAbs(name) || strings.ContainsRune(name, 0) {
		return slot{}, nil, syscall.EINVAL
	}
	var at slot
	for element := range strings.FieldsFuncSeq(path.Clean(name), func(r rune) bool { return r == '/' }) {
		switch {
		case n == nil:
			return slot{}, nil, syscall.ENOENT
		case !n.isDir():
			return slot{}, nil, syscall.ENOTDIR
		case len(element) > maxNameBytes:
			return slot{}, nil, syscall.ENAMETOOLONG
		}
		at, n = slot{n, element}, n.entries[element]
	}
	return at, n, nil
}

// find is walk for a path that must exist.
func (n *inode) find(name string) (*inode, error) {
	_, found, err := n.walk(name)
	if err == nil && found == nil {
		return nil, syscall.ENOENT
	}
	return found, err
}

// findDir is find for a path that must be a directory.
func (n *inode) findDir(name string) (*inode, error) {
	found, err := n.find(name)
	if err == nil && !found.isDir() {
		return nil, syscall.ENOTDIR
	}
	return found, err
}
