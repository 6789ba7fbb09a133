package api_test

import (
	"io"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// exchanger returns a round trip that allocates nothing on the client's side.
// Real sockets and files allocate nothing either, unlike simulated ones.
func exchanger(tb testing.TB, req kmsg.Request) func() {
	tb.Helper()
	n := tn.StartOnLoopback(tb, "klamm.durability=replicated")
	n.Create("t", 1)
	n.Write("t", 0, strings.Repeat("x", 100))
	c, frame := n.Dial(), tn.Frame(req, 0)
	tb.Cleanup(c.Hangup)
	c.SendBytes(frame)
	first, err := c.ReadFrame()
	tn.Equal(tb, "error", err, nil)
	reply := make([]byte, 4+len(first))
	return func() {
		_, writeErr := c.Write(frame)
		if _, err := io.ReadFull(c, reply); err != nil || writeErr != nil {
			tb.Fatal(writeErr, err)
		}
	}
}

func smallProduce() kmsg.Request { return tn.Produce("t", 0, -1, tn.Batch(strings.Repeat("x", 100))) }

func TestProduceAllocatesLittleAndNothingForEachRecord(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools at random")
	}
	const want = 1
	for _, req := range []kmsg.Request{smallProduce(), tn.Produce("t", 0, -1, tn.Batch(make([]string, 5000)...))} {
		if got := testing.AllocsPerRun(200, exchanger(t, req)); got > want {
			t.Errorf("a Produce makes %v allocations, want at most %d", got, want)
		}
	}
}

func BenchmarkSmallRequest(b *testing.B) {
	for _, req := range []kmsg.Request{smallProduce(), tn.Fetch("t", tn.From(0, 0))} {
		b.Run(kmsg.NameForKey(req.Key()), func(b *testing.B) {
			exchange := exchanger(b, req)
			b.ReportAllocs()
			for b.Loop() {
				exchange()
			}
		})
	}
}
