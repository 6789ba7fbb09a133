package storage

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
)

func (n *node) wantSegments(bases ...int64) {
	n.t.Helper()
	synctest.Wait()
	var want []string
	for _, base := range bases {
		want = append(want, segmentName(base, segmentSuffix))
	}
	equal(n.t, "segments", fmt.Sprint(n.names(n.file(""), segmentSuffix)), fmt.Sprint(want))
}

func TestRetention(t *testing.T) {
	// The log has two batches a segment, written 5, 4, 3, 2, 1 and 0 hours ago.
	for name, c := range map[string]struct {
		age          time.Duration
		bytes, limit int64
		keep         bool
		segments     []int64
	}{
		"no limit":                       {age: config.Forever, bytes: -1, limit: 6, segments: []int64{0, 2, 4}},
		"by a segment's newest record":   {age: 150 * time.Minute, bytes: -1, limit: 6, segments: []int64{2, 4}},
		"exactly as old as allowed":      {age: 4 * time.Hour, bytes: -1, limit: 6, segments: []int64{0, 2, 4}},
		"never to below the size":        {age: config.Forever, bytes: 201, limit: 6, segments: []int64{2, 4}},
		"down to exactly the size":       {age: config.Forever, bytes: 200, limit: 6, segments: []int64{4}},
		"everything":                     {age: config.Forever, bytes: 0, limit: 6, segments: []int64{6}},
		"only wholly below the limit":    {age: 0, bytes: 0, limit: 3, segments: []int64{2, 4}},
		"not without the policy to drop": {age: 0, bytes: 0, limit: 6, keep: true, segments: []int64{0, 2, 4}},
	} {
		for _, timed := range []bool{true, false} {
			scenario(t, fmt.Sprint(name, " with timestamps ", timed), func(t testing.TB, n *node) {
				n.topic.SegmentBytes, n.topic.Retention, n.topic.RetentionBytes, n.topic.Delete = 2*plainBytes, c.age, c.bytes, !c.keep
				n.start()
				for range 6 {
					if pass(time.Hour); timed {
						n.add(plain())
					} else {
						n.add(stamped(noTimestamp))
					}
				}
				n.log.ApplyRetention(c.limit, time.Now())
				for _, ending := range endings {
					n.wantSegments(c.segments...)
					equal(t, "offsets", n.log.Offsets(), Offsets{Start: c.segments[0], End: 6, Synced: n.log.Offsets().Synced})
					n.wantIntact()
					ending.end(n)
					n.start()
				}
				equal(t, "next offset", n.add(plain()).BaseOffset, 6)
			})
		}
	}
}

func TestRetentionStopsAtTheFirstSegmentToKeep(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.topic.SegmentBytes = plainBytes
		n.start()
		n.add(stamped(1), plain(), stamped(1))
		n.log.ApplyRetention(3, time.Now())
		n.wantSegments(1, 2)
	})
}

func TestRemovalWaitsForTheDelay(t *testing.T) {
	for name, c := range map[string]struct {
		remove func(n *node) error
		dir    string
	}{
		"segment": {func(n *node) error { return n.log.MoveStart(1) }, dataDir + "/t-0"},
		"topic":   {func(n *node) error { return n.recreate(0) }, dataDir},
	} {
		for _, restart := range []bool{false, true} {
			scenario(t, fmt.Sprint(name, " restart ", restart), func(t testing.TB, n *node) {
				n.topic.FileDeleteDelay = time.Hour
				n.start()
				n.fill(1)
				must(t, c.remove(n))
				pass(time.Hour - 1)
				equal(t, "waiting", len(n.names(c.dir, deletedSuffix)), 1)
				if restart {
					n.stop()
					n.start()
				}
				pass(1)
				equal(t, "waiting", len(n.names(c.dir, deletedSuffix)), 0)
			})
		}
		scenario(t, "a span outlives its "+name, func(t testing.TB, n *node) {
			n.topic.FileDeleteDelay, n.topic.SegmentBytes, n.maxOpenFiles = 0, plainBytes, 1
			n.start()
			n.fill(1)
			batches, err := n.log.Read(ReadRequest{Limit: 1, MaxBytes: plainBytes})
			must(t, err)
			n.fill(4)
			must(t, c.remove(n))
			pass(time.Second)
			n.fill(4)
			got := make([]byte, plainBytes)
			must(t, batches.Span.Fill(got))
			equal(t, "bytes", string(got), string(n.written[0]))
			synctest.Wait()
			used := n.sim.Used()
			batches.Span.Close()
			equal(t, "bytes freed by closing it", used-n.sim.Used(), plainBytes)
			n.stop()
		})
	}
}

func TestRolling(t *testing.T) {
	scenario(t, "by the records' times", func(_ testing.TB, n *node) {
		n.topic.SegmentAge = time.Second
		n.start()
		n.add(stamped(5000), stamped(1), stamped(6000), stamped(6001), stamped(7001), stamped(math.MaxInt64))
		n.wantSegments(0, 3, 5)
	})
	scenario(t, "by the clock without timestamps", func(_ testing.TB, n *node) {
		n.topic.SegmentAge = time.Second
		n.start()
		for range 5 {
			n.add(stamped(noTimestamp))
			pass(400 * time.Millisecond)
		}
		n.wantSegments(0, 3)
	})
	scenario(t, "early by the jitter", func(_ testing.TB, n *node) {
		n.topic.SegmentAge, n.topic.SegmentJitter = time.Hour, time.Hour
		n.start()
		n.add(stamped(0), stamped(1), stamped(time.Hour.Milliseconds()))
		n.wantSegments(0, 2)
	})
	scenario(t, "by the size of the index", func(_ testing.TB, n *node) {
		n.topic.SegmentIndexBytes, n.topic.IndexIntervalBytes = 2*kafkaIndexEntryBytes, 0
		n.start()
		n.fill(7)
		n.wantSegments(0, 3, 6)
	})
	scenario(t, "a batch larger than a segment is refused", func(t testing.TB, n *node) {
		n.topic.SegmentBytes = plainBytes - 1
		n.start()
		_, err := n.log.Append(plain(), time.Now())
		wantError(t, err, kerr.RecordListTooLarge)
	})
}
