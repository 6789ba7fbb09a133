package cli

import (
	"bytes"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestHeadroomFollowsWhatTheCollectorMustScan(t *testing.T) {
	const mib = 1 << 20
	for name, test := range map[string]struct {
		heap heapState
		want int
	}{
		"before the first collection": {heapState{scanned: 30 * mib}, 400},
		"a tiny heap":                 {heapState{live: 2 * mib, scanned: mib}, 400},
		"large requests":              {heapState{live: 256 * mib, scanned: 2 * mib}, 6},
		"a huge budget in use":        {heapState{live: 8192 * mib, scanned: 2 * mib}, 1},
		"many partitions":             {heapState{live: 200 * mib, scanned: 180 * mib}, 90},
		"many connections":            {heapState{live: 60 * mib, roots: 40 * mib, scanned: 50 * mib}, 50},
	} {
		if got := test.heap.gcPercent(); got != test.want {
			t.Errorf("%s: the percentage is %d, want %d", name, got, test.want)
		}
	}
}

func TestTheHeapIsReadAfterACollection(t *testing.T) {
	const size = 32 << 20
	buffer, collected := make([]byte, size), nextCollection()
	runtime.GC()
	<-collected
	if h := readHeap(); h.live < size || h.allocated < h.live || h.roots == 0 || h.scanned > h.live+h.roots-size/2 {
		t.Errorf("with a buffer of %d bytes, the heap is %+v", size, h)
	}
	runtime.KeepAlive(buffer)
}

func TestMemoryIsReturnedOnceAfterEachSpellOfWork(t *testing.T) {
	var w workWatch
	var h heapState
	for i, step := range []struct {
		allocates uint64
		want      bool
	}{{1 << 20, false}, {0, false}, {100 << 20, false}, {1 << 20, false}, {1000, true}, {1000, false}, {20 << 20, false}, {0, true}} {
		if h.allocated += step.allocates; w.ended(h) != step.want {
			t.Errorf("step %d: the end of work is not %t", i, step.want)
		}
	}
}

func TestTheCollectorLearnsAContainersLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for name, test := range map[string]struct {
		variable string
		err      error
		want     int64
		warns    bool
	}{
		"a limit":       {want: 80 << 30},
		"GOMEMLIMIT":    {variable: "off", want: math.MaxInt64},
		"no limit":      {err: memlimit.ErrNoLimit, want: math.MaxInt64},
		"no cgroups":    {err: memlimit.ErrCgroupsNotSupported, want: math.MaxInt64},
		"a failed read": {err: errors.New("permission denied"), want: math.MaxInt64, warns: true},
	} {
		t.Setenv("GOMEMLIMIT", test.variable)
		debug.SetMemoryLimit(math.MaxInt64)
		var log bytes.Buffer
		limitMemory(slog.New(slog.NewTextHandler(&log, nil)), func() (uint64, error) { return 100 << 30, test.err })
		if got := debug.SetMemoryLimit(-1); got != test.want || strings.Contains(log.String(), "WARN") != test.warns {
			t.Errorf("%s: the limit is %d, want %d; the log has %q", name, got, test.want, &log)
		}
	}
}
