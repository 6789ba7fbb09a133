package storage

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/record"
)

// history is a log's batches, with the timestamp of each offset.
type history struct {
	batches    []record.Batch
	timestamps []int64
}

// randomHistory has times that creep, go backwards, jump by months and are absent.
func randomHistory(rng *rand.Rand, count int) (h history) {
	const month = int64(30 * 24 * time.Hour / time.Millisecond)
	clock := 600 * month
	for range count {
		times := make([]int64, 1+rng.IntN(4))
		absent := rng.IntN(10) == 0
		for i := range times {
			if clock += rng.Int64N(100) - 40; rng.IntN(200) == 0 {
				clock += pick(rng, -2*month, 3*month)
			}
			if times[i] = clock; absent {
				times[i] = noTimestamp
			}
		}
		h.batches, h.timestamps = append(h.batches, build(nil, rng.IntN(40), times...)), append(h.timestamps, times...)
	}
	return h
}

func (h history) holder(offset int64) int {
	return slices.IndexFunc(h.batches, func(b record.Batch) bool { return b.NextOffset() > offset })
}

// read is what a read gives if it may go on up to the offset stop.
func (h history) read(req ReadRequest, stop int64) (data []byte, next int64) {
	next = req.Offset
	for _, b := range h.batches[h.holder(req.Offset):] {
		if b.NextOffset() > min(req.Limit, stop) || len(data)+len(b) > req.MaxBytes && (len(data) > 0 || !req.AtLeastOne) {
			break
		}
		data, next = append(data, b...), b.NextOffset()
	}
	return data, next
}

func (h history) find(timestamp, start, limit int64) Found {
	for offset := start; offset < limit; offset++ {
		if h.timestamps[offset] >= timestamp {
			return Found{Offset: offset, Timestamp: h.timestamps[offset], LeaderEpoch: h.batches[h.holder(offset)].LeaderEpoch()}
		}
	}
	return NotFound
}

func (h history) compare(n *node, rng *rand.Rand) {
	offsets := n.log.Offsets()
	stops := []int64{offsets.End}
	for _, name := range n.names(n.file(""), segmentSuffix) {
		base, _ := parseSegmentName(name, segmentSuffix)
		stops = append(stops, base)
	}
	slices.Sort(stops)
	for range 60 {
		offset := offsets.Start + rng.Int64N(offsets.End-offsets.Start)
		limit := pick(rng, offsets.End, pick(rng, h.batches...).NextOffset())
		req := ReadRequest{
			Offset: offset, Limit: pick(rng, limit, rng.Int64N(offsets.End)), AtLeastOne: rng.IntN(2) == 0,
			MaxBytes: pick(rng, 0, rng.IntN(400), rng.IntN(50_000), math.MaxInt),
		}
		stop, _ := slices.BinarySearch(stops, offset+1)
		want, wantNext := h.read(req, stops[stop])
		if got, next, err := read(n.log, req); err != nil || next != wantNext || !bytes.Equal(got, want) {
			n.t.Fatalf("%+v gave %d bytes up to %d (%v), want %d up to %d", req, len(got), next, err, len(want), wantNext)
		}

		timestamp := max(pick(rng, h.timestamps...)+rng.Int64N(3)-1, 0)
		found, err := n.log.FindByTime(timestamp, limit)
		must(n.t, err)
		equal(n.t, fmt.Sprintf("time %d in [%d, %d)", timestamp, offsets.Start, limit), found, h.find(timestamp, offsets.Start, limit))

		var latest int64
		for _, timestamp := range h.timestamps[offsets.Start:max(limit, offsets.Start)] {
			latest = max(latest, timestamp)
		}
		found, err = n.log.FindLatestTime(limit)
		must(n.t, err)
		equal(n.t, fmt.Sprintf("latest time in [%d, %d)", offsets.Start, limit), found, h.find(latest, offsets.Start, limit))
	}
}

func TestLayoutChangesNoAnswer(t *testing.T) {
	segmentSizes, intervals := []int64{500, 9000, 70_000, 1 << 30}, []int64{0, 150, 4096, 1 << 30}
	layout := 0
	forSeeds(t, uint64(len(segmentSizes)*len(intervals)), func(n *node, rng *rand.Rand) {
		n.topic.SegmentBytes = segmentSizes[layout%len(segmentSizes)]
		n.topic.IndexIntervalBytes = intervals[layout/len(segmentSizes)%len(intervals)]
		n.topic.SegmentAge = pick(rng, n.topic.SegmentAge, math.MaxInt64, math.MaxInt64)
		layout++
		h := randomHistory(rng, 4*entriesPerPage+100)
		n.start()
		for i, b := range h.batches {
			switch {
			case i == len(h.batches)/2:
				n.stop()
				n.start()
			case rng.IntN(200) == 0:
				n.epoch++
				n.log.BeginEpoch(n.epoch)
			}
			n.add(b)
		}
		h.compare(n, rng)
		for _, end := range []func(){n.kill, n.stop} {
			end()
			n.start()
			h.compare(n, rng)
			offsets := n.log.Offsets()
			must(n.t, n.log.MoveStart(offsets.Start+rng.Int64N((offsets.End-offsets.Start)*3/4)))
			synctest.Wait()
			h.compare(n, rng)
		}
		n.wantIntact()
		equal(n.t, "indexes rebuilt", len(n.journal.with("index is damaged")), 0)
	})
}

func TestReadBounds(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(10)
		must(n.t, n.log.MoveStart(2))
		for _, offset := range []int64{-1, 1, 11} {
			_, err := readOne(n.log, offset)
			wantError(n.t, err, kerr.OffsetOutOfRange)
		}
		// A consumer may be ahead of a new leader's high watermark, and must not be reset.
		for offset := int64(5); offset <= 10; offset++ {
			data, next, err := read(n.log, ReadRequest{Offset: offset, Limit: 5, MaxBytes: 1000, AtLeastOne: true})
			must(n.t, err)
			equal(n.t, "bytes past the limit", len(data), 0)
			equal(n.t, "next offset", next, offset)
		}
	})
}

func TestLatestTimeIgnoresTheTrimmedPartOfABatch(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.add(build(nil, 0, 900, 20, 70, 30), stamped(50))
		must(n.t, n.log.MoveStart(1))
		found, err := n.log.FindLatestTime(5)
		must(n.t, err)
		equal(n.t, "latest", found, Found{Offset: 2, Timestamp: 70, LeaderEpoch: 1})
	})
}

func TestEndOfEpoch(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		for _, epoch := range []int32{2, 4, 5, 7} {
			if n.log.BeginEpoch(epoch); epoch != 4 {
				n.fill(3)
			}
		}
		for asked, want := range map[int32]epochStart{
			NoEpoch: {NoEpoch, NoOffset}, 1: {1, 0}, 2: {2, 3}, 4: {2, 3}, 5: {5, 6}, 6: {5, 6}, 7: {7, 9}, 8: {NoEpoch, NoOffset},
		} {
			epoch, end := n.log.EndOfEpoch(asked)
			equal(n.t, fmt.Sprint("end of epoch ", asked), epochStart{epoch, end}, want)
		}
	})
}
