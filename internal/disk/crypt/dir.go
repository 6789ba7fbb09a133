package crypt

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/disk"
)

// ListName is the file in which a directory lists the master keys that it may
// need, so that a start can refuse a key file without opening every other file.
// A key is durably listed before anything is written under it.
const ListName = "klamm.keys-in-use"

// keyList gives the fingerprint of each key by its name.
type keyList map[string]string

func (l keyList) encode() (data []byte) {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		data = fmt.Appendf(data, "%s %s\n", name, l[name])
	}
	return fmt.Appendf(data, "%08x\n", crc32.Checksum(data, castagnoli))
}

// readList returns nil for a list that is missing or damaged.
func readList(stored disk.FS, dir string) (keyList, error) {
	data, err := disk.ReadFile(stored, filepath.Join(dir, ListName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	list := keyList{}
	for line := range strings.Lines(string(data)) {
		if name, check, found := strings.Cut(strings.TrimSpace(line), " "); found {
			list[name] = check
		}
	}
	if string(list.encode()) != string(data) {
		return nil, nil
	}
	return list, nil
}

// HasList reports whether a directory has been given keys.
func HasList(stored disk.FS, dir string) (bool, error) {
	_, err := stored.Stat(filepath.Join(dir, ListName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// needed returns the keys that a directory may need, having found them all in the
// ring, and whether they are so listed. Without a list it asks every file.
func (f *FS) needed(dir string, ring *Ring) (list keyList, listed bool, err error) {
	if list, err = readList(f.FS, dir); err != nil {
		return nil, false, err
	}
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if check := ring.Check(name); check == "" {
			return nil, false, missingKey(name)
		} else if check != list[name] {
			return nil, false, wrongKey(name)
		}
	}
	if list != nil {
		return list, true, nil
	}
	list = keyList{}
	return list, false, eachHeader(f.FS, dir, f.isPlain, func(_ disk.File, im *image) error {
		for _, r := range im.records() {
			if _, err := r.unwrap(ring); err != nil {
				return err
			}
			list[r.keyName()] = ring.Check(r.keyName())
		}
		return nil
	}, nil)
}

// Check fails with ErrKey unless the FS has every key that a directory may need. It changes nothing.
func (f *FS) Check(dir string) error {
	_, _, err := f.needed(dir, f.ring.Load())
	return err
}

// Adopt puts a ring to use in a directory that the caller has locked, unless it
// lacks a key that is needed there. It returns the key that new files go under,
// which is an earlier one if the disk is too full to list the ring's active key.
// Calls must not overlap.
func (f *FS) Adopt(dir string, ring *Ring) (active string, err error) {
	return f.AdoptAll([]string{dir}, ring, func(_ int, err error) error { return err })
}

// AdoptAll is Adopt for directories that share the FS. New files go under a key that
// they all list. A directory is passed over if excuse returns nil for its error.
func (f *FS) AdoptAll(dirs []string, ring *Ring, excuse func(index int, err error) error) (active string, err error) {
	// The second round is for the key that a full disk has had to keep.
	for range 2 {
		active = ring.Active()
		for i, dir := range dirs {
			if listed, err := f.listActive(dir, ring); err == nil && listed != ring.Active() {
				active = listed
			} else if err := excuse(i, err); err != nil {
				return "", err
			}
		}
		if active == ring.Active() {
			f.ring.Store(ring)
			return active, nil
		}
		ring = ring.withActive(active)
	}
	return "", errors.New("the data directories list no key in common, and their disks are too full to list one")
}

// listActive returns the ring's active key once it is durably listed, or on a full disk another that is.
func (f *FS) listActive(dir string, ring *Ring) (active string, err error) {
	list, listed, err := f.needed(dir, ring)
	if err != nil {
		return "", err
	}
	usable := slices.DeleteFunc(ring.Names(), func(name string) bool { return list[name] == "" })
	if active = ring.Active(); listed && list[active] != "" {
		// Whoever wrote the list may not have lived to sync its name.
		err = disk.Synced(f.SyncDir(dir))
	} else {
		list[active] = ring.Check(active)
		err = disk.Replace(f.FS, filepath.Join(dir, ListName), list.encode())
		if _, failedSync := errors.AsType[*disk.SyncError](err); disk.IsFull(err) && !failedSync && len(usable) > 0 {
			active, err = usable[len(usable)-1], disk.Synced(f.SyncDir(dir))
		}
	}
	return active, err
}

// Survey counts the files under each master key that a directory needs. It takes
// no key and changes nothing. A key that is listed but no longer used counts 0.
func Survey(stored disk.FS, dir string, isPlain func(string) bool) (map[string]int, error) {
	list, err := readList(stored, dir)
	if err != nil {
		return nil, err
	}
	files := map[string]int{}
	for name := range list {
		files[name] = 0
	}
	return files, eachHeader(stored, dir, isPlain, func(_ disk.File, im *image) error {
		var last string
		for _, r := range im.records() {
			if r.keyName() != last {
				last = r.keyName()
				files[last]++
			}
		}
		return nil
	}, nil)
}
