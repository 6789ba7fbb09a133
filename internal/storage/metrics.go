package storage

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	syncSeconds    prometheus.Histogram
	recoveredBytes prometheus.Counter
	scrubbedBytes  prometheus.Counter
	damage         prometheus.Counter
	rebuiltIndexes prometheus.Counter
	refusedFull    prometheus.Counter
	cleanings      prometheus.Counter
	cleanerBytes   prometheus.Counter
	reclaimedBytes prometheus.Counter
}

func (ds *Dirs) measure(registry prometheus.Registerer) {
	with := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_log_open_files", Help: "Segment and index files that are open."},
		func() float64 { return float64(ds.files.Len()) })
	for _, d := range ds.all {
		labels := prometheus.Labels{"dir": strings.ToValidUTF8(d.path, "?")}
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_log_dir_offline", Help: "1 if a disk fault has taken the data directory offline.", ConstLabels: labels},
			func() float64 {
				if d.Err() != nil {
					return 1
				}
				return 0
			})
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_log_dir_replicas", Help: "Replicas in the data directory.", ConstLabels: labels},
			func() float64 { return float64(len(d.allLogs())) })
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_log_dir_free_bytes", Help: "Space left on the data directory's volume.", ConstLabels: labels},
			func() float64 {
				usage, _ := d.Usage() // A volume that cannot be asked has no room to offer.
				return float64(usage.FreeBytes)
			})
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_compaction_uncleanable_logs", Help: "Compacted logs that are damaged, or whose last cleaning failed."},
		func() float64 {
			uncleanable, _ := ds.cleaner.census()
			return float64(uncleanable)
		})
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_compaction_max_delay_seconds", Help: "How far past max.compaction.lag.ms the most overdue log is."},
		func() float64 {
			_, delay := ds.cleaner.census()
			return delay.Seconds()
		})
	ds.metrics = metrics{
		syncSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "klamm_log_sync_duration_seconds", Help: "Time taken by each sync of a log.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 3, 11),
		}),
		recoveredBytes: counter("klamm_log_recovered_bytes_total", "Bytes that recovery scanned at the start."),
		scrubbedBytes:  counter("klamm_log_scrubbed_bytes_total", "Bytes that the background scrub has checked."),
		damage:         counter("klamm_log_damage_total", "Damaged or missing stretches of synced data found since the start."),
		rebuiltIndexes: counter("klamm_log_index_rebuilds_total", "Indexes rebuilt because they were damaged."),
		cleanings:      counter("klamm_compaction_cleanings_total", "Cleanings completed."),
		cleanerBytes:   counter("klamm_compaction_io_bytes_total", "Bytes that the cleaner has read and written."),
		reclaimedBytes: counter("klamm_compaction_reclaimed_bytes_total", "Bytes by which cleanings have shrunk logs."),
		refusedFull:    counter("klamm_log_disk_full_errors_total", "Writes that found the disk full."),
	}
}
