package wire_test

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

const dropped = "klamm_connections_dropped_total"

// claim returns the start of a frame: its size, its key and some zeros.
func claim(size int32, key kmsg.Key, zeros int) []byte {
	start := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, uint32(size)), uint16(key))
	return append(start, make([]byte, zeros)...)
}

func TestBadFramesCostTheirSenderTheConnectionAtOnce(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		began := time.Now()
		bad := [][]byte{
			claim(-1, kmsg.Produce, 0), claim(0, kmsg.Produce, 0), claim(9, kmsg.ApiVersions, 7),
			claim(100<<20+1, kmsg.Produce, 0), claim(1<<20, kmsg.ApiVersions, 0), claim(17<<20, kmsg.Metadata, 0),
			claim(10, -1, 0), claim(10, 9999, 0), claim(10, kmsg.LeaderAndISR, 0),
			[]byte("GET / HTTP/1.1\r\n"), {0x16, 0x03, 0x01, 0x02},
			append(claim(10, kmsg.ApiVersions, 6), 0, 1), // The client id runs past the end.
			tn.RawFrame(kmsg.Metadata.Int16(), 1, []byte{0, 0, 0, 1, 0, 5, 'x'}),
			tn.RawFrame(kmsg.DeleteTopics.Int16(), 0, []byte{0, 0, 0, 1, 0xff, 0xff, 0, 0, 0, 0}), // A null where none may be.
		}
		for _, frame := range bad {
			c := n.Dial()
			c.Send(kmsg.NewPtrApiVersionsRequest())
			c.SendBytes(frame)
			c.Receive()
			c.ExpectEnd()
		}
		synctest.Wait()
		tn.Equal(t, "dropped", n.Metric(dropped), len(bad))
		tn.Equal(t, "virtual wait", time.Since(began), 0)
		n.Client().Ping()
	})
}

func TestTruncatedFramesHaveNoEffectAndHoldNothing(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		frame := tn.Frame(tn.Produce("t", 0, 1, tn.Batch(strings.Repeat("x", 100_000))), 0)
		for _, size := range []int{1, 4, 5, 14, 4096, 4097, len(frame) - 1} {
			c := n.Dial()
			c.SendBytes(frame[:size])
			c.Hangup()
		}
		synctest.Wait()
		tn.Equal(t, "connections", n.Metric("klamm_connections"), 1)
		tn.Equal(t, "memory", n.Metric("klamm_request_memory_bytes"), 0)
		tn.Equal(t, "bytes stored", n.Metric("klamm_log_size_bytes"), 0)
	})
}

func TestFramesOfAnySizeSurviveAnyCutOfTheStream(t *testing.T) {
	for _, piece := range []int{97, 4095, 4096, 1 << 20} {
		tn.Run(t, func(t *testing.T, n *tn.Node) {
			n.Create("t", 1)
			overhead := len(tn.Frame(tn.Produce("t", 0, 1, tn.Batch(strings.Repeat("x", 1000))), 0)) - 1000
			var stream []byte
			var want []string
			for i, size := range []int{200, 4095, 4096, 4097, 200, 32 << 10, 32<<10 + 1, 200, 70_000, 200} {
				want = append(want, strings.Repeat(strconv.Itoa(i), size-overhead))
				stream = append(stream, tn.Frame(tn.Produce("t", 0, 0, tn.Batch(want[i])), 0)...)
			}
			c := n.Dial()
			for part := range slices.Chunk(stream, piece) {
				c.SendBytes(part)
				synctest.Wait()
			}
			tn.Equal(t, "values are as sent", slices.Equal(n.Read("t", 0, 0), want), true)
		})
	}
}

func TestABadRequestWaitsForEarlierReplies(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		syncs, c := n.HoldSyncs("t"), n.Dial()
		c.Send(tn.Produce("t", 0, -1, tn.Batch("a")))
		c.SendBytes(claim(-1, 0, 0))
		c.ExpectSilence(time.Second)
		syncs.Release()
		tn.Code(t, "write", c.Produced().ErrorCode, nil)
		c.ExpectEnd()
	})
}

func TestLargeFetchesCrossARealSocketWhole(t *testing.T) {
	n := tn.StartOnLoopback(t, "klamm.durability=replicated", "socket.send.buffer.bytes=65536")
	n.Create("t", 3)
	values := []string{strings.Repeat("abcdefg", 140_000), "small", strings.Repeat("hij", 300_000)}
	for i, value := range values {
		n.Write("t", int32(i), "skipped")
		n.Write("t", int32(i), value)
	}
	// Both readers share the files' descriptors, and neither reply fits its socket.
	readers := []*tn.Conn{n.Dial(), n.Dial()}
	for _, c := range readers {
		c.Send(tn.Fetch("t", tn.From(0, 1), tn.From(1, 1), tn.From(2, 1)))
	}
	for _, c := range readers {
		var got []string
		for _, p := range tn.Next[*kmsg.FetchResponse](c).Topics[0].Partitions {
			got = append(got, tn.Values(t, p.RecordBatches)...)
		}
		tn.Equal(t, "values are as written", slices.Equal(got, values), true)
		c.Hangup()
	}
}
