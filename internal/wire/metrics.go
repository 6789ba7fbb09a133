package wire

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	receivedBytes, sentBytes, dropped prometheus.Counter
	logins                            *prometheus.CounterVec
	loggingIn                         prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, s *Server) metrics {
	with := promauto.With(registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_connections", Help: "Open client connections."}, func() float64 {
		s.mu.Lock()
		defer s.mu.Unlock()
		return float64(len(s.conns))
	})
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_request_memory_bytes", Help: "Memory held by large requests."}, func() float64 {
		used, _ := s.budget.state()
		byControllers, _ := s.controllerBudget.state()
		return float64(used + byControllers)
	})
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_reply_memory_bytes", Help: "Memory held by large or waiting replies."}, func() float64 {
		return float64(s.replyBytes.Load())
	})
	return metrics{
		logins: with.NewCounterVec(prometheus.CounterOpts{Name: "klamm_logins_total", Help: "Logins by SASL or client certificate."},
			[]string{"listener", "mechanism", "result"}),
		loggingIn:     with.NewGauge(prometheus.GaugeOpts{Name: "klamm_connections_authenticating", Help: "Connections in a TLS handshake or a SASL login."}),
		receivedBytes: with.NewCounter(prometheus.CounterOpts{Name: "klamm_network_received_bytes_total", Help: "Bytes of requests."}),
		sentBytes:     with.NewCounter(prometheus.CounterOpts{Name: "klamm_network_sent_bytes_total", Help: "Bytes of replies."}),
		dropped: with.NewCounter(prometheus.CounterOpts{
			Name: "klamm_connections_dropped_total", Help: "Connections closed for a bad request, a stall or a limit.",
		}),
	}
}
