package storage

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
)

// wantLost checks that the offsets in [from, to) fail to read and all others are as written.
func (n *node) wantLost(from, to int64) {
	n.t.Helper()
	equal(n.t, "end offset", n.log.Offsets().End, n.written[len(n.written)-1].NextOffset())
	for i, b := range n.written {
		offset := b.BaseOffset()
		data, _, err := read(n.log, ReadRequest{Offset: offset, Limit: math.MaxInt64, MaxBytes: math.MaxInt})
		lost := from <= offset && offset < to
		if lost && !errors.Is(err, kerr.CorruptMessage) {
			n.t.Fatalf("a read of the lost offset %d gave %d bytes and %v", offset, len(data), err)
		}
		if !lost && (err != nil || len(data) < len(b) || !bytes.HasPrefix(slices.Concat(n.written[i:]...), data)) {
			n.t.Fatalf("a read of the good offset %d gave %d bytes, not as written, and %v", offset, len(data), err)
		}
	}
}

// wantLostForGood checks a loss and its report over appends and restarts, and
// then that deleting the lost records leaves a whole log.
func (n *node) wantLostForGood(from, to int64, report ...string) {
	n.t.Helper()
	for _, end := range []func(){n.kill, n.cutPower, n.stop} {
		n.start()
		n.wantLost(from, to)
		n.wantLogged(append(report, "ERROR", fmt.Sprintf("to_offset=%d ", to))...)
		n.fill(1)
		n.sync()
		synctest.Wait()
		end()
		n.journal.clear()
	}
	n.start()
	must(n.t, n.log.MoveStart(to))
	wantBatches(n.t, n.log, n.written)
}

func TestABitFlippedAtEveryByte(t *testing.T) {
	const batches = 4
	for _, checkpointed := range []bool{false, true} {
		for pos := range int64(batches * plainBytes) {
			bits := []uint{uint(pos % 8)}
			// The first 16 bytes of a batch are outside its checksum.
			if at := pos % plainBytes; at < record.MagicOffset && at%4 == 3 {
				bits = []uint{0, 1, 2, 3, 4, 5, 6, 7}
			}
			for _, bit := range bits {
				scenario(t, fmt.Sprint("checkpoint ", checkpointed, " byte ", pos, " bit ", bit), func(t testing.TB, n *node) {
					n.epoch, n.topic.IndexIntervalBytes = 4, 2*plainBytes
					n.start()
					n.fill(batches)
					if n.sync(); checkpointed {
						n.checkpoint()
						n.stop()
					}
					n.kill()
					must(t, n.sim.FlipBit(n.segment(0), pos, bit))
					n.epoch = 40
					offset := pos / plainBytes
					n.wantLostForGood(offset, offset+1, "file="+n.segment(0), fmt.Sprintf("position=%d ", offset*plainBytes))
				})
			}
		}
	}
}

func TestADamagedEpochCostsOnlyItsBatch(t *testing.T) {
	const epochLowByte = 15
	for name, bit := range map[string]uint{"raised": 1, "lowered": 0} {
		scenario(t, name, func(t testing.TB, n *node) {
			for _, n.epoch = range []int32{1, 4, 8} {
				n.start()
				n.fill(4)
				n.stop()
			}
			must(t, n.sim.FlipBit(n.segment(0), 6*plainBytes+epochLowByte, bit))
			n.wantLostForGood(6, 7, "position=600 ")
		})
	}
}

func TestABatchInsideADamagedRecordIsNotServed(t *testing.T) {
	for name, pos := range map[string]int64{"length": 9, "checksum": 18, "magic": record.MagicOffset, "offset delta": 26, "count": 60} {
		for following := range 2 {
			scenario(t, fmt.Sprint(name, " followed by ", following), func(t testing.TB, n *node) {
				n.start()
				inner := plain()
				inner.SetBaseOffset(1)
				inner.SetLeaderEpoch(n.epoch)
				outer, err := record.Build([]record.Record{{Value: inner, Timestamp: inner.MaxTimestamp()}, {}, {}}, record.BuildOptions{})
				must(t, err)
				n.add(outer)
				n.fill(following)
				n.stop()
				must(t, n.sim.FlipBit(n.segment(0), pos, 0))
				n.start()
				_, err = readOne(n.log, 1)
				wantError(t, err, kerr.CorruptMessage)
				n.wantLost(0, 3)
			})
		}
	}
}

// threeSegments leaves a closed log with segments at 0, 3 and 6, which ends at 9.
func (n *node) threeSegments(checkpointed bool) {
	n.topic.SegmentBytes = 3 * plainBytes
	n.start()
	n.fill(9)
	synctest.Wait()
	n.checkpoint()
	n.stop()
	if !checkpointed {
		must(n.t, n.mount().Remove(n.file(checkpointName)))
	}
}

func TestLostFilesKeepTheirOffsets(t *testing.T) {
	for _, checkpointed := range []bool{false, true} {
		for _, base := range []int64{0, 3, 6} {
			name := fmt.Sprint("checkpoint ", checkpointed, " segment ", base)
			scenario(t, name+" missing", func(t testing.TB, n *node) {
				n.threeSegments(checkpointed)
				must(t, n.mount().Remove(n.segment(base)))
				n.wantLostForGood(base, base+3, n.file(""), fmt.Sprintf("from_offset=%d ", base))
			})
			for _, size := range []int64{0, 30, plainBytes, plainBytes + 80, 3*plainBytes - 1} {
				scenario(t, fmt.Sprint(name, " cut to ", size), func(_ testing.TB, n *node) {
					n.threeSegments(checkpointed)
					n.overwrite(n.segment(base), n.contents(n.segment(base))[:size])
					n.wantLostForGood(base+size/plainBytes, base+3, "file="+n.segment(base), "position=")
				})
			}
		}
	}
	scenario(t, "directory", func(t testing.TB, n *node) {
		n.threeSegments(true)
		must(t, n.mount().RemoveAll(n.file("")))
		n.wantLostForGood(0, 9, n.file(""), "from_offset=0 ")
	})
}

func TestASegmentPutBackIsReadAgain(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.threeSegments(true)
		backup := n.contents(n.segment(3))
		must(n.t, n.mount().Remove(n.segment(3)))
		n.start()
		n.fill(1)
		n.stop()
		n.overwrite(n.segment(3), backup)
		n.journal.clear()
		n.start()
		n.wantIntact()
	})
}

func TestALookupByTimeDoesNotStepOverLostRecords(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.SegmentBytes = 2 * plainBytes
		n.start()
		n.add(stamped(10), stamped(20), stamped(30), stamped(40), stamped(50), stamped(60))
		n.stop()
		must(n.t, n.mount().Remove(n.segment(2)))
		n.start()
		_, err := n.log.FindByTime(30, 6)
		wantError(n.t, err, kerr.CorruptMessage)
		for timestamp, want := range map[int64]int64{20: 1, 60: 5, 70: NoOffset} {
			found, err := n.log.FindByTime(timestamp, 6)
			must(n.t, err)
			equal(n.t, "offset", found.Offset, want)
		}
	})
}

func TestDamageToOtherFilesLosesNoRecord(t *testing.T) {
	for _, name := range []string{"t-0/" + segmentName(0, indexSuffix), "t-0/" + checkpointName, "t-0/" + topicIDName, marksName} {
		path := filepath.Join(dataDir, name)
		harms := map[string]func(n *node){
			"missing": func(n *node) { must(n.t, n.mount().Remove(path)) },
			"empty":   func(n *node) { n.overwrite(path, nil) },
			"short":   func(n *node) { n.overwrite(path, n.contents(path)[:30]) },
		}
		for pos := int64(0); pos < 43; pos += 3 {
			harms[fmt.Sprint("flipped at ", pos)] = func(n *node) { must(n.t, n.sim.FlipBit(path, pos, 1)) }
			if name == marksName {
				harms[fmt.Sprint("flipped at ", slotBytes+pos)] = func(n *node) { must(n.t, n.sim.FlipBit(path, slotBytes+pos, 1)) }
			}
		}
		for harm, do := range harms {
			scenario(t, name+" "+harm, func(t testing.TB, n *node) {
				n.topic.IndexIntervalBytes, n.deleted = 0, tombstones{partition("t", 0)}
				n.start()
				n.add(sequenced(7, 0))
				n.fill(entriesPerPage + 10)
				must(t, n.log.MoveStart(3))
				n.stop()
				do(n)
				for _, end := range []func(){n.cutPower, n.stop} {
					n.journal.clear()
					n.start()
					equal(t, "start", n.log.Offsets().Start, 3)
					n.wantIntact()
					equal(t, "a retry is a duplicate", n.add(sequenced(7, 0)).Duplicate, true)
					n.fill(1)
					n.sync()
					synctest.Wait()
					end()
				}
				equal(t, "complaints once it is mended", fmt.Sprint(n.journal.with()), "[]")
			})
		}
	}
}

func TestTheScrubFindsDamageThatNobodyReads(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.broker.ScrubBytesPerSecond, n.broker.ScrubInterval = 1<<20, time.Hour
		n.start()
		n.fill(2 * scrubStepBytes / plainBytes)
		n.sync()
		pass(time.Minute)
		equal(n.t, "reports", len(n.journal.damage()), 0)
		// This process wrote the batch, so only the scrub would check it.
		must(n.t, n.sim.FlipBit(n.segment(0), 4000*plainBytes+70, 0))
		pass(3 * time.Hour)
		equal(n.t, "reports", len(n.journal.damage()), 1)
		n.wantLogged("file="+n.segment(0), "position=400000 ", "from_offset=4000 ", "to_offset=4001 ")
		_, next, err := read(n.log, ReadRequest{Offset: 0, Limit: math.MaxInt64, MaxBytes: math.MaxInt})
		must(n.t, err)
		equal(n.t, "where a long read stops", next, 4000)
		_, err = readOne(n.log, 4000)
		wantError(n.t, err, kerr.CorruptMessage)
	})
}

func TestARefusedReadIsNeitherDamageNorATear(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(3)
		n.failOn(simdisk.OpRead, segmentSuffix, syscall.EIO)
		_, err := readOne(n.log, 0)
		wantError(n.t, err, kerr.KafkaStorageError)
		must(n.t, n.dir.Err())
		n.kill()
		wantError(n.t, n.tryStart(), syscall.EIO)
		n.kill()
		n.sim.SetHook(nil)
		n.start()
		n.wantIntact()
	})
}
