package bench

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Result is what a run measured.
type Result struct {
	Records         int64      `json:"records"`
	RecordBytes     int        `json:"record_bytes"`
	Produce         Throughput `json:"produce"`
	Consume         Throughput `json:"consume"`
	AckLatency      Latency    `json:"ack_latency_ms"`
	EndToEndLatency Latency    `json:"end_to_end_latency_ms"`
}

// Throughput counts values before compression, in megabytes of a million bytes.
type Throughput struct {
	Seconds          float64 `json:"seconds"`
	RecordsPerSecond float64 `json:"records_per_second"`
	MBPerSecond      float64 `json:"mb_per_second"`
}

func newThroughput(records int64, recordBytes int, elapsed time.Duration) Throughput {
	perSecond := float64(records) / max(elapsed, time.Nanosecond).Seconds()
	return Throughput{
		Seconds:          elapsed.Seconds(),
		RecordsPerSecond: perSecond,
		MBPerSecond:      perSecond * float64(recordBytes) / 1e6,
	}
}

// Latency is a distribution in milliseconds, good to three digits.
type Latency struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
	Max  float64 `json:"max"`
}

// maxLatency is the top of the histograms, which count microseconds.
const maxLatency = time.Hour

func newHistogram() *hdrhistogram.Histogram {
	return hdrhistogram.New(1, maxLatency.Microseconds(), 3)
}

func recordLatency(h *hdrhistogram.Histogram, latency time.Duration) {
	_ = h.RecordValue(min(max(latency, 0), maxLatency).Microseconds()) // It fails only out of range.
}

func newLatency(h *hdrhistogram.Histogram) Latency {
	const microsPerMilli = 1000
	at := func(percentile float64) float64 { return float64(h.ValueAtPercentile(percentile)) / microsPerMilli }
	return Latency{
		Mean: h.Mean() / microsPerMilli,
		P50:  at(50),
		P90:  at(90),
		P99:  at(99),
		P999: at(99.9),
		Max:  float64(h.Max()) / microsPerMilli,
	}
}
