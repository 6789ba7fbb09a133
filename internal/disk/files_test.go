package disk_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestReplaceLeavesTheOldOrTheNew(t *testing.T) {
	before, after := strings.Repeat("a", 2000), strings.Repeat("b", 3000)
	for seed := range uint64(200) {
		sim := simdisk.New(seed)
		must(t, disk.Replace(sim.Mount(), "/f", []byte(before)))
		sim.CutPowerAfter(int(seed % 7))
		replaceErr := disk.Replace(sim.Mount(), "/f", []byte(after))
		sim.PowerCut()
		got, err := disk.ReadFile(sim.Mount(), "/f")
		must(t, err)
		if string(got) != after && (replaceErr == nil || string(got) != before) {
			t.Fatalf("seed %d: after %v the file has %d wrong bytes", seed, replaceErr, len(got))
		}
	}
}

func TestAFailedReplaceSaysWhichContentsAreInPlace(t *testing.T) {
	for _, kind := range []simdisk.OpKind{simdisk.OpCreate, simdisk.OpWrite, simdisk.OpSync, simdisk.OpRename, simdisk.OpSyncDir} {
		sim := simdisk.New(1)
		must(t, disk.Replace(sim.Mount(), "/f", []byte("old")))
		failOn(sim, kind, syscall.EIO)
		err := disk.Replace(sim.Mount(), "/f", []byte("new"))
		wantError(t, err, syscall.EIO)
		_, replaced := errors.AsType[*disk.SyncError](err)
		got, err := disk.ReadFile(sim.Mount(), "/f")
		must(t, err)
		equal(t, "replaced after a failed "+kind.String(), string(got) == "new", replaced)
		equal(t, "bytes used", sim.Used(), 3)
		equal(t, "open files", sim.OpenFiles(), 0)
	}
}

func TestMkdirAllSettlesWhatAKilledCallMade(t *testing.T) {
	for seed := range uint64(60) {
		sim := simdisk.New(seed)
		syncs := seed % 4
		sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSyncDir {
				if syncs == 0 {
					sim.Kill()
				}
				syncs--
			}
			return nil
		})
		_ = disk.MkdirAll(sim.Mount(), "/a/b/c")
		sim.SetHook(nil)
		must(t, disk.MkdirAll(sim.Mount(), "/a/b/c"))
		sim.PowerCut()
		_, err := sim.Mount().Stat("/a/b/c")
		must(t, err)
	}
}

func TestMkdirAllAcceptsADirectoryInAParentThatIsNotOurs(t *testing.T) {
	sim := simdisk.New(1)
	must(t, disk.MkdirAll(sim.Mount(), "/a/b"))
	for _, refusal := range []error{syscall.EACCES, syscall.EROFS, syscall.EINVAL} {
		failOn(sim, simdisk.OpSyncDir, refusal)
		must(t, disk.MkdirAll(sim.Mount(), "/a/b"))
	}
	must(t, disk.WriteFile(sim.Mount(), "/f", nil))
	wantError(t, disk.MkdirAll(sim.Mount(), "/f"), syscall.ENOTDIR)
}
