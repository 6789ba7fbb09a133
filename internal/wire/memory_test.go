package wire

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestBudgetServesTheSmallestWaiterFirstAndForgetsThoseThatLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &budget{limit: 10}
		if err := b.acquire(t.Context(), 12); err != nil {
			t.Fatalf("a lone claim over the limit: %v", err)
		}
		gone, leave := context.WithCancel(t.Context())
		leave()
		if err := b.acquire(gone, 1); !errors.Is(err, context.Canceled) {
			t.Fatalf("a claim that gave up: %v", err)
		}
		granted := make(chan int64)
		for _, bytes := range []int64{9, 6, 7} {
			go func() {
				if b.acquire(t.Context(), bytes) == nil {
					granted <- bytes
				}
			}()
			synctest.Wait()
		}
		var order []int64
		for b.release(12); len(order) < 3; b.release(order[len(order)-1]) {
			order = append(order, <-granted)
		}
		if used, contended := b.state(); !slices.Equal(order, []int64{6, 7, 9}) || used != 0 || contended {
			t.Errorf("granted %v, leaving %d in use and contended=%t", order, used, contended)
		}
	})
}

func TestBuffersFitTheirFrames(t *testing.T) {
	for n := freeBytes; n < 1<<31; n += n / 16 {
		for _, frame := range []int{n + 1, bufferSize(n + 1), bufferSize(n+1) + 1} {
			if size := bufferSize(frame); size < frame || size > frame+frame/4 || bufferSize(size) != size {
				t.Fatalf("a frame of %d bytes gets a buffer of %d", frame, size)
			}
		}
	}
}

func TestSizeClassesNumberEverySparedSize(t *testing.T) {
	size := freeBytes
	for class := range sparedSizes {
		if size = bufferSize(size + 1); sizeClass(size) != class || classSize(class) != size {
			t.Fatalf("class %d has the size %d, and the size %d has class %d", class, classSize(class), size, sizeClass(size))
		}
	}
	if size != maxSparedSize {
		t.Errorf("the last class has the size %d", size)
	}
}

func TestIdleBuffersAreReusedAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s spares
		for n := freeBytes + 1; n < maxSpareBytes; n = bufferSize(n) + 1 {
			s.put(s.get(bufferSize(n)))
			if s.bytes.Load() > maxSpareBytes {
				t.Fatalf("%d bytes are idle after a frame of %d", s.bytes.Load(), n)
			}
		}
		s.put(s.get(1 << 20))
		if allocs := testing.AllocsPerRun(10, func() {
			time.Sleep(spareInterval / 2)
			s.put(s.get(1 << 20))
			s.put(s.get(640 << 10))
		}); allocs > 1 { // The timer's.
			t.Errorf("frames that fit an idle buffer took %v allocations", allocs)
		}
		if idle := s.bytes.Load(); idle > 3<<20 {
			t.Errorf("%d bytes are kept for frames of 1 MiB", idle)
		}
		time.Sleep(2*spareInterval + time.Millisecond)
		if idle := s.bytes.Load(); idle != 0 || s.aging.Load() {
			t.Errorf("after the last frame %d bytes are kept, and aging=%t", idle, s.aging.Load())
		}
	})
}

func TestAHugeBufferIsReusedButNotKept(t *testing.T) {
	var s spares
	size := bufferSize(maxSparedSize + 1)
	first := s.get(size)
	s.put(first)
	if second, third := s.get(size), s.get(size); &second[0] != &first[0] || &third[0] == &first[0] {
		t.Fatal("an idle huge buffer must serve exactly one frame")
	}
	s.put(first)
	if runtime.GC(); s.huge[0].first.Value() != nil {
		t.Error("a huge buffer outlived a collection")
	}
}

// A lost wake-up ends the bubble in a deadlock.
func TestContendersShareNeitherBuffersNorMoreThanTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s spares
		var contenders sync.WaitGroup
		b := &budget{limit: 512 << 10}
		for id := range byte(8) {
			contenders.Go(func() {
				rng := rand.New(rand.NewPCG(1, uint64(id)))
				for range 3000 {
					size := bufferSize(freeBytes + 1 + rng.IntN(300<<10))
					err := b.acquire(t.Context(), int64(size))
					buffer := s.get(size)
					buffer[0] = id
					runtime.Gosched()
					if used, _ := b.state(); err != nil || used > b.limit || buffer[0] != id || len(buffer) != size {
						t.Errorf("contender %d has %d of %d bytes, marked by %d, with %d in use: %v", id, len(buffer), size, buffer[0], used, err)
					}
					s.put(buffer)
					b.release(int64(size))
				}
			})
		}
		contenders.Wait()
		time.Sleep(3 * spareInterval)
		if used, contended := b.state(); used != 0 || contended || s.bytes.Load() != 0 {
			t.Errorf("%d bytes are in use and %d idle, and contended=%t", used, s.bytes.Load(), contended)
		}
	})
}

func BenchmarkFrameMemory(b *testing.B) {
	const size = 64 << 10
	memory, s := &budget{limit: 256 << 20}, new(spares)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() && memory.acquire(b.Context(), size) == nil {
			s.put(s.get(size))
			memory.release(size)
		}
	})
}
