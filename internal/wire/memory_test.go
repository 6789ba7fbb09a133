package wire

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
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

func TestIdleBuffersAreReusedAndBounded(t *testing.T) {
	var s spares
	for n := freeBytes + 1; n < 2*maxSpareBytes; n = bufferSize(n) + 1 {
		s.put(s.get(bufferSize(n)))
		if s.bytes > maxSpareBytes {
			t.Fatalf("%d bytes are idle after a frame of %d", s.bytes, n)
		}
	}
	if allocs := testing.AllocsPerRun(10, func() { s.put(s.get(6 << 20)) }); allocs != 0 {
		t.Errorf("a second frame of the same size took %v allocations", allocs)
	}
}
