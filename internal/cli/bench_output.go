package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/klamm-io/klamm/internal/bench"
)

// benchReport is a result with the settings that it depends on.
type benchReport struct {
	Topic       string `json:"topic"`
	Partitions  int    `json:"partitions"`
	Producers   int    `json:"producers"`
	Acks        string `json:"acks"`
	Compression string `json:"compression"`
	Rate        int64  `json:"rate"`
	bench.Result
}

func (f *benchFlags) report(result bench.Result) benchReport {
	return benchReport{
		Topic:       f.config.Topic,
		Partitions:  len(f.config.Offsets),
		Producers:   f.config.Producers,
		Acks:        f.producer.acks,
		Compression: f.producer.compression,
		Rate:        f.config.Rate,
		Result:      result,
	}
}

func (r benchReport) write(w io.Writer, asJSON bool) error {
	if asJSON {
		return writeJSON(w, r)
	}
	pace := "full speed, so latency includes the producers' queues"
	if r.Rate > 0 {
		pace = fmt.Sprintf("%d records/s", r.Rate)
	}
	settings := newTable()
	settings.row("Records:", fmt.Sprintf("%d of %d bytes", r.Records, r.RecordBytes))
	settings.row("Settings:", fmt.Sprintf("partitions %d, producers %d, acks %s, compression %s", r.Partitions, r.Producers, r.Acks, r.Compression))
	settings.row("Pace:", pace)

	throughput := newTable("THROUGHPUT", "RECORDS/S", "MB/S", "SECONDS")
	addThroughput := func(name string, t bench.Throughput) {
		throughput.row(name, fmt.Sprintf("%.0f", t.RecordsPerSecond), fmt.Sprintf("%.2f", t.MBPerSecond), fmt.Sprintf("%.2f", t.Seconds))
	}
	addThroughput("produce", r.Produce)
	addThroughput("consume", r.Consume)

	latency := newTable("LATENCY (MS)", "MEAN", "P50", "P90", "P99", "P99.9", "MAX")
	addLatency := func(name string, l bench.Latency) {
		cells := []string{name}
		for _, millis := range []float64{l.Mean, l.P50, l.P90, l.P99, l.P999, l.Max} {
			cells = append(cells, fmt.Sprintf("%.2f", millis))
		}
		latency.row(cells...)
	}
	addLatency("produce to ack", r.AckLatency)
	addLatency("end to end", r.EndToEndLatency)
	return writeTables(w, settings, throughput, latency)
}

func showBenchProgress(p *progress, at bench.Progress) {
	perSecond := float64(at.Records) / max(at.Elapsed, time.Millisecond).Seconds()
	p.show(at.Fraction, fmt.Sprintf("%s: %d records, %.0f/s", at.Phase, at.Records, perSecond))
}
