package storage

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

// FuzzRecovery splices bytes into one file of a log. With reseal, a checksummed
// file gets a checksum that fits, so that its decoder sees the bytes too.
func FuzzRecovery(f *testing.F) {
	const files = 6
	for file := range uint8(files) {
		for _, junk := range [][]byte{{0}, {0xff}, {0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, plain()} {
			for at := uint16(0); at < 200; at += 13 {
				f.Add(file, at, junk, at%2 == 0, at%3 == 0)
			}
		}
	}
	f.Fuzz(func(t *testing.T, file uint8, at uint16, junk []byte, reseal, cut bool) {
		simulate(t, 1, func(n *node) {
			n.topic.SegmentBytes, n.topic.IndexIntervalBytes = 8*plainBytes, 0
			n.start()
			for i := range int32(12) {
				if n.add(sequenced(7, i)); i == 9 {
					synctest.Wait()
					n.checkpoint()
				}
			}
			n.sync()
			n.kill()
			target := [files]struct {
				path        string
				sealedBytes int
			}{
				{n.segment(0), 0}, {n.segment(8), 0}, {n.file(topicIDName), 0}, {n.file(checkpointName), math.MaxInt},
				{n.file(segmentName(0, indexSuffix)), pageBytes}, {filepath.Join(dataDir, marksName), slotBytes},
			}[file%files]
			data := n.contents(target.path)
			if target.sealedBytes == slotBytes {
				data = slices.Concat(data[slotBytes:], data[:slotBytes]) // The log's slot first, where reseal works.
			}
			pos := int(at) % len(data)
			if data = slices.Concat(data[:pos], junk, data[min(pos+len(junk), len(data)):]); cut {
				data = data[:pos+len(junk)]
			}
			if end := min(target.sealedBytes, len(data)); reseal && end >= 4 {
				binary.BigEndian.PutUint32(data, crc32.Checksum(data[4:end], castagnoli))
			}
			n.overwrite(target.path, data)
			for range 2 {
				if n.tryStart() == nil {
					exercise(n.t, n.log)
				}
				n.kill()
			}
		})
	})
}

// exercise uses every path of a log that may be damaged. Errors are allowed, and bad batches are not.
func exercise(t testing.TB, l *Log) {
	t.Helper()
	end := l.Offsets().End
	for offset := range int64(14) {
		data, _, err := read(l, ReadRequest{Offset: offset, Limit: end, MaxBytes: math.MaxInt})
		for first := true; err == nil && len(data) > 0; first = false {
			h, err := record.ParseHeader(data)
			must(t, err)
			must(t, record.Batch(data[:h.Size()]).Verify())
			if first && (offset < h.BaseOffset() || offset > h.LastOffset()) {
				t.Fatalf("a read at %d began with the batch at %d", offset, h.BaseOffset())
			}
			data = data[h.Size():]
		}
	}
	_, _ = l.FindByTime(0, end)
	_, _ = l.FindLatestTime(end)
	l.scrubStep(l.Offsets())
	l.Producers()
	_, _ = l.Append(sequenced(7, 12), time.Now())
	l.ApplyRetention(8, time.Now().AddDate(1, 0, 0))
	synctest.Wait()
}
