package tier

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	uploads, uploadedBytes, downloadedBytes, servedBytes prometheus.Counter
	hits, misses                                         prometheus.Counter
	errors                                               *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, c *cache) metrics {
	with := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string, value func() int64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			c.mu.Lock()
			defer c.mu.Unlock()
			return float64(value())
		})
	}
	gauge("klamm_tier_cache_bytes", "Memory that holds what was read from the tier, or is being read.", func() int64 { return c.used })
	gauge("klamm_tier_waiting_reads", "Reads of the tier that wait for room in the cache, or for their turn.", func() int64 { return int64(len(c.queue)) })
	m := metrics{
		uploads:         counter("klamm_tier_uploaded_segments_total", "Segments copied to the tier."),
		uploadedBytes:   counter("klamm_tier_uploaded_bytes_total", "Bytes copied to the tier."),
		downloadedBytes: counter("klamm_tier_downloaded_bytes_total", "Bytes read from the tier."),
		servedBytes:     counter("klamm_tier_served_bytes_total", "Bytes of tiered records given to readers."),
		hits:            counter("klamm_tier_cache_hits_total", "Reads of tiered records that the cache answered."),
		misses:          counter("klamm_tier_cache_misses_total", "Reads of tiered records that had to wait for the store."),
		errors: with.NewCounterVec(prometheus.CounterOpts{
			Name: "klamm_tier_errors_total", Help: "Requests to the tier that failed, or met a damaged object.",
		}, []string{"operation"}),
	}
	for _, operation := range []string{"upload", "download", "check"} {
		m.errors.WithLabelValues(operation)
	}
	return m
}
