package tier

import (
	"bytes"
	"io"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/storage"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

const (
	testChunkBytes = 8 << 10
	latency        = 50 * time.Millisecond
)

// coldFixture has about 130 chunks in a slow store.
func coldFixture(t *testing.T, segmentBytes, cacheBytes int64, test func(*fixture)) {
	t.Helper()
	withFixture(t, segmentBytes, func(f *fixture) {
		f.fill(1000, 1000)
		f.fill(1, int(segmentBytes))
		f.uploadAll()
		f.restart(cacheBytes, 256, testChunkBytes)
		f.store.SetFaults(objectstest.Faults{Delay: latency})
		test(f)
	})
}

func TestASequentialReaderIsReadAheadOf(t *testing.T) {
	for _, segmentBytes := range []int64{testChunkBytes, 20 * testChunkBytes} {
		coldFixture(t, segmentBytes, 64*testChunkBytes, func(f *fixture) {
			began, before := time.Now(), f.store.Calls()
			f.consume(0, 1000, 3000)
			gets, waits := f.store.Calls().Gets-before.Gets, int(time.Since(began)/latency)
			if got := f.store.Calls().GotBytes - before.GotBytes; waits > gets/4 || got > f.chain().Bytes()*12/10 {
				f.t.Errorf("with segments of %d bytes, %d requests for %d bytes took as long as %d", segmentBytes, gets, got, waits)
			}
		})
	}
}

func TestCompetingReadersTakeTurnsInASmallCache(t *testing.T) {
	const readers, cacheBytes = 25, 8 * testChunkBytes
	coldFixture(t, 5*testChunkBytes, cacheBytes, func(f *fixture) {
		before := f.store.Calls().GotBytes
		var all sync.WaitGroup
		for i := range int64(readers) {
			all.Go(func() {
				for offset := i * 40; offset < (i+1)*40; offset += 2 {
					f.consume(offset, offset+2, 3000)
					if used, _ := f.cached(); used > cacheBytes+3*testChunkBytes {
						f.t.Errorf("the cache has %d bytes", used)
					}
					time.Sleep(time.Millisecond)
				}
			})
		}
		all.Wait()
		if got := f.store.Calls().GotBytes - before; got > f.chain().Bytes()*2 {
			f.t.Errorf("%d bytes were fetched for %d", got, f.chain().Bytes())
		}
	})
}

func TestOpenSpansStayValidAndStarveNobody(t *testing.T) {
	const cacheBytes = 8 * testChunkBytes
	coldFixture(t, 20*testChunkBytes, cacheBytes, func(f *fixture) {
		open := map[int64]storage.Batches{}
		for offset := int64(0); offset < 1000; offset += 25 {
			batches, _, err := f.tier.Read(f.t.Context(), f.place, f.chain(), storage.ReadRequest{Offset: offset, Limit: 1000, MaxBytes: 3000}, false)
			f.must(err)
			open[offset] = batches
		}
		f.consume(0, 1000, 3000)
		if _, held := f.cached(); held == 0 || held > cacheBytes/2+testChunkBytes {
			f.t.Errorf("spans hold %d bytes", held)
		}
		f.tier.Close()
		for offset, batches := range open {
			if !bytes.Equal(f.drain(batches), f.local(offset, batches.Next)) {
				f.t.Errorf("the span at %d has changed", offset)
			}
		}
	})
}

func TestTransfersKeepToTheirRates(t *testing.T) {
	withFixture(t, 10_000, func(f *fixture) {
		f.broker.Tier.CopyBytesPerSecond, f.broker.Tier.FetchBytesPerSecond = 10_000, 5000
		f.fill(100, 930)
		began := time.Now()
		f.uploadAll()
		uploaded := time.Now()
		f.consume(0, f.chain().End(), 3000)
		if up, down := uploaded.Sub(began).Seconds(), time.Since(uploaded).Seconds(); up < 8 || up > 10 || down < 17 || down > 22 {
			f.t.Errorf("%d bytes went up in %.1f s, and down in %.1f s", f.chain().Bytes(), up, down)
		}
	})
}

// BenchmarkColdRead compares a consumer's reads with plain requests for the same objects.
func BenchmarkColdRead(b *testing.B) {
	f := newFixture(b, 32<<20)
	f.restart(64<<20, blockBytes, maxChunkBytes)
	f.fill(8200, 16_000)
	f.uploadAll()
	chain := f.chain()
	b.Run("get", func(b *testing.B) {
		b.SetBytes(chain.Bytes())
		for buffer := make([]byte, 32<<20); b.Loop(); {
			for s := range chain.From(0) {
				f.must(f.store.Get(b.Context(), f.place.name(s, LogSuffix), 0, buffer[:s.Size]))
			}
		}
	})
	b.Run("tier", func(b *testing.B) {
		b.SetBytes(chain.Bytes())
		for b.Loop() {
			for req := (storage.ReadRequest{Limit: math.MaxInt64, MaxBytes: 1 << 20}); req.Offset < chain.End(); {
				batches, _, err := f.tier.Read(b.Context(), f.place, chain, req, false)
				f.must(err)
				_, err = batches.Span.WriteTo(io.Discard)
				f.must(err)
				batches.Span.Close()
				req.Offset = batches.Next
			}
		}
	})
}
