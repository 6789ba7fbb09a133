package simdisk_test

import (
	"math"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func ioError() error { return syscall.EIO }

func TestHookSeesOperations(t *testing.T) {
	d := simdisk.New(1)
	m := d.Mount()
	var got []simdisk.Op
	d.SetHook(func(op simdisk.Op) error { got = append(got, op); return nil })
	must(t, put(t, m, "/f", "abc").Truncate(2))
	must(t, m.Rename("/f", "/g"))
	want := []simdisk.Op{
		{Kind: simdisk.OpCreate, Path: "/f"},
		{Kind: simdisk.OpWrite, Path: "/f", Len: 3},
		{Kind: simdisk.OpSync, Path: "/f"},
		{Kind: simdisk.OpTruncate, Path: "/f", Offset: 2},
		{Kind: simdisk.OpRename, Path: "/f", NewPath: "/g"},
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestHookMaySleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simdisk.New(1)
		m := d.Mount()
		f := put(t, m, "/f", "a")
		once(d, simdisk.OpSync, func() error { time.Sleep(time.Hour); return nil })
		var wg sync.WaitGroup
		var syncErr error
		wg.Go(func() { syncErr = f.Sync() })

		time.Sleep(time.Minute)
		write(t, f, 1, "b")
		info, err := m.Stat("/f")
		must(t, err)
		equal(t, time.Since(info.ModTime), 0)
		d.Kill()
		wg.Wait()
		wantErr(t, syncErr, simdisk.ErrGone)
	})
}

func TestHookMayCutPower(t *testing.T) {
	wantOutcomes(t, afterCuts(t, func(d *simdisk.Disk, m disk.FS) {
		f := putDurable(t, m, "/f", "a")
		once(d, simdisk.OpWrite, func() error { d.PowerCut(); return nil })
		_, err := f.WriteAt([]byte("b"), 0)
		wantErr(t, err, simdisk.ErrGone)
	}), "f=a")
}

func TestFailedWriteStoresAPrefix(t *testing.T) {
	wantOutcomes(t, afterCuts(t, func(d *simdisk.Disk, m disk.FS) {
		f := putDurable(t, m, "/f", "")
		once(d, simdisk.OpWrite, ioError)
		n, err := f.WriteAt([]byte("abc"), 0)
		wantErr(t, err, syscall.EIO)
		equal(t, read(t, m, "/f"), "abc"[:n])
		must(t, f.Sync())
	}), "f=", "f=a", "f=ab")
}

func TestFailedSyncMarksSectorsClean(t *testing.T) {
	data := strings.Repeat("a", sector) + "bc"
	wantOutcomes(t, afterCuts(t, func(d *simdisk.Disk, m disk.FS) {
		f := putDurable(t, m, "/f", "")
		write(t, f, 0, data)
		once(d, simdisk.OpSync, ioError)
		wantErr(t, f.Sync(), syscall.EIO)
		write(t, f, int64(len(data)), "d")
		must(t, f.Sync())
		equal(t, read(t, m, "/f"), data+"d")
	}), "f="+strings.Repeat("\x00", sector)+"bcd")
}

func TestFailedCloseStillCloses(t *testing.T) {
	d := simdisk.New(1)
	once(d, simdisk.OpClose, ioError)
	wantErr(t, put(t, d.Mount(), "/f", "").Close(), syscall.EIO)
	equal(t, d.OpenFiles(), 0)
}

func TestCutPowerAfterCountsMutations(t *testing.T) {
	wantOutcomes(t, afterCuts(t, func(d *simdisk.Disk, m disk.FS) {
		f := putDurable(t, m, "/f", "a")
		d.CutPowerAfter(2)
		write(t, f, 0, "b")
		equal(t, read(t, m, "/f"), "b")
		wantErr(t, f.Sync(), simdisk.ErrGone)
	}), "f=a", "f=b")
}

func TestFlipBitDamagesEveryCopy(t *testing.T) {
	wantOutcomes(t, afterCuts(t, func(d *simdisk.Disk, m disk.FS) {
		write(t, putDurable(t, m, "/f", "ab"), 1, "c")
		must(t, d.FlipBit("/f", 0, 5))
		equal(t, read(t, m, "/f"), "Ac")
		wantErr(t, d.FlipBit("/f", 2, 0), syscall.EINVAL)
		wantErr(t, d.FlipBit("/f", 0, 8), syscall.EINVAL)
		wantErr(t, d.FlipBit("/g", 0, 0), syscall.ENOENT)
	}), "f=Ab", "f=Ac")
}

func TestBadArguments(t *testing.T) {
	m := simdisk.New(1).Mount()
	f := put(t, m, "/f", "a")
	wantErr(t, m.Mkdir("relative"), syscall.EINVAL)
	wantErr(t, m.Remove("/"), syscall.EBUSY)
	wantErr(t, m.SyncDir("/f"), syscall.ENOTDIR)
	wantErr(t, f.Truncate(-1), syscall.EINVAL)
	_, err := f.WriteAt([]byte("a"), math.MaxInt64)
	wantErr(t, err, syscall.EFBIG)
}
