package disk_test

import (
	"errors"
	"io/fs"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func failOn(sim *simdisk.Disk, kind simdisk.OpKind, err error) {
	sim.SetHook(func(op simdisk.Op) error {
		if op.Kind == kind {
			return err
		}
		return nil
	})
}

// create makes files that each hold their own name.
func create(t testing.TB, cache *disk.Cache, count int) (handles []*disk.Handle) {
	t.Helper()
	for i := range count {
		h, err := cache.Create("/" + strconv.Itoa(i))
		must(t, err)
		_, err = h.WriteAt([]byte(h.Name()), 0)
		must(t, err)
		handles = append(handles, h)
	}
	return handles
}

func readName(h *disk.Handle) error {
	got := make([]byte, len(h.Name()))
	if _, err := h.ReadAt(got, 0); err != nil {
		return err
	}
	if string(got) != h.Name() {
		return errors.New(h.Name() + " holds " + string(got))
	}
	return nil
}

func TestTheCacheKeepsToItsLimit(t *testing.T) {
	sim := simdisk.New(1)
	cache := disk.NewCache(sim.Mount(), 3)
	handles := create(t, cache, 10)
	for _, h := range handles {
		h.Hold()
		must(t, readName(h))
		equal(t, "open files", sim.OpenFiles(), 3)
		equal(t, "Len", cache.Len(), 3)
	}
	for _, h := range handles {
		h.Release()
		h.Retire()
		wantError(t, readName(h), fs.ErrClosed)
	}
	equal(t, "open files", sim.OpenFiles(), 0)
	equal(t, "Len", cache.Len(), 0)
}

func TestAFileInUseIsNotClosed(t *testing.T) {
	sim := simdisk.New(1)
	handles := create(t, disk.NewCache(sim.Mount(), 1), 4)
	sim.SetHook(func(op simdisk.Op) error {
		if op.Kind == simdisk.OpSync {
			for _, h := range handles[1:] {
				must(t, readName(h))
			}
			handles[0].Retire()
		}
		return nil
	})
	must(t, handles[0].Sync())
	equal(t, "open files", sim.OpenFiles(), 1)
}

func TestOnlyASyncThatBeganIsASyncError(t *testing.T) {
	for kind, want := range map[simdisk.OpKind]bool{simdisk.OpOpen: false, simdisk.OpSync: true} {
		sim := simdisk.New(1)
		evicted := create(t, disk.NewCache(sim.Mount(), 1), 3)[0]
		failOn(sim, kind, syscall.EIO)
		err := evicted.Sync()
		wantError(t, err, syscall.EIO)
		_, got := errors.AsType[*disk.SyncError](err)
		equal(t, "a failed "+kind.String()+" is a SyncError", got, want)
	}
}

func TestHeldFilesSurviveEvictionAndRemoval(t *testing.T) {
	sim := simdisk.New(1)
	fsys := sim.Mount()
	cache := disk.NewCache(fsys, 2)
	handles := create(t, cache, 16)
	var all sync.WaitGroup
	for range 4 {
		for _, h := range handles {
			h.Hold()
		}
		all.Go(func() {
			for i := range 50 * len(handles) {
				if err := readName(handles[i%len(handles)]); err != nil {
					t.Error(err)
				}
			}
			for _, h := range handles {
				h.Release()
			}
		})
	}
	for _, h := range handles {
		h.Retire()
		must(t, fsys.Remove(h.Name()))
	}
	all.Wait()
	equal(t, "open files", sim.OpenFiles(), 0)
	equal(t, "Len", cache.Len(), 0)
}
