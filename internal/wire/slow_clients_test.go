package wire_test

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

var megabyte = strings.Repeat("x", 1_000_000)

func TestIdleAndStalledConnectionsAreClosed(t *testing.T) {
	for _, test := range []struct {
		sent []byte
		want time.Duration
	}{
		{nil, time.Minute},
		{[]byte{0}, 5 * time.Second},
		{claim(100, kmsg.Produce, 20), 5 * time.Second},
		{claim(1<<20, kmsg.Produce, 10_000), 5 * time.Second},
	} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			c := n.Dial()
			c.ExpectSilence(50 * time.Second)
			c.Ping()
			began := time.Now()
			c.SendBytes(test.sent)
			c.ExpectEnd()
			tn.Equal(t, "virtual wait", time.Since(began), test.want)
		}, "connections.max.idle.ms=60000", "klamm.connections.max.stall.ms=5000")
	}
}

func TestSlowClientsAreServedWhileNobodyWaits(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		c := n.Dial()
		for part := range slices.Chunk(tn.Frame(tn.Produce("t", 0, 0, tn.Batch(megabyte)), 0), 100_000) {
			time.Sleep(4 * time.Second)
			c.SendBytes(part)
		}
		synctest.Wait()
		c.Send(tn.Fetch("t", tn.From(0, 0)))
		for range 10 {
			time.Sleep(4 * time.Second)
			_, err := io.CopyN(io.Discard, c, 100_000)
			tn.Equal(t, "error", err, nil)
		}
		tn.Equal(t, "dropped", n.Metric(dropped), 0)
	}, "klamm.connections.max.stall.ms=5000")
}

func TestAClientThatNeverReadsIsCutOffAndHoldsNoFile(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Write("t", 0, megabyte)
		n.Dial().Send(tn.Fetch("t", tn.From(0, 0)))
		synctest.Wait()
		before := n.Disk.Used()
		n.Delete("t")
		time.Sleep(61 * time.Second)
		tn.Equal(t, "dropped", n.Metric(dropped), 1)
		tn.Equal(t, "the segment still takes space", before-n.Disk.Used() < int64(len(megabyte))*9/10, false)
	}, "log.segment.delete.delay.ms=0")
}

func TestWaitingRepliesHoldBackTheirConnectionAndNoMemory(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		syncs, writer, other := n.HoldSyncs("t"), n.Dial(), n.Dial()
		const writes = 200
		for range writes {
			writer.Send(tn.Produce("t", 0, -1, tn.Batch("a")))
		}
		synctest.Wait()
		tn.Equal(t, "stopped reading", n.Metric("klamm_topic_produced_records_total") < writes/2, true)

		other.Send(tn.Produce("t", 0, -1, tn.Batch(megabyte)))
		other.SendBytes(claim(16<<20, kmsg.Metadata, 5000))
		synctest.Wait()
		tn.Equal(t, "memory", n.Metric("klamm_request_memory_bytes"), 0)
		syncs.Release()
		for range writes {
			tn.Code(t, "write", writer.Produced().ErrorCode, nil)
		}
	})
}

func TestHugeClaimsDoNotHoldUpAnOrdinaryProducer(t *testing.T) {
	// With the lower limit, one claim leaves the producer no room until it is cut off.
	for _, limit := range []int{256 << 20, 100 << 20} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			const claimants = 200
			for range claimants {
				n.Dial().SendBytes(claim(100<<20, kmsg.Produce, 5000))
			}
			for range 3 {
				synctest.Wait()
				// Rounding can take a lone frame over the limit.
				tn.Equal(t, "memory is within the limit", n.Metric("klamm_request_memory_bytes") <= max(limit, 125<<20), true)
				began := time.Now()
				n.Write("t", 0, megabyte)
				tn.Equal(t, "waited a virtual second at most", time.Since(began) <= time.Second, true)
			}
			time.Sleep(1500 * time.Millisecond)
			tn.Equal(t, "claimants were cut off", n.Metric(dropped) > 0, true)
		}, fmt.Sprint("queued.max.request.bytes=", limit))
	}
}

func TestUnreadLargeRepliesAreCutOffOnceTheyExceedTheLimit(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		req := tn.CreateTopic("t", 1)
		req.ValidateOnly, req.Topics = true, slices.Repeat(req.Topics, 1500)
		for i := range req.Topics {
			req.Topics[i].Topic = strconv.Itoa(i)
		}
		patient := n.Dial()
		patient.Send(req)
		time.Sleep(10 * time.Second)
		tn.Equal(t, "topics read late", len(tn.Next[*kmsg.CreateTopicsResponse](patient).Topics), 1500)

		for range 5 {
			n.Dial().Send(req)
		}
		time.Sleep(2500 * time.Millisecond)
		tn.Equal(t, "connections cut off", n.Metric(dropped) >= 3, true)
	}, "socket.request.max.bytes=3000000", "queued.max.request.bytes=3000000")
}

func TestLargeWaitingRepliesHoldBackTheirConnectionSooner(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		syncs, c, req := n.HoldSyncs("t"), n.Dial(), tn.Produce("t", 0, -1, tn.Batch("a"))
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, make([]kmsg.ProduceRequestTopicPartition, 3000)...)
		const writes = 10
		for range writes {
			c.Send(req)
		}
		synctest.Wait()
		tn.Equal(t, "stopped reading", n.Metric("klamm_topic_produced_records_total") < writes, true)
		syncs.Release()
		for offset := range int64(writes) {
			tn.Equal(t, "offset", c.Produced().BaseOffset, offset)
		}
	})
}

func TestAClientThatLeavesBeforeItsRepliesIsForgotten(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		syncs, c := n.HoldSyncs("t"), n.Dial()
		for _, value := range []string{"a", "b", "c"} {
			c.Send(tn.Produce("t", 0, -1, tn.Batch(value)))
		}
		c.Hangup()
		synctest.Wait()
		syncs.Release()
		synctest.Wait()
		tn.Equal(t, "connections", n.Metric("klamm_connections"), 1)
		tn.Equal(t, "values", n.Read("t", 0, 0), []string{"a", "b", "c"})
	})
}
