package wire_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const replyMemory = "klamm_reply_memory_bytes"

// copiedFetch writes to many partitions so little that a reply copies it, and returns the fetch of it all.
func copiedFetch(n *tn.Node) (req *kmsg.FetchRequest, values []string) {
	const partitions = 20
	n.Create("t", partitions)
	var from []kmsg.FetchRequestTopicPartition
	for p := range int32(partitions) {
		values, from = append(values, strings.Repeat(string('a'+p), 2000+1400*int(p))), append(from, tn.From(p, 0))
		n.Write("t", p, values[p])
	}
	return tn.Fetch("t", from...), values
}

func TestUnreadFetchesStopCopyingAndArriveWhole(t *testing.T) {
	const limit = 4 << 20
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		req, values := copiedFetch(n)
		var readers []*tn.Conn
		for range 30 {
			c := n.Dial()
			readers = append(readers, c)
			c.Send(req)
			synctest.Wait()
		}
		time.Sleep(5 * time.Second)
		tn.Equal(t, "memory is counted, and within the limit", n.Metric(replyMemory) > limit/2 && n.Metric(replyMemory) <= limit, true)
		for _, c := range readers {
			var got []string
			for _, p := range tn.Next[*kmsg.FetchResponse](c).Topics[0].Partitions {
				got = append(got, tn.Values(t, p.RecordBatches)...)
			}
			tn.Equal(t, "values are as written", slices.Equal(got, values), true)
		}
		synctest.Wait()
		tn.Equal(t, "memory afterwards", n.Metric(replyMemory), 0)
	}, "socket.request.max.bytes=4194304", "queued.max.request.bytes=4194304")
}

func TestLongPollsDoNotInheritTheMemoryOfEarlierReplies(t *testing.T) {
	liveBytes := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		const polls = 50
		req, _ := copiedFetch(n)
		poll := tn.Fetch("t", tn.From(0, 1))
		poll.MaxWaitMillis = 5000
		before := liveBytes()
		for range polls {
			n.Client().Fetch(req)
			n.Dial().Send(poll)
			synctest.Wait()
		}
		if each := (liveBytes() - before) / polls; each > 100<<10 {
			t.Errorf("a waiting fetch holds %d bytes", each)
		}
	})
}

func TestWaitingRepliesOfAllConnectionsShareOneLimit(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		syncs, req := n.HoldSyncs("t"), tn.Produce("t", 0, -1, tn.Batch("a"))
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, make([]kmsg.ProduceRequestTopicPartition, 200)...)
		const writers, writes = 8, 20
		var conns []*tn.Conn
		for range writers {
			c := n.Dial()
			conns = append(conns, c)
			for range writes {
				c.Send(req)
			}
			synctest.Wait()
		}
		tn.Equal(t, "memory is within the limit", n.Metric(replyMemory) <= 2<<20, true)
		syncs.Release()
		for _, c := range slices.Repeat(conns, writes) {
			tn.Code(t, "write", c.Produced().ErrorCode, nil)
		}
		tn.Equal(t, "records", n.Metric("klamm_topic_produced_records_total"), writers*writes)
	}, "socket.request.max.bytes=2097152", "queued.max.request.bytes=2097152")
}
