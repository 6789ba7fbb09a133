package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const now = 1_700_000_000_000

var (
	compressedCodecs = []Codec{Gzip, Snappy, LZ4, Zstd}
	allCodecs        = []Codec{None, Gzip, Snappy, LZ4, Zstd}
)

// fataler is what *testing.T, *testing.B and *rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func lenient() *Rules {
	return &Rules{MaxBatchBytes: math.MaxInt32, TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: math.MaxInt64}
}

func recompressTo(codec Codec) *Rules {
	rules := lenient()
	rules.Recompress, rules.Codec = true, codec
	return rules
}

func values(texts ...string) []Record {
	records := make([]Record, len(texts))
	for i, text := range texts {
		records[i] = Record{Offset: int64(i), Timestamp: now, Value: []byte(text)}
	}
	return records
}

func mustBuild(t fataler, codec Codec, records []Record) Batch {
	t.Helper()
	b, err := Build(records, BuildOptions{Codec: codec})
	if err != nil {
		t.Fatalf("Build: %v", err)
	}
	return b
}

func mustValidate(t fataler, b Batch, rules *Rules) Batch {
	t.Helper()
	b, err := Validate(b, rules, now)
	if err != nil {
		t.Fatalf("Validate: %v", err)
	}
	return b
}

// wrap returns a batch of count records around a payload that is already in codec.
func wrap(codec Codec, count int32, payload []byte) Batch {
	return encodeBatch(kmsg.RecordBatch{
		Attributes: int16(codec), NumRecords: count, LastOffsetDelta: count - 1, Records: payload,
		FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	})
}

// encodeBatch uses nothing from this package, so that it can serve as a reference.
func encodeBatch(b kmsg.RecordBatch) Batch {
	b.Magic, b.Length = 2, int32(49+len(b.Records))
	raw := b.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

// franzBatch encodes records, with the offsets they have, as franz-go would.
func franzBatch(t fataler, codec Codec, records []Record) Batch {
	t.Helper()
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Attributes: int16(codec), NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
		FirstTimestamp: records[0].Timestamp, MaxTimestamp: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for _, r := range records {
		b.MaxTimestamp = max(b.MaxTimestamp, r.Timestamp)
		encoded := kmsg.Record{TimestampDelta64: r.Timestamp - b.FirstTimestamp, OffsetDelta: int32(r.Offset), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			encoded.Headers = append(encoded.Headers, kmsg.Header{Key: h.Key, Value: h.Value})
		}
		encoded.Length = int32(len(encoded.AppendTo(nil)) - 1)
		b.Records = encoded.AppendTo(b.Records)
	}
	b.Records = franzCompress(t, codec, b.Records)
	return encodeBatch(b)
}

var franzCompressors = func() map[Codec]kgo.Compressor {
	compressors := make(map[Codec]kgo.Compressor)
	for codec, option := range map[Codec]kgo.CompressionCodec{
		Gzip: kgo.GzipCompression(), Snappy: kgo.SnappyCompression(), LZ4: kgo.Lz4Compression(), Zstd: kgo.ZstdCompression(),
	} {
		compressor, err := kgo.DefaultCompressor(option)
		if err != nil {
			panic(err)
		}
		compressors[codec] = compressor
	}
	return compressors
}()

func franzCompress(t fataler, codec Codec, plain []byte) []byte {
	t.Helper()
	if codec == None {
		return plain
	}
	out, used := franzCompressors[codec].Compress(new(bytes.Buffer), plain)
	if Codec(used) != codec {
		t.Fatalf("franz-go compressed with %d, want %s", used, codec)
	}
	return out
}

var franzDecompressor = kgo.DefaultDecompressor()

// franzRecords decodes b as a franz-go consumer does.
func franzRecords(t fataler, b Batch) []Record {
	t.Helper()
	response := kmsg.FetchResponseTopicPartition{RecordBatches: b}
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &response, franzDecompressor, nil)
	if fetched.Err != nil {
		t.Fatalf("franz-go: %v", fetched.Err)
	}
	var records []Record
	for _, r := range fetched.Records {
		record := Record{Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, Header(h))
		}
		records = append(records, record)
	}
	return records
}

func collect(t fataler, b Batch) []Record {
	t.Helper()
	var records []Record
	for r, err := range b.Records(0) {
		if err != nil {
			t.Fatalf("Records: %v", err)
		}
		r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
		for i := range r.Headers {
			r.Headers[i].Value = bytes.Clone(r.Headers[i].Value)
		}
		records = append(records, r)
	}
	return records
}

func wantRecords(t fataler, got, want []Record) {
	t.Helper()
	same := func(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }
	if len(got) != len(want) {
		t.Fatalf("got %d records, want %d", len(got), len(want))
	}
	for i, g := range got {
		w := want[i]
		sameHeaders := slices.EqualFunc(g.Headers, w.Headers, func(a, b Header) bool { return a.Key == b.Key && same(a.Value, b.Value) })
		if g.Offset != w.Offset || g.Timestamp != w.Timestamp || !same(g.Key, w.Key) || !same(g.Value, w.Value) || !sameHeaders {
			t.Fatalf("record %d is %#.40v, want %#.40v", i, g, w)
		}
	}
}

// wantCode checks err's code, where a nil code stands for success.
func wantCode(t fataler, err error, code *kerr.Error) {
	t.Helper()
	if code == nil && err != nil || code != nil && !errors.Is(err, code) {
		t.Fatalf("got error %v, want %v", err, code)
	}
}

func varints(numbers ...int64) []byte {
	var out []byte
	for _, n := range numbers {
		out = binary.AppendVarint(out, n)
	}
	return out
}

// sized puts a record's length before its parts.
func sized(parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(varints(int64(len(body))), body...)
}
