package cli

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// scriptedBroker holds topic "t" with one partition, in a state that a healthy
// broker cannot be brought to on demand.
type scriptedBroker struct {
	advertisedPort int // Zero for the real one.
	batches        []kmsg.RecordBatch
	end            int64
	fetchErr       *kerr.Error // The answer to a fetch past the batches.
	produceErr     *kerr.Error // Nil for no answer at all.
}

func listenLoopback(t *testing.T) (net.Listener, int) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	address, _ := listener.Addr().(*net.TCPAddr)
	return listener, address.Port
}

// serveLoopback hands each connection to handle, and closes it afterwards.
func serveLoopback(t *testing.T, handle func(conn net.Conn, port int)) (address string, port int) {
	t.Helper()
	var handlers sync.WaitGroup
	t.Cleanup(handlers.Wait)
	listener, port := listenLoopback(t)
	handlers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			handlers.Go(func() {
				handle(conn, port)
				_ = conn.Close()
			})
		}
	})
	return listener.Addr().String(), port
}

func (b scriptedBroker) start(t *testing.T) shell {
	t.Helper()
	address, _ := serveLoopback(t, b.serve)
	return shell{t, address}
}

func (b scriptedBroker) serve(conn net.Conn, port int) {
	if b.advertisedPort == 0 {
		b.advertisedPort = port
	}
	for {
		var size [4]byte
		if _, err := io.ReadFull(conn, size[:]); err != nil {
			return
		}
		frame := make([]byte, binary.BigEndian.Uint32(size[:]))
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		req := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(frame)))
		req.SetVersion(int16(binary.BigEndian.Uint16(frame[2:])))
		// Only ApiVersions comes in a flexible version, and its body goes unused.
		if !req.IsFlexible() && req.ReadFrom(frame[10+binary.BigEndian.Uint16(frame[8:]):]) != nil {
			return
		}
		if resp := b.answer(req); resp != nil {
			reply := resp.AppendTo(append(size[:], frame[4:8]...))
			binary.BigEndian.PutUint32(reply, uint32(len(reply)-len(size)))
			_, _ = conn.Write(reply)
		}
	}
}

func (b scriptedBroker) answer(req kmsg.Request) kmsg.Response {
	answer := req.ResponseKind()
	switch resp := answer.(type) {
	case *kmsg.ApiVersionsResponse:
		for key, version := range map[kmsg.Key]int16{
			kmsg.Produce: 7, kmsg.Fetch: 6, kmsg.ListOffsets: 3, kmsg.Metadata: 6, kmsg.InitProducerID: 1, kmsg.ApiVersions: 3,
		} {
			resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MaxVersion: version})
		}
	case *kmsg.MetadataResponse:
		resp.Brokers = []kmsg.MetadataResponseBroker{{NodeID: 1, Host: "127.0.0.1", Port: int32(b.advertisedPort)}}
		resp.Topics = []kmsg.MetadataResponseTopic{{Topic: new("t"), Partitions: []kmsg.MetadataResponseTopicPartition{{Leader: 1}}}}
	case *kmsg.InitProducerIDResponse:
		resp.ProducerID = 1
	case *kmsg.ListOffsetsResponse:
		var partition kmsg.ListOffsetsResponseTopicPartition
		if list, _ := req.(*kmsg.ListOffsetsRequest); list.Topics[0].Partitions[0].Timestamp == -1 {
			partition.Offset = b.end
		}
		resp.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "t", Partitions: []kmsg.ListOffsetsResponseTopicPartition{partition}}}
	case *kmsg.FetchResponse:
		fetch, _ := req.(*kmsg.FetchRequest)
		partition := b.fetch(fetch.Topics[0].Partitions[0].FetchOffset)
		if partition.ErrorCode == 0 && partition.RecordBatches == nil && fetch.MaxWaitMillis > 0 {
			return nil // A long poll that outlasts the test.
		}
		resp.Topics = []kmsg.FetchResponseTopic{{Topic: "t", Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
	case *kmsg.ProduceResponse:
		if b.produceErr == nil {
			return nil
		}
		resp.Topics = []kmsg.ProduceResponseTopic{{Topic: "t", Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: b.produceErr.Code}}}}
	}
	return answer
}

func (b scriptedBroker) fetch(offset int64) kmsg.FetchResponseTopicPartition {
	partition := kmsg.NewFetchResponseTopicPartition()
	partition.HighWatermark, partition.LastStableOffset = b.end, b.end
	for _, batch := range b.batches {
		if batch.FirstOffset+int64(batch.LastOffsetDelta) >= offset {
			partition.RecordBatches = batch.AppendTo(partition.RecordBatches)
		}
	}
	if partition.RecordBatches == nil && b.fetchErr != nil {
		partition.ErrorCode = b.fetchErr.Code
	}
	return partition
}

const controlBatch = 0x30 // The transactional and control attributes.

// scriptedBatch covers offsets first to last, with the values at the front.
func scriptedBatch(first, last int64, attributes int16, values ...string) kmsg.RecordBatch {
	batch := kmsg.RecordBatch{
		FirstOffset: first, LastOffsetDelta: int32(last - first), Magic: 2, Attributes: attributes, NumRecords: int32(len(values)),
	}
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), Value: []byte(value)}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	const lengthEnd, crcEnd = 12, 21
	encoded := batch.AppendTo(nil)
	batch.Length = int32(len(encoded) - lengthEnd)
	batch.CRC = int32(crc32.Checksum(encoded[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}
