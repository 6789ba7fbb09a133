package storage

import (
	"fmt"
	"maps"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

var marksPath = filepath.Join(dataDir, marksName)

func TestAnOlderVersionOfTheMetadataStopsRecoveryUntouched(t *testing.T) {
	for name, end := range map[string]func(*node){"close": (*node).stop, "kill": (*node).kill} {
		scenario(t, name, func(t testing.TB, n *node) {
			n.version = 5
			n.start()
			n.fill(3)
			n.leaveRoom(0)
			n.dir.noteMetadata(6)
			end(n)
			before := n.tree(dataDir)
			wantMessage(t, n.tryStart(), "restore the whole data directory from one backup")
			n.stop()
			equal(t, "untouched", maps.Equal(n.tree(dataDir), before), true)
			n.version = 6
			n.start()
			n.wantIntact()
		})
	}
}

func TestAVersionThatFindsTheDiskFullDoesNoHarm(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.failOn(simdisk.OpWrite, marksName, syscall.ENOSPC)
		n.start()
		n.dir.noteMetadata(1)
		must(n.t, n.dir.Err())
		n.sim.SetHook(nil)
		n.dir.noteMetadata(2)
		n.stop()
		wantError(n.t, n.tryStart(), errOldMetadata)
	})
}

// rollBack writes batches in a new epoch, and then takes the metadata and the marks back to before it.
func (n *node) rollBack(batches int) (tail string) {
	marks, epoch, size := n.contents(marksPath), n.epoch, len(n.contents(n.segment(0)))
	n.epoch += 5
	n.start()
	n.fill(batches)
	n.stop()
	n.overwrite(marksPath, marks)
	n.epoch = epoch
	return string(n.contents(n.segment(0))[size:])
}

func TestBatchesOfAnEpochToComeAreNotDestroyed(t *testing.T) {
	prepared := func(name string, test func(t testing.TB, n *node)) {
		scenario(t, name, func(t testing.TB, n *node) {
			n.start()
			n.fill(1)
			n.stop()
			test(t, n)
		})
	}
	prepared("two stop the start", func(t testing.TB, n *node) {
		n.rollBack(2)
		before := n.tree(dataDir)
		wantError(t, n.tryStart(), errOldMetadata)
		n.kill()
		equal(t, "untouched", maps.Equal(n.tree(dataDir), before), true)
	})
	prepared("one is kept each time", func(t testing.TB, n *node) {
		var tails []string
		for range 2 {
			tails = append(tails, n.rollBack(1))
			n.start()
			equal(t, "end", n.log.Offsets().End, 1)
			n.cutPower()
		}
		for i, tail := range tails {
			equal(t, "what was kept", string(n.contents(cutName(n.segment(0), plainBytes, i+1, cutSuffix))), tail)
		}
	})
	prepared("a full disk is owned up to", func(t testing.TB, n *node) {
		n.rollBack(1)
		n.leaveRoom(0)
		n.start()
		n.wantLogged("ERROR", "cannot be kept", "file="+n.segment(0), "position=100 ", "bytes=100 ")
		equal(t, "files kept", len(n.names(n.file(""), cutSuffix)), 0)
	})
	prepared("nothing is cut before its copy is synced", func(t testing.TB, n *node) {
		n.rollBack(1)
		n.failOn(simdisk.OpSync, cutSuffix, syscall.EIO)
		wantError(t, n.tryStart(), syscall.EIO)
		equal(t, "size", len(n.contents(n.segment(0))), 2*plainBytes)
	})
}

func TestASegmentMadeWholeIsReadAgain(t *testing.T) {
	harms := map[string]func([]byte) []byte{"flipped": func(b []byte) []byte { b[len(b)-1] ^= 1; return b }}
	for _, size := range []int{0, plainBytes, plainBytes + 80} {
		harms[fmt.Sprint("cut to ", size)] = func(b []byte) []byte { return b[:size] }
	}
	for name, harm := range harms {
		for _, base := range []int64{0, 3, 6} {
			for _, checkpointed := range []bool{false, true} {
				scenario(t, fmt.Sprint(base, " ", name, " checkpoint ", checkpointed), func(_ testing.TB, n *node) {
					n.threeSegments(checkpointed)
					backup := n.contents(n.segment(base))
					n.overwrite(n.segment(base), harm(n.contents(n.segment(base))))
					n.start()
					n.fill(1)
					synctest.Wait()
					n.stop()
					n.overwrite(n.segment(base), backup)
					n.journal.clear()
					for range 2 {
						n.start()
						n.wantIntact()
						n.stop()
					}
				})
			}
		}
	}
}

func TestDamageIsNoTearWhenTheMarksAreLost(t *testing.T) {
	for name, lose := range map[string]func(n *node){
		"missing": func(n *node) { must(n.t, n.mount().Remove(marksPath)) },
		"emptied": func(n *node) { n.overwrite(marksPath, nil) },
		"zeroed":  func(n *node) { n.overwrite(marksPath, make([]byte, len(n.contents(marksPath)))) },
	} {
		for _, offset := range []int64{0, 2, 7} {
			scenario(t, fmt.Sprint(name, " offset ", offset), func(t testing.TB, n *node) {
				n.threeSegments(false)
				equal(t, "complaints about a new directory", len(n.journal.with("ERROR")), 0)
				lose(n)
				must(t, n.sim.FlipBit(n.segment(offset/3*3), offset%3*plainBytes+70, 0))
				n.start()
				n.wantLogged("ERROR", "marks are damaged or missing", "partitions=1 ")
				n.kill()
				n.wantLostForGood(offset, offset+1)
			})
		}
	}
}

func TestAMendedBatchIsFoundByItsTime(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.add(stamped(10), stamped(30), stamped(20))
		n.stop()
		backup := n.contents(n.segment(0))
		must(n.t, n.sim.FlipBit(n.segment(0), plainBytes+70, 0))
		n.start()
		n.checkpoint()
		n.stop()
		n.overwrite(n.segment(0), backup)
		n.start()
		found, err := n.log.FindByTime(30, 3)
		must(n.t, err)
		equal(n.t, "offset", found.Offset, 1)
	})
}

func TestASoundSegmentThatGrewCostsNoProducer(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.SegmentBytes = 2 * plainBytes
		n.start()
		n.add(sequenced(7, 0))
		n.fill(5)
		must(n.t, n.log.MoveStart(2))
		synctest.Wait()
		n.stop()
		n.overwrite(n.segment(2), append(n.contents(n.segment(2)), 1, 2, 3))
		n.start()
		equal(n.t, "a retry is a duplicate", n.add(sequenced(7, 0)).Duplicate, true)
	})
}
