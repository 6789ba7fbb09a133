package api

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// maxMessageBytes bounds the messages of one reply, each of which can be far
// longer than the item that it refuses. Later errors have only their codes.
const maxMessageBytes = 256 << 10

type metrics struct {
	seconds *prometheus.HistogramVec
	errors  *prometheus.CounterVec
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
	}
}

// code returns the error code for a reply, and counts it.
func (c *call) code(err error) int16 {
	if err == nil {
		return 0
	}
	code := kafkaerr.Code(err)
	if code == kerr.UnknownServerError.Code {
		c.Logger.Error("a request failed unexpectedly", "api", c.endpoint.key.Name(), "err", err)
	}
	c.metrics.errors.WithLabelValues(c.endpoint.key.Name(), kerr.TypedErrorForCode(code).Message).Inc()
	return code
}

// explain is code for a reply that also has a message.
func (c *call) explain(err error) (int16, *string) {
	if err == nil || c.messageBytes > maxMessageBytes {
		return c.code(err), nil
	}
	message := kafkaerr.Message(err)
	c.messageBytes += len(*message)
	return c.code(err), message
}
