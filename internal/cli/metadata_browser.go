package cli

import (
	"bufio"
	"fmt"
	"io"
	"path"
	"strings"
)

// browser looks at the metadata tree from a current directory.
type browser struct {
	root treeNode
	dir  string
	out  io.Writer
	json bool
}

// located is a node with its absolute path.
type located struct {
	treeNode
	path string
}

func (l located) label() string {
	if l.isDir() {
		return l.name + "/"
	}
	return l.name
}

func (l located) entries() []located {
	if !l.isDir() {
		return nil
	}
	children := l.children()
	entries := make([]located, len(children))
	for i, child := range children {
		entries[i] = located{child, path.Join(l.path, child.name)}
	}
	return entries
}

// walk lists a node and all below it.
func (l located) walk() []located {
	all := []located{l}
	for _, entry := range l.entries() {
		all = append(all, entry.walk()...)
	}
	return all
}

// resolve expands patterns such as ../topics/a*, each of which must match.
// With none, it gives the current directory.
func (b *browser) resolve(patterns ...string) (all []located, err error) {
	if len(patterns) == 0 {
		patterns = []string{"."}
	}
	for _, pattern := range patterns {
		if !path.IsAbs(pattern) {
			pattern = path.Join(b.dir, pattern)
		}
		found := []located{{b.root, "/"}}
		for step := range strings.FieldsFuncSeq(path.Clean(pattern), func(r rune) bool { return r == '/' }) {
			if found, err = descend(found, step); err != nil {
				return nil, err
			}
		}
		all = append(all, found...)
	}
	return all, nil
}

func descend(parents []located, pattern string) (found []located, err error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, fmt.Errorf("%q is not a valid pattern; *, ? and [a-z] match names", pattern)
	}
	for _, parent := range parents {
		for _, entry := range parent.entries() {
			if ok, _ := path.Match(pattern, entry.name); ok {
				found = append(found, entry)
			}
		}
	}
	switch parent := parents[0]; {
	case len(found) > 0:
		return found, nil
	case !parent.isDir():
		return nil, fmt.Errorf("%s is a file, not a directory", parent.path)
	default:
		return nil, fmt.Errorf("%s has no %q; ls shows what it has", parent.path, pattern)
	}
}

// list prints the entries of directories: by name for one, and by path for several.
func (b *browser) list(patterns []string) error {
	found, err := b.resolve(patterns...)
	if err != nil {
		return err
	}
	var names []string
	for _, l := range found {
		if !l.isDir() {
			names = append(names, l.path)
		}
		for _, entry := range l.entries() {
			if len(found) > 1 {
				entry.name = entry.path
			}
			names = append(names, entry.label())
		}
	}
	return b.writeNames(names)
}

func (b *browser) find(patterns []string) error {
	found, err := b.resolve(patterns...)
	if err != nil {
		return err
	}
	var paths []string
	for _, l := range found {
		for _, below := range l.walk() {
			paths = append(paths, below.path)
		}
	}
	return b.writeNames(paths)
}

func (b *browser) writeNames(names []string) error {
	if b.json {
		return writeJSON(b.out, orEmpty(names))
	}
	out := bufio.NewWriter(b.out) // Keeps its first error for Flush.
	for _, name := range names {
		_, _ = out.WriteString(escape(name) + "\n")
	}
	return out.Flush()
}

// show prints files, and for a directory all the files below it. JSON is one
// object with a field for each path, however many there are.
func (b *browser) show(patterns []string) error {
	if len(patterns) == 0 {
		return usagef("name a path, such as /cluster; ls shows them")
	}
	found, err := b.resolve(patterns...)
	if err != nil {
		return err
	}
	files := fields{}
	var tables []*table
	for _, l := range found {
		for _, file := range l.walk() {
			if file.isDir() {
				continue
			}
			content, t, indent := file.content(), newTable(), ""
			if len(found) > 1 || l.isDir() {
				t.title, indent = file.path, "  "
			}
			for _, f := range content {
				t.row(indent+f.name, valueText(f.value))
			}
			files, tables = append(files, field{file.path, content}), append(tables, t)
		}
	}
	if b.json {
		return writeJSON(b.out, files)
	}
	return writeTables(b.out, tables...)
}

func (b *browser) change(patterns []string) error {
	if len(patterns) == 0 {
		patterns = []string{"/"}
	}
	switch found, err := b.resolve(patterns...); {
	case err != nil:
		return err
	case len(found) > 1:
		return fmt.Errorf("cd needs one directory, and that names %d paths", len(found))
	case !found[0].isDir():
		return fmt.Errorf("%s is a file; cat prints it", found[0].path)
	default:
		b.dir = found[0].path
		return nil
	}
}
