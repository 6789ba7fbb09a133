package quorum

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

// strikeAt has fault decide the fate of the nth mutating operation from now.
func (r *rig) strikeAt(n int, fault func() error) (struck *atomic.Bool) {
	struck = new(atomic.Bool)
	var count atomic.Int64
	r.disk.SetHook(func(op simdisk.Op) error {
		if !op.Kind.Mutates() || count.Add(1) != int64(n) {
			return nil
		}
		struck.Store(true)
		return fault()
	})
	return struck
}

// live opens the quorum and proposes entries until one fails. It checks that the
// state began as known, plus at most the entry in doubt, and returns the same of its end.
func (r *rig) live(known []string, doubt string, entries int) (_ []string, _ string) {
	defer func() {
		r.close()
		if strings.Contains(r.logged.String(), "repairing") {
			r.t.Errorf("a crash was taken for damage: %s", &r.logged)
		}
	}()
	if r.open() != nil {
		return known, doubt
	}
	got := slices.Clone(r.state.entries)
	if !slices.Equal(got, known) && !slices.Equal(got, append(slices.Clone(known), doubt)) {
		r.t.Fatalf("the state is %.8q, want %.8q and perhaps %.8q", got, known, doubt)
	}
	for range entries {
		// Sizes on both sides of a sector's.
		entry := fmt.Sprint(len(got), strings.Repeat("x", len(got)*230%900))
		if r.propose(entry) != nil {
			return got, entry
		}
		got = append(got, entry)
	}
	return got, ""
}

func TestNoFaultAtAnyOperationLosesAnEntry(t *testing.T) {
	for name, fault := range map[string]func(*simdisk.Disk) error{
		"power cut": func(d *simdisk.Disk) error { d.PowerCut(); return nil },
		"kill":      func(d *simdisk.Disk) error { d.Kill(); return nil },
		"I/O error": func(*simdisk.Disk) error { return syscall.EIO },
	} {
		for _, snapshotBytes := range []int64{1, 700, math.MaxInt64} {
			t.Run(fmt.Sprint(name, "/", snapshotBytes), func(t *testing.T) {
				for op, more := 1, true; more && !t.Failed(); op++ {
					for seed := range 3 {
						synctest.Test(t, func(t *testing.T) {
							r := newRig(t, uint64(op*100+seed))
							r.snapshotBytes, r.encrypted = snapshotBytes, seed == op%3
							struck := r.strikeAt(op, func() error { return fault(r.disk) })
							known, doubt := r.live(nil, "", 5)
							r.close()
							more = struck.Load()

							// The next process meets a power cut too, in its recovery or after it.
							r.strikeAt(1+(op+13*seed)%80, func() error { r.disk.PowerCut(); return nil })
							known, doubt = r.live(known, doubt, 2)
							r.close()
							r.disk.SetHook(nil)
							r.disk.PowerCut()

							must(t, r.open())
							known, _ = r.live(known, doubt, 1)
							r.disk.PowerCut()
							r.set([]string{testWAL, testCopy}[seed%2], nil)
							r.reopensWith(known...)
						})
					}
				}
			})
		}
	}
}

func TestAFailedSyncEndsTheQuorum(t *testing.T) {
	// Some file systems find out only at a sync that they are full.
	for _, cause := range []error{syscall.EIO, syscall.ENOSPC} {
		withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
			r.commit("a")
			var syncs atomic.Int64
			r.disk.SetHook(func(op simdisk.Op) error {
				if op.Kind == simdisk.OpSync && syncs.Add(1) == 1 {
					return cause
				}
				return nil
			})
			doubt := strings.Repeat("b", 2000)
			for _, err := range []error{r.propose(doubt), r.propose("c"), r.quorum.Err()} {
				if _, ok := errors.AsType[*disk.SyncError](err); !ok || !errors.Is(err, cause) {
					t.Errorf("got %v, want a failed sync", err)
				}
			}
			r.close()
			if syncs.Load() != 1 || len(r.state.entries) != 1 || !strings.Contains(r.logged.String(), "restart the node") {
				t.Errorf("%d syncs, %d entries applied, and the log says %q", syncs.Load(), len(r.state.entries), &r.logged)
			}
			// The entry is still in the page cache. Once it has been served it must last.
			r.reopensWith("a", doubt)
			r.disk.PowerCut()
			r.reopensWith("a", doubt)
		})
	}
}

func TestALackOfDescriptorsOnlyDelaysTheQuorum(t *testing.T) {
	for nth, more := int64(1), true; more; nth++ {
		withQuorum(t, 1, func(_ *testing.T, r *rig) {
			synctest.Wait()
			var count atomic.Int64
			r.disk.SetHook(func(op simdisk.Op) error {
				if op.Kind == simdisk.OpOpen || op.Kind == simdisk.OpCreate || op.Kind == simdisk.OpSyncDir {
					if n := count.Add(1); n >= nth && n < nth+3 {
						return syscall.EMFILE
					}
				}
				return nil
			})
			r.commit("a")
			time.Sleep(time.Second)
			more = count.Load() >= nth
			r.commit("b")
			r.disk.SetHook(nil)
			r.disk.PowerCut()
			r.reopensWith("a", "b")
		})
	}
}

func TestAnAppendThatFindsTheDiskFullIsRepeated(t *testing.T) {
	for _, path := range []string{testWAL, testCopy} {
		withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
			var writes atomic.Int64
			r.disk.SetHook(func(op simdisk.Op) error {
				if op.Kind == simdisk.OpWrite && op.Path == path && writes.Add(1) < 4 {
					return syscall.ENOSPC
				}
				return nil
			})
			r.commit("a")
			if files := r.files(); files[walName] != files[copyName] || writes.Load() < 4 {
				t.Errorf("the copies differ, or only %d writes were tried", writes.Load())
			}
			r.reopensWith("a")
		})
	}
}
