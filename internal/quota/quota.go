// Package quota says how fast a caller may go.
//
// # Contract
//
// Each quota is a token bucket on one node. Work is charged once it is done, so
// a bucket can fall into debt, and the charge returns how long the caller must
// pause. Nothing here blocks but Pause and Repay. A bucket starts afresh when its rate
// changes, and when it has been idle and out of debt for a whole window. A debt
// beyond an hour's worth is forgiven.
//
// Buckets are bounded in number and hold no names. At the bound, newcomers
// share one bucket for each configured entity.
package quota

import (
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// Source gives the latest image, and a channel that closes when there is a later one.
type Source interface {
	Image() *metadata.Image
	Watch() (*metadata.Image, <-chan struct{})
}

// Limiter holds a node's buckets. It is safe for concurrent use.
type Limiter struct {
	source             Source
	clients, mutations config.QuotaWindow
	buckets            *buckets
	throttled, seconds *prometheus.CounterVec
}

// New returns a limiter for the quotas in the source's images.
func New(source Source, settings config.QuotaSettings, registry prometheus.Registerer) *Limiter {
	with := promauto.With(registry)
	l := &Limiter{
		source: source, clients: settings.Clients, mutations: settings.Mutations, buckets: newBuckets(),
		throttled: with.NewCounterVec(prometheus.CounterOpts{
			Name: "klamm_quota_throttled_total", Help: "Requests and connections that were over a quota.",
		}, []string{"quota"}),
		seconds: with.NewCounterVec(prometheus.CounterOpts{
			Name: "klamm_quota_throttle_seconds_total", Help: "Pauses that quotas have called for.",
		}, []string{"quota"}),
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "klamm_quota_buckets", Help: "Rates being tracked."}, func() float64 {
		return float64(l.buckets.len())
	})
	for kind := range metadata.ConnectionCreationRate + 1 {
		l.throttled.WithLabelValues(kind.String()) // So that a first throttle shows as a rise.
		l.seconds.WithLabelValues(kind.String())
	}
	return l
}

// Idle reports whether no quota is set.
func (l *Limiter) Idle() bool { return l.source.Image().Quotas.Empty() }

// AdmitAddress reports whether a new connection is within its address's rate, and if so counts it.
func (l *Limiter) AdmitAddress(addr netip.Addr) bool {
	const kind = metadata.ConnectionCreationRate
	quotas := l.source.Image().Quotas
	if quotas.Empty() {
		return true
	}
	own := metadata.QuotaEntity{IP: metadata.QuotaName{Set: true, Name: addr.WithZone("").String()}}
	a := account{kind: kind, owner: own, configured: own}
	if quotas.Of(own)[kind] == 0 {
		a.configured.IP.Name = ""
	}
	rate := quotas.Of(a.configured)[kind]
	if rate == 0 {
		return true
	}
	_, admitted := l.buckets.charge(a, newTerms(rate, l.clients, 1), cost{amount: 1, refusable: true, upfront: 1})
	if !admitted {
		l.throttled.WithLabelValues(kind.String()).Inc()
	}
	return admitted
}

// Accept counts a new connection against the rate of a listener, or of the node
// if listener is empty, and returns how long it must wait.
func (l *Limiter) Accept(listener string, rate int) time.Duration {
	if rate == config.NoConnectionLimit {
		return 0
	}
	// No quota has this entity. As in Kafka, even a rate of 0 admits one connection a sample.
	entity := metadata.QuotaEntity{ClientID: metadata.QuotaName{Name: listener}}
	t := newTerms(max(float64(rate), 1/l.clients.Sample.Seconds()), l.clients, 1)
	pause, _ := l.buckets.charge(account{kind: metadata.ConnectionCreationRate, owner: entity, configured: entity}, t, cost{amount: 1})
	return l.note("max.connection.creation.rate", pause)
}

func (l *Limiter) note(quota string, pause time.Duration) time.Duration {
	if pause > 0 {
		l.throttled.WithLabelValues(quota).Inc()
		l.seconds.WithLabelValues(quota).Add(pause.Seconds())
	}
	return pause
}
