package source

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/record"
)

func openedOf(t *testing.T, bytes int) *opened {
	t.Helper()
	b, err := record.Build([]record.Record{{Value: make([]byte, bytes)}}, record.BuildOptions{})
	if err != nil {
		t.Fatal(err)
	}
	records, err := b.Open(0)
	if err != nil {
		t.Fatal(err)
	}
	return &opened{Opened: records}
}

func TestTheCacheKeepsWhatWasUsedLastWithinItsBound(t *testing.T) {
	small, large := openedOf(t, 1000), openedOf(t, 3000)
	c := newCache(3 * small.memoryBytes())
	for i, step := range []struct {
		base  int64
		batch *opened
		err   error
		loads bool
	}{
		{1, small, nil, true}, {2, small, nil, true}, {3, small, nil, true}, {1, small, nil, false},
		{4, small, nil, true}, {1, small, nil, false}, {3, small, nil, false}, {2, small, nil, true},
		{5, large, nil, true}, {5, large, nil, true}, {6, nil, io.EOF, true}, {6, nil, io.EOF, true}, {1, small, nil, false},
	} {
		loaded := false
		got, err := c.get(batchKey{base: step.base}, func() (*opened, error) { loaded = true; return step.batch, step.err })
		if got != step.batch || !errors.Is(err, step.err) || loaded != step.loads || c.bytes > c.limit || len(c.slots) != c.recent.Len() {
			t.Fatalf("step %d: loaded is %v, with the error %v and %d bytes in %d slots", i, loaded, err, c.bytes, len(c.slots))
		}
	}
}

func TestCallersThatMissTogetherLoadOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, batch := newCache(cacheBytes), openedOf(t, 1)
		var loads atomic.Int32
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				got, err := c.get(batchKey{}, func() (*opened, error) {
					loads.Add(1)
					time.Sleep(time.Second)
					return batch, nil
				})
				if got != batch || err != nil {
					t.Errorf("got %v and the error %v", got, err)
				}
			})
		}
		if callers.Wait(); loads.Load() != 1 {
			t.Errorf("the batch was loaded %d times", loads.Load())
		}
	})
}
