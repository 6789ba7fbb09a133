package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	// minHeadroom is the least garbage between two collections. With Go's 4 MiB,
	// small requests would start dozens a second.
	minHeadroom = 16 << 20
	// goMinHeap is the runtime's least heap, which it scales by the percentage too.
	goMinHeap = 4 << 20
	// A process is quiet if it allocates less than quietBytes in a quietInterval.
	quietInterval = 3 * time.Second
	quietBytes    = 512 << 10
	// containerShare leaves the rest of a container's memory to sockets and the page cache.
	containerShare = 0.8
)

type ownsProcessKey struct{}

// owningProcess marks the command that has the process to itself, as one in a test has not.
func owningProcess(ctx context.Context) context.Context {
	return context.WithValue(ctx, ownsProcessKey{}, true)
}

// manageMemory fits Go's collector to a process that runs nodes. GOGC and
// GOMEMLIMIT, where they are set, have the last word.
func manageMemory(ctx context.Context, logger *slog.Logger, broker *config.Broker) {
	if ctx.Value(ownsProcessKey{}) == nil {
		return
	}
	if !broker.Profiling {
		runtime.MemProfileRate = 0
	}
	limitMemory(logger, memlimit.FromCgroup)
	if os.Getenv("GOGC") == "" {
		go pace()
	}
}

func limitMemory(logger *slog.Logger, container memlimit.Provider) {
	_, err := memlimit.Set(memlimit.WithProvider(container), memlimit.WithRatio(containerShare))
	if err != nil && !errors.Is(err, memlimit.ErrNoCgroup) && !errors.Is(err, memlimit.ErrCgroupsNotSupported) {
		logger.Warn("the container's memory limit is unknown; if there is one, set GOMEMLIMIT", "err", err)
	}
}

// heapState is in bytes. Roots are stacks and globals, and scanned is those and the heap's pointers.
type heapState struct{ allocated, live, roots, scanned uint64 }

func readHeap() heapState {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/scan/total:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) uint64 { return samples[i].Value.Uint64() }
	return heapState{allocated: value(0), live: value(1), roots: value(3) - min(value(2), value(3)), scanned: value(3)}
}

// headroom is the garbage that pays for a collection. Go's rule is the size of
// the live heap, but most of a busy node's is buffers, which cost nothing to scan.
func (h heapState) headroom() uint64 { return max(minHeadroom, min(h.scanned, h.live+h.roots)) }

func (h heapState) gcPercent() int {
	return max(int(100*h.headroom()/max(h.live+h.roots, goMinHeap)), 1)
}

// pace sets the headroom after each collection, and returns free memory to the system once work has ended.
func pace() {
	percent := readHeap().gcPercent()
	debug.SetGCPercent(percent)
	ticks := time.Tick(quietInterval)
	var work workWatch
	for collected := nextCollection(); ; {
		select {
		case <-collected:
			collected = nextCollection()
			// A change stops the world, so a small one is not worth making.
			if want := readHeap().gcPercent(); 4*want > 5*percent || 5*want < 4*percent {
				percent = want
				debug.SetGCPercent(percent)
			}
		case <-ticks:
			if h := readHeap(); work.ended(h) {
				// It takes two collections to empty a sync.Pool, which is worth it while they are cheap.
				if h.headroom() == minHeadroom {
					runtime.GC()
				}
				debug.FreeOSMemory()
			}
		}
	}
}

// nextCollection returns a channel that closes after the collector's next run.
func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	runtime.AddCleanup(new(*byte), func(c chan struct{}) { close(c) }, collected)
	return collected
}

// workWatch holds the bytes allocated by its last look, and by the last end of work.
type workWatch struct{ seen, settled uint64 }

// ended is asked once in each quietInterval. A trickle of work ends only as
// often as it fills half of the headroom, so it costs few extra collections.
func (w *workWatch) ended(h heapState) bool {
	quiet := h.allocated-w.seen < quietBytes
	if w.seen = h.allocated; !quiet || h.allocated-w.settled < h.headroom()/2 {
		return false
	}
	w.settled = h.allocated
	return true
}
