package record

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// orderEvents returns n bytes of JSON, a third of it random digits.
func orderEvents(n int) []byte {
	random := rand.New(rand.NewPCG(1, 1))
	var text []byte
	for len(text) < n {
		text = fmt.Appendf(text, `{"order":%d,"customer":"c-%05d","status":%q,"cents":%d,"trace":"%016x"}`,
			len(text), random.IntN(50000), []string{"placed", "paid", "shipped"}[random.IntN(3)], random.IntN(100000), random.Uint64())
	}
	return text[:n]
}

func eventRecords(text []byte, recordBytes int) []Record {
	var records []Record
	for value := range slices.Chunk(text, recordBytes) {
		records = append(records, Record{Offset: int64(len(records)), Timestamp: now + int64(len(records)/500), Value: value})
	}
	return records
}

func BenchmarkValidate(b *testing.B) {
	const full = 900 << 10
	run := func(name string, batchBytes, recordBytes int, encode func(fataler, Codec, []Record) Batch, codec Codec) {
		b.Run(fmt.Sprint(codec, "/", name), func(b *testing.B) {
			// Several batches, or the branch predictor would learn the one by heart.
			var batches []Batch
			for text := range slices.Chunk(orderEvents(8*batchBytes), batchBytes) {
				batches = append(batches, encode(b, codec, eventRecords(text, recordBytes)))
			}
			rules := lenient()
			b.SetBytes(int64(batchBytes))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, err := Validate(batches[i%len(batches)], rules, now); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e9/float64(b.N*batchBytes), "s/GB")
		})
	}
	for _, codec := range allCodecs {
		run("1KiB", full, 1024, franzBatch, codec)
		run("100B", full, 100, franzBatch, codec)
		run("single", 100, 100, franzBatch, codec)
	}
	// Build frames these two as the Java client does.
	run("1KiB-java", full, 1024, mustBuild, Snappy)
	run("1KiB-java", full, 1024, mustBuild, LZ4)
}
