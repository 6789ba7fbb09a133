package storage

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestTruncationNeverRewritesAPosition(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.SegmentBytes = 4 * plainBytes
		n.start()
		n.fill(8)
		kept, _ := n.log.Read(ReadRequest{Offset: 0, Limit: 2, MaxBytes: math.MaxInt})
		shortened, _ := n.log.Read(ReadRequest{Offset: 1, Limit: 4, MaxBytes: math.MaxInt})
		removed, _ := n.log.Read(ReadRequest{Offset: 4, Limit: 5, MaxBytes: math.MaxInt})
		old := n.written
		must(n.t, n.log.Truncate(2))
		n.written = old[:2:2]
		n.replicate(led(2, 1, plains(2)...)...)
		must(n.t, n.log.Truncate(4))
		n.replicate(led(4, 1, plains(4)...)...)
		equal(n.t, "size of the segment that was cut", len(n.contents(n.segment(0))), 2*plainBytes)

		got := make([]byte, plainBytes)
		must(n.t, kept.Span.Fill(got))
		equal(n.t, "a span that was kept", string(got), string(old[0]))
		must(n.t, removed.Span.Fill(got))
		equal(n.t, "a span of a removed segment", string(got), string(old[4]))
		wantError(n.t, shortened.Span.Fill(got), io.ErrUnexpectedEOF)
		for _, b := range []Batches{kept, shortened, removed} {
			b.Span.Close()
		}
		n.wantIntact()
		n.stop()
	})
}

func TestTruncationCutsTheIndexAndTheTimes(t *testing.T) {
	for _, offset := range []int64{1, entriesPerPage, entriesPerPage + 1, entriesPerPage + 2, 600, 799} {
		for _, damaged := range []bool{false, true} {
			scenario(t, fmt.Sprint(offset, " damaged ", damaged), func(t testing.TB, n *node) {
				n.topic.IndexIntervalBytes = 0
				n.start()
				for i := range int64(800) {
					n.add(stamped(1000 + i))
				}
				n.checkpoint()
				if damaged {
					must(t, n.sim.FlipBit(n.file(segmentName(0, indexSuffix)), 2*pageBytes+100, 0))
				}
				must(t, n.log.Truncate(offset))
				n.written = n.written[:offset]
				n.replicate(led(offset, 1, stamped(5))...)
				for range 2 {
					latest, err := n.log.FindLatestTime(offset + 1)
					must(t, err)
					equal(t, "latest", latest, Found{Offset: offset - 1, Timestamp: 999 + offset, LeaderEpoch: 1})
					n.wantLost(0, 0)
					n.kill()
					n.start()
				}
			})
		}
	}
}

func TestAProducerWhoseBatchesAreAllCutKeepsItsTurn(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.add(plain(), sequenced(7, 10), sequenced(7, 11))
		must(n.t, n.log.Truncate(1))
		_, err := n.log.Append(sequenced(7, 11), time.Now())
		wantError(n.t, err, kerr.OutOfOrderSequenceNumber)
		equal(n.t, "a retry of what was cut is a duplicate", n.add(sequenced(7, 10)).Duplicate, false)
	})
}

func TestTruncationIntoDamageLosesNothingUnreported(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.threeSegments(true)
		must(n.t, n.mount().Remove(n.segment(3)))
		n.start()
		wantError(n.t, n.log.Truncate(5), kerr.CorruptMessage)
		must(n.t, n.log.Truncate(7))
		n.wantDamage(3)
		must(n.t, n.log.Truncate(3))
		n.wantDamage(NoOffset)
	})
}

func TestAFailedCutTakesTheDirectoryOffline(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(3)
		wantMessage(n.t, n.log.Truncate(-1), "negative")
		n.failOn(simdisk.OpTruncate, segmentSuffix, syscall.ENOSPC)
		wantError(n.t, n.log.Truncate(1), kerr.KafkaStorageError)
		<-n.dir.failed
		_, err := n.log.AppendReplicated(led(1, 1, plain())[0], 1, time.Now())
		wantError(n.t, err, kerr.KafkaStorageError)
	})
}

func TestCutsBesideReadersAndUpkeep(t *testing.T) {
	forSeeds(t, 4, func(n *node, rng *rand.Rand) {
		n.topic.SegmentBytes, n.topic.IndexIntervalBytes = pick[int64](rng, 20, 400)*plainBytes, 0
		n.topic.RetentionBytes, n.topic.FileDeleteDelay = -1, 0
		n.start()
		var (
			l       = n.log
			all     sync.WaitGroup
			over    atomic.Bool
			written sync.Map
		)
		repeat := func(work func() error) {
			all.Go(func() {
				for ; !over.Load(); runtime.Gosched() {
					if err := work(); err != nil && !errors.Is(err, kerr.OffsetOutOfRange) && !errors.Is(err, kerr.NotLeaderForPartition) && !errors.Is(err, io.ErrUnexpectedEOF) {
						n.t.Error(err)
						return
					}
				}
			})
		}
		for range 3 {
			repeat(func() error {
				data, _, err := read(l, ReadRequest{Offset: l.Offsets().End - rand.Int64N(40), Limit: math.MaxInt64, MaxBytes: 7 * plainBytes})
				for ; err == nil && len(data) > 0; data = data[plainBytes:] {
					if _, ok := written.Load(string(data[:plainBytes])); !ok {
						return fmt.Errorf("served bytes that were never written: %x", data[:plainBytes])
					}
				}
				return err
			})
		}
		repeat(l.Sync)
		repeat(func() error { return l.MoveStart(l.Offsets().End - 500) })
		repeat(func() error {
			l.ApplyRetention(l.Offsets().Synced, time.Now())
			l.SaveHighWatermark(l.Offsets().End)
			l.scrubStep(l.Offsets())
			return nil
		})
		var err error
		for i := 0; i < 100 && err == nil; i++ {
			batches := led(l.Offsets().End, 1, plains(40)...)
			for _, b := range batches {
				written.Store(string(b), true)
				_, err = l.AppendReplicated(b, 1, time.Now())
			}
			if end := l.Offsets().End; i%40 == 39 {
				err = errors.Join(err, l.Reset(rng.Int64N(2*end)))
			} else {
				err = errors.Join(err, l.Truncate(end-rng.Int64N(30)))
			}
		}
		over.Store(true)
		all.Wait()
		must(n.t, err)
		n.wantDamage(NoOffset)
		n.stop()
		if complaints := n.journal.with(); len(complaints) > 0 {
			n.t.Fatal(complaints[0])
		}
	})
}

func (n *node) wantDamage(want int64) {
	n.t.Helper()
	offset, damaged := n.log.Damage()
	equal(n.t, "damaged offset", offset, want)
	equal(n.t, "damaged", damaged, want != NoOffset)
}

func TestEachKindOfDamageIsCutAndRefilled(t *testing.T) {
	flip := func(n *node) { must(n.t, n.sim.FlipBit(n.segment(3), plainBytes+70, 0)) }
	restart := func(spoil func(n *node)) func(n *node) {
		return func(n *node) { n.kill(); spoil(n); n.start() }
	}
	for name, c := range map[string]struct {
		offset int64
		kept   int
		spoil  func(n *node)
	}{
		"found by recovery":      {4, 5, restart(func(n *node) { flip(n); must(n.t, n.mount().Remove(n.file(checkpointName))) })},
		"known to a checkpoint":  {4, 5, restart(func(n *node) { flip(n); must(n.t, n.mount().Remove(n.file(checkpointName))); n.start(); n.stop() })},
		"found by a read":        {4, 5, func(n *node) { restart(flip)(n); n.wantLost(4, 5) }},
		"found by the scrub":     {4, 5, func(n *node) { flip(n); n.scrub() }},
		"lost first segment":     {0, 6, restart(func(n *node) { must(n.t, n.mount().Remove(n.segment(0))) })},
		"lost middle segment":    {3, 3, restart(func(n *node) { must(n.t, n.mount().Remove(n.segment(3))) })},
		"lost last segment":      {6, 0, restart(func(n *node) { must(n.t, n.mount().Remove(n.segment(6))) })},
		"lost tail":              {7, 0, restart(func(n *node) { n.overwrite(n.segment(6), n.contents(n.segment(6))[:plainBytes]) })},
		"lost directory":         {0, 0, restart(func(n *node) { must(n.t, n.mount().RemoveAll(n.file(""))) })},
		"segment lost when live": {3, 3, func(n *node) { must(n.t, n.mount().Remove(n.segment(3))); n.scrub() }},
		"unreadable sector": {4, 3, func(n *node) {
			n.sim.SetHook(func(op simdisk.Op) error {
				if op.Kind == simdisk.OpRead && op.Path == n.segment(3) && op.Offset+int64(op.Len) > plainBytes {
					return syscall.EIO
				}
				return nil
			})
			n.scrub()
		}},
	} {
		scenario(t, name, func(t testing.TB, n *node) {
			n.topic.SegmentBytes, n.maxOpenFiles = 3*plainBytes, 1
			n.start()
			n.add(sequenced(7, 0), sequenced(7, 1))
			n.fill(7)
			n.checkpoint()
			n.log.SaveHighWatermark(9)
			pass(time.Minute)
			n.wantDamage(NoOffset)
			n.notified.Store(0)
			c.spoil(n)
			pass(0)
			n.wantDamage(c.offset)
			equal(t, "notified", n.notified.Load() > 0, true)

			must(t, n.log.CutDamage())
			n.sim.SetHook(nil)
			n.journal.clear()
			whole := n.written
			n.written = whole[:c.offset:c.offset]
			for range 2 {
				n.wantDamage(NoOffset)
				n.wantIntact()
				equal(t, "saved high watermark", n.log.SavedHighWatermark(), c.offset)
				(&logModel{batches: n.written}).checkRetries(t, n.log)
				pass(time.Hour)
				var kept int
				for _, name := range n.names(n.file(""), cutSuffix) {
					kept += len(n.contents(n.file(name))) / plainBytes
				}
				equal(t, "batches kept aside", kept, c.kept)
				n.cutPower()
				n.start()
			}
			n.replicate(whole[c.offset:]...)
			pass(0)
			equal(t, "files kept aside", len(n.names(n.file(""), cutSuffix)), 0)
			n.cutPower()
			n.start()
			if c.kept > 0 {
				n.wantIntact() // The files went only once the log was synced.
			}
			n.wantDamage(NoOffset)
		})
	}
}

func TestDamageBelowTheStartDoesNotCount(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(9)
		for _, offset := range []int64{2, 6} {
			must(n.t, n.sim.FlipBit(n.segment(0), offset*plainBytes+70, 0))
		}
		n.scrub()
		n.wantDamage(2)
		must(n.t, n.log.MoveStart(3))
		n.wantDamage(6)
		must(n.t, n.log.CutDamage())
		equal(n.t, "offsets", n.log.Offsets(), Offsets{Start: 3, End: 6, Synced: 6})
	})
}
