package api_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestHugeCountsCloseTheConnectionBeforeDecoding(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		for name, frame := range map[string][]byte{
			"claimed": tn.RawFrame(kmsg.Metadata.Int16(), 1, []byte{0x7f, 0xff, 0xff, 0xff}),
			"present": tn.Frame(&kmsg.MetadataRequest{Version: 1, Topics: make([]kmsg.MetadataRequestTopic, 600_000)}, 0),
			"nested":  tn.Frame(describeProducers("t", make([]int32, 600_000)...), 0),
			"string":  tn.Frame(tn.Produce(strings.Repeat("t", 2<<20), 0, 1, nil), 0),
		} {
			c := n.Dial()
			allocated := allocatedBy(func() {
				c.SendBytes(frame)
				c.ExpectEnd()
			})
			if allocated > 2*len(frame)+2<<20 {
				t.Errorf("%s: a request of %d bytes allocated %d", name, len(frame), allocated)
			}
		}
		n.Client().Ping()
	})
}

func TestSmallRequestsCannotAskForHugeReplies(t *testing.T) {
	const repeats = 4000 // Just too few to need a part of the budget.
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 500)
		for id := range int64(500) {
			n.Client().Produce(tn.Produce("t", 0, 1, tn.Sequenced(id, 0, 0, "a")))
		}
		settings, indexes := describeConfigs(kmsg.ConfigResourceTypeBroker, "1"), make([]int32, repeats)
		settings.Resources = slices.Repeat(settings.Resources, repeats)
		for name, req := range map[string]kmsg.Request{
			"settings":   settings,
			"producers":  describeProducers("t", indexes...),
			"messages":   describeProducers(strings.Repeat("\x00", 249), indexes...),
			"partitions": metadataOf(slices.Repeat([]string{"t"}, repeats)...),
			"records":    tn.Fetch("t", slices.Repeat([]kmsg.FetchRequestTopicPartition{tn.From(0, 0)}, repeats)...),
		} {
			c, replyBytes := n.Dial(), 0
			allocated := allocatedBy(func() {
				c.Send(req)
				reply, err := c.ReadFrame()
				tn.Equal(t, "error", err, nil)
				replyBytes = len(reply)
			})
			if replyBytes > 512<<10 || allocated > 16<<20 {
				t.Errorf("%s: the reply has %d bytes, and %d were allocated", name, replyBytes, allocated)
			}
		}
	})
}

func TestHeavyRequestsAreServedAndGiveTheirBudgetBack(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		req := describeConfigs(kmsg.ConfigResourceTypeTopic, "t")
		req.Resources = slices.Repeat(req.Resources, 10_000) // Each takes half of the budget.
		for range 3 {
			tn.Equal(t, "policy", settingsIn(n, req)["cleanup.policy"], "delete DEFAULT_CONFIG")
		}
		poll := tn.Fetch("t", slices.Repeat([]kmsg.FetchRequestTopicPartition{tn.From(0, 0)}, 5000)...)
		poll.MaxWaitMillis = 60_000
		began := time.Now()
		tn.Code(t, "poll", n.Client().Fetch(poll).ErrorCode, nil)
		tn.Equal(t, "virtual wait", time.Since(began), time.Second)
	})
}

func TestLongListingsTakeTurnsAndAreAllAnswered(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1000)
		var clients []*tn.Conn
		for range runtime.GOMAXPROCS(0) + 1 {
			c := n.Dial()
			c.Send(&kmsg.MetadataRequest{Version: 7})
			c.Send(metadataOf("t"))
			clients = append(clients, c)
		}
		// The last is read first, so a turn must not last until its reply has been.
		for _, c := range slices.Backward(slices.Repeat(clients, 2)) {
			tn.Equal(t, "partitions", len(tn.Next[*kmsg.MetadataResponse](c).Topics[0].Partitions), 1000)
		}
	})
}
