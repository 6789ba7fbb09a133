package storage

import (
	"context"
	"io"
	"math"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestAFailedSpanHasItsSegmentCheckedAgain(t *testing.T) {
	for name, send := range map[string]func(*disk.Span) error{
		"fill":  func(s *disk.Span) error { return s.Fill(make([]byte, s.Len())) },
		"write": func(s *disk.Span) error { _, err := s.WriteTo(io.Discard); return err },
	} {
		scenario(t, name, func(t testing.TB, n *node) {
			n.start()
			n.fill(20)
			f, err := n.mount().Open(n.segment(0))
			must(t, err)
			must(t, f.Truncate(14*plainBytes+70))
			all := ReadRequest{Limit: math.MaxInt64, MaxBytes: math.MaxInt}
			batches, err := n.log.Read(all)
			must(t, err)
			wantError(t, send(&batches.Span), io.ErrUnexpectedEOF)
			batches.Span.Close()

			_, next, err := read(n.log, all)
			must(t, err)
			equal(t, "where the next read stops", next, 14)
			_, err = readOne(n.log, 14)
			wantError(t, err, kerr.CorruptMessage)
			n.wantLogged("ERROR", "from_offset=14 ", "to_offset=20 ")
		})
	}
}

func TestTheScrubGoesOnPastAnUnreadableSector(t *testing.T) {
	simulate(t, 1, func(n *node) {
		const sector = 100 * 512
		n.broker.ScrubBytesPerSecond, n.broker.ScrubInterval = 1<<20, time.Hour
		n.start()
		n.fill(1000)
		must(n.t, n.sim.FlipBit(n.segment(0), 700*plainBytes+70, 0))
		n.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpRead && strings.HasSuffix(op.Path, segmentSuffix) && op.Offset < sector+512 && op.Offset+int64(op.Len) > sector {
				return syscall.EIO
			}
			return nil
		})
		pass(5 * time.Hour)
		equal(n.t, "reports", len(n.journal.damage()), 2)
		n.wantLogged("from_offset=512 ", syscall.EIO.Error())
		n.wantLogged("from_offset=700 ", "to_offset=701 ")
	})
}

func TestAnUnreadableTailIsNamedAtTheStart(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(3)
		n.checkpoint()
		n.fill(1)
		n.kill()
		n.failOn(simdisk.OpRead, segmentSuffix, syscall.EIO)
		wantMessage(n.t, n.tryStart(), "at byte 300: read "+n.segment(0))
	})
}

func TestAScrubStartsWithinALogAndWrapsRound(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.SegmentBytes = 10 * plainBytes
		n.start()
		n.fill(40)
		for _, base := range []int64{0, 10, 20, 30} {
			must(n.t, n.sim.FlipBit(n.segment(base), 70, 0))
		}
		n.broker.ScrubBytesPerSecond = 1 << 20
		n.dir.scrub(context.Background(), 0.75)
		reports := n.journal.damage()
		equal(n.t, "reports", len(reports), 4)
		for i, base := range []int64{30, 0, 10, 20} {
			equal(n.t, reports[i], strings.Contains(reports[i], n.segment(base)), true)
		}
	})
}
