package api_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// Where a batch keeps the fields that tests falsify.
const (
	crcAt, attributesAt, lowAttributesAt = 17, 21, 22
	lastOffsetDeltaAt, maxTimestampAt    = 23, 35
)

// forged overwrites some of a batch, and mends its checksum.
func forged(b record.Batch, at int, with ...byte) record.Batch {
	copy(b[at:], with)
	binary.BigEndian.PutUint32(b[crcAt:], record.UpdateChecksum(0, b[attributesAt:]))
	return b
}

func timed(timestamps ...int64) record.Batch {
	records := make([]record.Record, len(timestamps))
	for i, timestamp := range timestamps {
		records[i].Timestamp = timestamp
	}
	return tn.Build(record.BuildOptions{}, records...)
}

func compressed(codec record.Codec, value string) record.Batch {
	return tn.BatchWith(record.BuildOptions{Codec: codec}, value)
}

func TestRefusedWritesStoreNothingAndNameNoOffset(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Create("__consumer_offsets", 1)
		n.Create("compact", 1, "cleanup.policy=compact")
		n.Create("small", 1, "max.message.bytes=200", "compression.type=uncompressed")
		n.Create("segment", 1, "segment.bytes=1048576", "max.message.bytes=2000000")
		n.Create("stamped", 1, "message.timestamp.type=LogAppendTime")
		to := func(topic string, batch []byte) *kmsg.ProduceRequest { return tn.Produce(topic, 0, -1, batch) }
		damaged := tn.Batch("a")
		damaged[len(damaged)-2] ^= 1
		transactional := tn.BatchWith(record.BuildOptions{Producer: &record.Producer{ID: 1, Transactional: true}}, "a")
		for name, test := range map[string]struct {
			req  *kmsg.ProduceRequest
			want *kerr.Error
		}{
			"acks=2":                  {tn.Produce("t", 0, 2, tn.Batch("a")), kerr.InvalidRequiredAcks},
			"unknown topic":           {to("none", tn.Batch("a")), kerr.UnknownTopicOrPartition},
			"partition past the last": {tn.Produce("t", 1, 1, tn.Batch("a")), kerr.UnknownTopicOrPartition},
			"negative partition":      {tn.Produce("t", -1, 1, tn.Batch("a")), kerr.UnknownTopicOrPartition},
			"no batch":                {to("t", nil), kerr.InvalidRecord},
			"two batches":             {to("t", append(tn.Batch("a"), tn.Batch("b")...)), kerr.InvalidRecord},
			"base offset":             {to("t", forged(tn.Batch("a"), 7, 1)), kerr.InvalidRecord},
			"count at odds":           {to("t", forged(tn.Batch("a"), lastOffsetDeltaAt+3, 5)), kerr.InvalidRecord},
			"control batch":           {to("t", forged(tn.Batch("a"), lowAttributesAt, 0x20)), kerr.InvalidRecord},
			"negative sequence":       {to("t", tn.Sequenced(1, 0, -1, "a")), kerr.InvalidRecord},
			"bad checksum":            {to("t", damaged), kerr.CorruptMessage},
			"too large":               {to("small", tn.Batch(strings.Repeat("a", 200))), kerr.MessageTooLarge},
			"too large once expanded": {to("small", compressed(record.Gzip, strings.Repeat("a", 200))), kerr.MessageTooLarge},
			"larger than a segment":   {to("segment", tn.Batch(strings.Repeat("a", 1<<20))), kerr.RecordListTooLarge},
			"zstd in version 6":       {tn.At(6, to("t", compressed(record.Zstd, "a"))), kerr.UnsupportedCompressionType},
			"no key":                  {to("compact", tn.Batch("a")), kerr.InvalidRecord},
			"time in the future":      {to("t", timed(time.Now().Add(2*time.Hour).UnixMilli())), kerr.InvalidTimestamp},
			"claims the append time":  {to("stamped", forged(tn.Batch("a"), lowAttributesAt, 0x08)), kerr.InvalidTimestamp},
			"internal topic":          {to("__consumer_offsets", tn.Batch("a")), kerr.InvalidTopicException},
			"no transaction":          {to("t", transactional), kerr.TransactionalIDAuthorizationFailed},
		} {
			got := n.Client().Produce(test.req)
			tn.Code(t, name, got.ErrorCode, test.want)
			tn.Equal(t, name, []int64{got.BaseOffset, got.LogAppendTime, got.LogStartOffset}, []int64{-1, -1, -1})
		}
		tn.Equal(t, "bytes stored", n.Metric("klamm_log_size_bytes"), 0)
	})
}

func TestPartitionsOfARequestSucceedOrFailAlone(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2, "cleanup.policy=compact")
		keyed := record.Record{Key: []byte("k"), Timestamp: record.NoTimestamp}
		req := tn.Produce("t", 0, -1, tn.Build(record.BuildOptions{}, keyed, record.Record{}))
		req.Topics = append(req.Topics, tn.Produce("t", 1, -1, tn.Build(record.BuildOptions{}, keyed)).Topics...)
		topics := tn.Do[*kmsg.ProduceResponse](n.Client(), req).Topics
		tn.Equal(t, "culprit", topics[0].Partitions[0].ErrorRecords[0].RelativeOffset, 1)
		tn.Code(t, "keyed record with no time", topics[1].Partitions[0].ErrorCode, nil)
	})
}

func TestAcksZeroIsSilentAndClosesOnFailure(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		c := n.Dial()
		c.Send(tn.Produce("t", 0, 0, tn.Batch("a")))
		tn.Equal(t, "next offset", c.Produce(tn.Produce("t", 0, -1, tn.Batch("b"))).BaseOffset, 1)
		c.Send(tn.Produce("none", 0, 0, tn.Batch("a")))
		c.ExpectEnd()
	})
}

func TestBatchesAreStoredInTheCodecThatTheTopicAsksFor(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("kept", 1)
		n.Create("lz4", 1, "compression.type=lz4")
		for codec := record.None; codec <= record.Zstd; codec++ {
			for topic, want := range map[string]record.Codec{"kept": codec, "lz4": record.LZ4} {
				offset := n.Client().Produce(tn.Produce(topic, 0, -1, compressed(codec, "a"))).BaseOffset
				stored := n.Client().Fetch(tn.Fetch(topic, tn.From(0, offset))).RecordBatches
				tn.Equal(t, "codec", record.Batch(stored).Codec(), want)
				tn.Equal(t, "values", tn.Values(t, stored), []string{"a"})
			}
		}
	})
}

func TestStoredBatchesHaveTheirTrueLatestTime(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("created", 1)
		n.Create("stamped", 1, "message.timestamp.type=LogAppendTime")
		now := time.Now().UnixMilli()
		for topic, want := range map[string][]int64{"created": {-1, 9}, "stamped": {now, now}} {
			unset := forged(timed(5, 9, 7), maxTimestampAt, bytes.Repeat([]byte{0xff}, 8)...)
			reported := n.Client().Produce(tn.Produce(topic, 0, -1, unset)).LogAppendTime
			stored := record.Batch(n.Client().Fetch(tn.Fetch(topic, tn.From(0, 0))).RecordBatches)
			tn.Equal(t, "reported and stored times", []int64{reported, stored.MaxTimestamp()}, want)
			tn.Equal(t, "checksum", stored.Verify(), nil)
		}
	})
}

func TestMinInSyncReplicasIsCappedAtTheReplicaCount(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1, "min.insync.replicas=2")
		n.Write("t", 0, "a")
		tn.Equal(t, "values", n.Read("t", 0, 0), []string{"a"})
	})
}
