package disk_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

// What is proved on the simulated disk holds only if the real one behaves alike.
func TestBothFileSystemsKeepTheContract(t *testing.T) {
	t.Run("real", func(t *testing.T) { checkContract(t, disk.OS{}, t.TempDir()) })
	t.Run("simulated", func(t *testing.T) { checkContract(t, simdisk.New(1).Mount(), "/") })
}

func TestTheRealVolumeSyncsOrSaysThatItCannot(t *testing.T) {
	fsys, dir := disk.OS{}, t.TempDir()
	name := filepath.Join(dir, "a")
	must(t, disk.WriteFile(fsys, name, []byte("written")))
	by, err := fsys.SyncVolume(name)
	if _, failed := errors.AsType[*disk.SyncError](err); !failed && errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	must(t, err)
	must(t, disk.SyncFile(fsys, by, name))
	must(t, by.SyncDir(dir))
	wantError(t, by.SyncDir(name+"b"), fs.ErrNotExist)
}

func checkContract(t *testing.T, fsys disk.FS, root string) {
	dir := filepath.Join(root, "d")
	a, b := filepath.Join(dir, "a"), filepath.Join(dir, "b")
	must(t, disk.MkdirAll(fsys, dir))
	wantError(t, fsys.Mkdir(dir), fs.ErrExist)
	_, err := fsys.Open(a)
	wantError(t, err, fs.ErrNotExist)

	must(t, disk.WriteFile(fsys, a, []byte("to be emptied")))
	f, err := fsys.Create(a)
	must(t, err)
	must(t, f.Reserve(1<<16))
	_, err = f.WriteAt([]byte("hello"), 0)
	must(t, err)
	info, err := fsys.Stat(a)
	must(t, err)
	equal(t, "size", info.Size, 5)
	must(t, f.Truncate(4))
	must(t, f.Sync())

	must(t, disk.Replace(fsys, b, []byte("replaced")))
	must(t, fsys.Rename(a, b))
	entries, err := fsys.ReadDir(dir)
	must(t, err)
	equal(t, "entries", fmt.Sprint(entries), "[{b false}]")

	lock, err := fsys.Lock(a)
	must(t, err)
	_, err = fsys.Lock(a)
	wantError(t, err, disk.ErrLocked)
	must(t, lock.Close())
	lock, err = fsys.Lock(a)
	must(t, err)
	must(t, lock.Close())

	usage, err := fsys.Usage(dir)
	must(t, err)
	equal(t, "the usage is plausible", 0 < usage.FreeBytes && usage.FreeBytes <= usage.TotalBytes, true)

	must(t, fsys.RemoveAll(dir))
	must(t, fsys.RemoveAll(dir))
	got := make([]byte, 10)
	n, err := f.ReadAt(got, 0)
	wantError(t, err, io.EOF)
	equal(t, "the removed file", string(got[:n]), "hell")
	must(t, f.Close())
}

func TestAClosedFileLeavesTheNextOwnerOfItsDescriptorAlone(t *testing.T) {
	fsys, dir := disk.OS{}, t.TempDir()
	must(t, disk.WriteFile(fsys, filepath.Join(dir, "next"), []byte("sound")))
	closed, err := fsys.Create(filepath.Join(dir, "closed"))
	must(t, err)
	must(t, closed.Close())
	next, err := fsys.Open(filepath.Join(dir, "next"))
	must(t, err)

	got := make([]byte, 5)
	_, err = closed.ReadAt(got, 0)
	wantError(t, err, fs.ErrClosed)
	_, err = closed.WriteAt([]byte("stray"), 0)
	wantError(t, err, fs.ErrClosed)
	_, err = next.ReadAt(got, -1)
	equal(t, "a read at -1 fails", err != nil, true)
	_, err = next.ReadAt(got, 0)
	must(t, err)
	equal(t, "the other file", string(got), "sound")
	must(t, next.Close())
}

func TestALinkToADirectoryIsListedAsOne(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink(t.TempDir(), filepath.Join(dir, "link")))
	entries, err := disk.OS{}.ReadDir(dir)
	must(t, err)
	equal(t, "entries", fmt.Sprint(entries), "[{link true}]")
}

func TestOtherAccountsCannotReadFiles(t *testing.T) {
	name := filepath.Join(t.TempDir(), "f")
	must(t, disk.WriteFile(disk.OS{}, name, nil))
	info, err := os.Stat(name)
	must(t, err)
	equal(t, "others' permissions", info.Mode().Perm()&0o007, 0)
}
