package api

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	seconds *prometheus.HistogramVec
	errors  *prometheus.CounterVec
	denials *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	with := promauto.With(registry)
	return metrics{
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "klamm_request_duration_seconds", Help: "Time from reading a request to having its reply, waits included.",
			Buckets: prometheus.ExponentialBuckets(0.00005, 4, 10),
		}, []string{"api"}),
		errors: with.NewCounterVec(prometheus.CounterOpts{
			Name: "klamm_request_errors_total", Help: "Error codes in replies.",
		}, []string{"api", "error"}),
		denials: with.NewCounterVec(prometheus.CounterOpts{
			Name: "klamm_authorization_denials_total", Help: "Operations that callers asked for and the ACLs refused.",
		}, []string{"resource_type", "operation"}),
	}
}
