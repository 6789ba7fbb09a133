package source_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// fixture is the one partition of topic q.
type fixture struct {
	*source.Log
	t         *testing.T
	n         *tn.Node
	sequences map[int64]int32
}

func run(t *testing.T, test func(*testing.T, *fixture), topicSettings ...string) {
	t.Helper()
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("q", 1, topicSettings...)
		test(t, open(t, n))
	}, "log.cleaner.backoff.ms=500")
}

func keyOf(n *tn.Node) metadata.PartitionKey {
	return metadata.PartitionKey{Topic: n.Image().Topic("q").ID}
}

func open(t *testing.T, n *tn.Node) *fixture {
	t.Helper()
	log, err := source.NewReader(n.Replicas()).Open(keyOf(n))
	wantErr(t, "opening", err, nil)
	return &fixture{Log: log, t: t, n: n, sequences: map[int64]int32{}}
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got the error %v, want %v", what, got, want)
	}
}

// keyed returns a record for each key, with a value that does not compress. The key "-" is null.
func keyed(valueBytes int, keys ...string) (records []record.Record) {
	noise := rand.NewChaCha8([32]byte{})
	for i, key := range keys {
		r := record.Record{
			Timestamp: time.Now().UnixMilli() - int64(i), Value: make([]byte, valueBytes), Headers: []record.Header{{Key: "of", Value: []byte(key)}},
		}
		_, _ = noise.Read(r.Value)
		if key != "-" {
			r.Key = []byte(key)
		}
		records = append(records, r)
	}
	return records
}

func numbered(count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprint("k", i))
	}
	return keys
}

func (f *fixture) write(codec record.Codec, records []record.Record) {
	f.t.Helper()
	tn.Code(f.t, "the write", f.n.Client().Produce(tn.Produce("q", 0, -1, tn.Build(record.BuildOptions{Codec: codec}, records...))).ErrorCode, nil)
}

func (f *fixture) commit(w replica.Write, err error) {
	f.t.Helper()
	wantErr(f.t, "the append", err, nil)
	wantErr(f.t, "the wait", w.Wait(f.t.Context(), time.Now().Add(time.Minute)), nil)
}

// transact writes one record in a producer's transaction.
func (f *fixture) transact(producer int64) {
	f.t.Helper()
	p := f.n.Replica("q")
	guard, err := p.Guard(producer, 0)
	wantErr(f.t, "the guard", err, nil)
	options := record.BuildOptions{Producer: &record.Producer{ID: producer, BaseSequence: f.sequences[producer], Transactional: true}}
	f.sequences[producer]++
	f.commit(p.AppendTransactional(tn.Build(options, keyed(1, "t")...), guard, false, true, time.Now()))
}

func (f *fixture) end(producer int64, commit bool) {
	f.t.Helper()
	f.commit(f.n.Replica("q").AppendMarker(replica.Ending{Marker: record.Marker{ProducerID: producer, Commit: commit}, LeaderEpoch: replica.AnyEpoch}, time.Now()))
}

func all(from int64) source.Scan {
	return source.Scan{From: from, MaxRecords: math.MaxInt, MaxBytes: math.MaxInt}
}

func (f *fixture) scan(want source.Scan) []source.Batch {
	f.t.Helper()
	batches, err := f.Scan(want)
	wantErr(f.t, "the scan", err, nil)
	return batches
}

// outline gives each batch as first-last, with ! if it is to be skipped, and its records' offsets if they are listed.
func (f *fixture) outline(want source.Scan) string {
	f.t.Helper()
	var words []string
	for _, b := range f.scan(want) {
		word := fmt.Sprint(b.First, "-", b.Last)
		if b.Skip {
			word += "!"
		}
		for _, e := range b.Records {
			word += fmt.Sprint(":", e.Offset)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// decompressor is franz-go's, but for zstd: its finalizer must not close a decoder that was made in a bubble.
type decompressor struct{}

var zstdDecoder, _ = zstd.NewReader(nil)

func (decompressor) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecZstd {
		return zstdDecoder.DecodeAll(src, nil)
	}
	return kgo.DefaultDecompressor().Decompress(src, codec)
}

// consume returns what a client finds in a payload, and its size.
func (f *fixture) consume(runs ...source.Run) ([]*kgo.Record, int) {
	f.t.Helper()
	p, err := f.Payload(runs)
	wantErr(f.t, "the payload", err, nil)
	defer p.Close()
	data, err := p.Bytes()
	wantErr(f.t, "its bytes", err, nil)
	tn.Equal(f.t, "their number", len(data), p.Len())
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: data}, decompressor{}, nil)
	wantErr(f.t, "decoding", fetched.Err, nil)
	return fetched.Records, len(data)
}

func (f *fixture) offsets(runs ...source.Run) (offsets []int64) {
	f.t.Helper()
	records, _ := f.consume(runs...)
	for _, r := range records {
		offsets = append(offsets, r.Offset)
	}
	return offsets
}

func between(first, last int64) source.Run { return source.Run{First: first, Last: last} }
