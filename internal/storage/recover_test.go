package storage

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
)

func TestTailTornAtEveryByte(t *testing.T) {
	const synced, all = 2, 5
	for cut := synced * plainBytes; cut <= all*plainBytes; cut++ {
		for _, zeros := range []int{0, all*plainBytes - cut} {
			simulate(t, 1, func(n *node) {
				n.topic.IndexIntervalBytes = 0
				n.start()
				for i := range int32(all) {
					if n.add(sequenced(7, i)); i == synced-1 {
						n.sync()
					}
				}
				n.kill()
				n.overwrite(n.segment(0), append(n.contents(n.segment(0))[:cut], make([]byte, zeros)...))
				n.start()
				kept := cut / plainBytes
				n.written = n.written[:kept]
				n.wantIntact()
				equal(n.t, "size of the file", len(n.contents(n.segment(0))), kept*plainBytes)
				equal(n.t, "a retry of the last batch kept is a duplicate", n.add(sequenced(7, int32(kept-1))).Duplicate, true)
				equal(n.t, "a retry of the torn batch is a duplicate", n.add(sequenced(7, int32(kept))).Duplicate, false)
				n.stop()
				n.start()
				n.wantIntact()
			})
		}
	}
}

func TestWholeBatchesPastATearAreKeptAside(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.SegmentBytes = 4 * plainBytes
		n.start()
		n.fill(1)
		n.sync()
		n.dir.upkeep.stop() // A roll would otherwise have everything synced.
		n.fill(5)
		n.kill()
		must(n.t, n.sim.FlipBit(n.segment(0), plainBytes+80, 0))
		first, second := n.contents(n.segment(0)), n.contents(n.segment(4))
		n.start()
		n.written = n.written[:1]
		n.wantIntact()
		equal(n.t, "the tail", string(n.contents(cutName(n.segment(0), plainBytes, 1, cutSuffix))), string(first[plainBytes:]))
		equal(n.t, "the next segment", string(n.contents(cutName(n.segment(4), 0, 1, cutSuffix))), string(second))
	})
}

func TestRecoveryReadsOnlyPastTheCheckpoint(t *testing.T) {
	for _, batches := range []int{300, 5000} {
		for _, tail := range []int{0, 3} {
			scenario(t, fmt.Sprint(batches, " and ", tail), func(t testing.TB, n *node) {
				n.topic.SegmentBytes, n.topic.IndexIntervalBytes = 700*plainBytes, 0
				n.start()
				n.fill(batches)
				n.checkpoint()
				n.stop()
				n.start()
				n.fill(tail)
				n.kill()
				var bytesRead atomic.Int64
				n.sim.SetHook(func(op simdisk.Op) error {
					if ext := filepath.Ext(op.Path); op.Kind == simdisk.OpRead && (ext == segmentSuffix || ext == indexSuffix) {
						bytesRead.Add(int64(op.Len))
					}
					return nil
				})
				n.start()
				equal(t, "bytes read", bytesRead.Load(), int64(tail*plainBytes))
				n.wantIntact()
			})
		}
	}
}

func TestAnIdleStartSyncsNoPartition(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(3)
		n.stop()
		n.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind.Mutates() && strings.HasPrefix(op.Path, n.file("")) {
				n.t.Errorf("%s of %s", op.Kind, op.Path)
			}
			return nil
		})
		n.start()
		n.stop()
	})
}

// killAt kills the process just before its first operation of a kind on a path with a suffix.
func (n *node) killAt(kind simdisk.OpKind, suffix string) {
	n.sim.SetHook(func(op simdisk.Op) error {
		if op.Kind == kind && strings.HasSuffix(op.Path, suffix) {
			n.sim.SetHook(nil)
			n.sim.Kill()
		}
		return nil
	})
}

// Each history leaves something unsynced that the next process cannot see to be
// so. A later power cut must not take what that process went on to promise.
func TestWhatADeadProcessLeftUnsyncedIsSettled(t *testing.T) {
	tornAcrossSegments := func(n *node) {
		n.topic.SegmentBytes = 4 * plainBytes
		n.start()
		n.fill(1)
		n.sync()
		n.dir.upkeep.stop()
		n.fill(4)
		n.kill()
		n.overwrite(n.segment(0), n.contents(n.segment(0))[:plainBytes])
		n.topic.SegmentBytes, n.written = 1<<20, n.written[:1]
	}
	for name, history := range map[string]func(n *node){
		"the data directory's name": func(n *node) {
			n.killAt(simdisk.OpSyncDir, "/var")
			wantError(n.t, n.tryStart(), simdisk.ErrGone)
		},
		"a new start offset": func(n *node) {
			n.start()
			n.fill(4)
			n.stop()
			n.start()
			n.failOn(simdisk.OpSync, marksName, syscall.EIO)
			wantError(n.t, n.log.MoveStart(2), syscall.EIO)
		},
		"the removal of a segment past a tear": func(n *node) {
			tornAcrossSegments(n)
			n.killAt(simdisk.OpSyncDir, n.file(""))
			wantError(n.t, n.tryStart(), simdisk.ErrGone)
		},
		"batches whose sync failed in recovery": func(n *node) {
			n.start()
			n.fill(1)
			n.sync()
			n.fill(20)
			n.kill()
			f, err := n.mount().Open(n.segment(0))
			must(n.t, err)
			must(n.t, f.Truncate(21*plainBytes-1))
			n.written = n.written[:20]
			n.failOn(simdisk.OpSync, segmentSuffix, syscall.EIO)
			wantError(n.t, n.tryStart(), syscall.EIO)
		},
		"a topic id whose sync failed, on a full disk": func(n *node) {
			n.deleted = tombstones{partition("t", 0)}
			n.start()
			n.fill(1)
			n.failOn(simdisk.OpSync, topicIDName, syscall.EIO)
			wantError(n.t, n.log.Sync(), syscall.EIO)
			n.leaveRoom(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, 12, func(n *node, _ *rand.Rand) {
				history(n)
				n.kill()
				n.sim.SetHook(nil)
				n.start()
				n.sim.SetCapacity(simdisk.DefaultCapacity)
				n.fill(6)
				n.sync()
				synctest.Wait()
				promised := n.log.Offsets()
				n.cutPower()
				n.start()
				equal(n.t, "offsets", n.log.Offsets(), promised)
				n.wantIntact()
			})
		})
	}
}

func TestMetadataOlderThanTheDataStopsRecovery(t *testing.T) {
	for _, checkpointed := range []bool{false, true} {
		simulate(t, 1, func(n *node) {
			n.epoch = 5
			n.start()
			n.fill(3)
			if n.sync(); checkpointed {
				n.checkpoint()
			}
			n.kill()
			before := n.contents(n.segment(0))
			n.epoch = 1
			wantMessage(n.t, n.tryStart(), "the metadata is older than the data")
			n.kill()
			equal(n.t, "the segment is as it was", slices.Equal(n.contents(n.segment(0)), before), true)
		})
	}
}

func TestSegmentsHoldTheBatchesAndNothingElse(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.Preallocate, n.topic.SegmentBytes = true, 350
		n.start()
		n.fill(5)
		n.stop()
		for name, batches := range map[string][]record.Batch{
			"/var/data/t-0/00000000000000000000.log": n.written[:3], "/var/data/t-0/00000000000000000003.log": n.written[3:],
		} {
			equal(n.t, name, string(n.contents(name)), string(slices.Concat(batches...)))
		}
	})
}
