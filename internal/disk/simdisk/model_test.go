package simdisk_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

// workload makes random calls, many of them invalid, on a few names.
type workload struct {
	rng   *rand.Rand
	fs    disk.FS
	root  string
	files []disk.File
	locks []io.Closer
}

func newWorkload(seed uint64, m disk.FS, root string) *workload {
	return &workload{rng: rand.New(rand.NewPCG(seed, 1)), fs: m, root: root}
}

func (w *workload) name() string {
	var name strings.Builder
	for range 1 + w.rng.IntN(2) + w.rng.IntN(2) {
		name.WriteString("/" + string(rune('a'+w.rng.IntN(3))))
	}
	if w.rng.IntN(50) == 0 {
		name.WriteString(strings.Repeat("x", 254+w.rng.IntN(2)))
	}
	return name.String()
}

// step makes one call, and describes it and its result.
func (w *workload) step() string {
	if len(w.files) > 0 && w.rng.IntN(2) == 0 {
		return w.fileStep(w.files[len(w.files)-1-w.rng.IntN(min(3, len(w.files)))])
	}
	short := w.name()
	name := w.root + short
	switch w.rng.IntN(14) {
	case 0:
		return "open " + short + w.keep(w.fs.Open(name))
	case 1, 2:
		return "create " + short + w.keep(w.fs.Create(name))
	case 3, 4, 5:
		return "mkdir " + short + cause(w.fs.Mkdir(name))
	case 6:
		return "remove " + short + cause(w.fs.Remove(name))
	case 7:
		return "removeall " + short + cause(w.fs.RemoveAll(name))
	case 8, 9:
		to := w.name()
		// When both names are bad, systems differ over which error wins.
		if _, err := w.fs.Stat(name); err != nil {
			to = "/unused"
		}
		return "rename " + short + " " + to + cause(w.fs.Rename(name, w.root+to))
	case 10:
		entries, err := w.fs.ReadDir(name)
		return fmt.Sprint("readdir ", short, entries, cause(err))
	case 11:
		lock, err := w.fs.Lock(name)
		if err == nil {
			w.locks = append(w.locks, lock)
		}
		return "lock " + short + cause(err)
	case 12:
		if len(w.locks) == 0 {
			return ""
		}
		return "unlock" + cause(w.locks[w.rng.IntN(len(w.locks))].Close())
	default:
		info, err := w.fs.Stat(name)
		if info.IsDir {
			return "syncdir " + short + cause(w.fs.SyncDir(name))
		}
		return fmt.Sprint("stat ", short, " ", info.Size, cause(err))
	}
}

func (w *workload) fileStep(f disk.File) string {
	offset, data := w.rng.Int64N(3*sector), make([]byte, 1+w.rng.IntN(2*sector))
	switch choice := w.rng.IntN(20); {
	case choice < 8:
		for i := range data {
			data[i] = byte('A' + w.rng.IntN(26))
		}
		n, err := f.WriteAt(data, offset)
		return fmt.Sprint("write ", n, cause(err))
	case choice < 15:
		n, err := f.ReadAt(data, offset)
		return fmt.Sprint("read ", n, crc32.ChecksumIEEE(data[:n]), cause(err))
	case choice < 17:
		return "truncate" + cause(f.Truncate(offset))
	case choice == 17:
		return "reserve" + cause(f.Reserve(offset+1))
	case choice == 18:
		return "sync" + cause(f.Sync())
	default:
		w.files = slices.DeleteFunc(w.files, func(open disk.File) bool { return open == f })
		return "close" + cause(f.Close())
	}
}

func (w *workload) keep(f disk.File, err error) string {
	if err == nil {
		w.files = append(w.files, f)
	}
	return cause(err)
}

func (w *workload) close(t *testing.T) {
	t.Helper()
	for _, f := range w.files {
		must(t, f.Close())
	}
	for _, lock := range w.locks {
		if err := lock.Close(); !errors.Is(err, fs.ErrClosed) {
			must(t, err)
		}
	}
}

// cause strips the path from an error.
func cause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	} else if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Sprint(": ", err)
}

func TestBehavesLikeTheRealFileSystem(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the simulation follows Linux's error numbers")
	}
	for seed := range uint64(20) {
		d := simdisk.New(seed)
		simulated, actual := newWorkload(seed, d.Mount(), ""), newWorkload(seed, disk.OS{}, t.TempDir())
		for i := range 600 {
			if got, want := simulated.step(), actual.step(); got != want {
				t.Fatalf("seed %d, step %d:\nsimulated %s\nreal      %s", seed, i, got, want)
			}
		}
		equal(t, tree(t, simulated.fs, "/"), tree(t, actual.fs, actual.root))
		simulated.close(t)
		actual.close(t)
		equal(t, d.OpenFiles(), 0)
	}
}

func TestRandomCrashesReplayAndLeaveASoundDisk(t *testing.T) {
	run := func(seed uint64) string {
		d := simdisk.New(seed)
		var history strings.Builder
		for round := range uint64(5) {
			w := newWorkload(seed*5+round, d.Mount(), "")
			for range 200 {
				w.step()
			}
			d.PowerCut()
			survived := tree(t, d.Mount(), "/")
			history.WriteString(survived)
			d.PowerCut()
			equal(t, tree(t, d.Mount(), "/"), survived)
		}
		// An inode with two names, or a miscounted one, would leave a balance.
		entries, err := d.Mount().ReadDir("/")
		must(t, err)
		for _, e := range entries {
			must(t, d.Mount().RemoveAll("/"+e.Name))
		}
		equal(t, d.Used(), 0)
		return history.String()
	}
	for seed := range uint64(100) {
		equal(t, run(seed), run(seed))
	}
}
