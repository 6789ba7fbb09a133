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
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/klamm-io/klamm/internal/auth"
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

// Client is a user and a client id, with the quotas that applied when it was looked up.
type Client struct {
	limiter        *Limiter
	user, clientID string
	rates          metadata.QuotaValues
	// entities has, for each quota, where it was configured.
	entities [len(metadata.QuotaValues{})]metadata.QuotaEntity
}

// Client looks up a caller's quotas. Each kind comes from the most specific entity that has it.
func (l *Limiter) Client(who auth.Principal, clientID string) Client {
	_, user, _ := strings.Cut(string(who), ":")
	return l.resolve(l.source.Image().Quotas, user, clientID)
}

func (l *Limiter) resolve(quotas metadata.Quotas, user, clientID string) Client {
	c := Client{limiter: l, user: user, clientID: clientID}
	for _, u := range precedence(user) {
		for _, id := range precedence(clientID) {
			entity := metadata.QuotaEntity{User: u, ClientID: id}
			for kind, rate := range quotas.Of(entity) {
				if rate > 0 && c.rates[kind] == 0 {
					c.rates[kind], c.entities[kind] = rate, entity
				}
			}
		}
	}
	return c
}

// precedence lists what can stand for a name in an entity: itself, the default, and nothing.
func precedence(name string) [3]metadata.QuotaName {
	return [...]metadata.QuotaName{{Set: true, Name: name}, {Set: true}, {}}
}

// Limited reports whether any quota applies.
func (c *Client) Limited() bool { return c.rates != metadata.QuotaValues{} }

// account gives callers the same bucket if they agree in the parts that the quota's entity has.
func (c *Client) account(kind metadata.QuotaKind) account {
	a := account{kind: kind, configured: c.entities[kind], owner: c.entities[kind]}
	if a.owner.User.Set {
		a.owner.User.Name = c.user
	}
	if a.owner.ClientID.Set {
		a.owner.ClientID.Name = c.clientID
	}
	return a
}

// Charge counts bytes, or for RequestPercentage hundredths of a second, and returns the pause that is due.
func (c *Client) Charge(kind metadata.QuotaKind, amount float64) time.Duration {
	if c.rates[kind] == 0 {
		return 0
	}
	t := c.terms(kind)
	// Waiting until a like request is covered keeps a client with large requests from being one ahead.
	pause, _ := c.limiter.buckets.charge(c.account(kind), t, cost{amount: amount, reserve: min(amount, t.start)})
	return c.limiter.note(kind.String(), pause)
}

// Work charges time against RequestPercentage.
func (c *Client) Work(spent time.Duration) time.Duration {
	const percent = 100
	return c.Charge(metadata.RequestPercentage, spent.Seconds()*percent)
}

func (c *Client) terms(kind metadata.QuotaKind) terms {
	return newTerms(c.rates[kind], c.limiter.clients, clientCredit)
}

// FetchBytes lowers the size of a fetch so that one reply is not many seconds' worth.
func (c *Client) FetchBytes(asked int) int {
	if t := c.terms(metadata.ConsumerByteRate); t.rate > 0 && t.start < float64(asked) {
		return max(int(t.start), 1)
	}
	return asked
}

// Mutate charges partitions that are created or deleted. If strict, it refuses them while
// the bucket is in debt, and calls for a pause only then.
func (c *Client) Mutate(partitions int, strict bool) (pause time.Duration, admitted bool) {
	const kind = metadata.ControllerMutationRate
	if c.rates[kind] == 0 {
		return 0, true
	}
	window := c.limiter.mutations
	t := newTerms(c.rates[kind], window, float64(window.Samples))
	pause, admitted = c.limiter.buckets.charge(c.account(kind), t, cost{amount: float64(partitions), refusable: strict})
	if strict && admitted {
		return 0, true
	}
	return c.limiter.note(kind.String(), pause), admitted
}

// Pause returns at a time, when ctx ends, or when the client's quotas change.
func (c *Client) Pause(ctx context.Context, until time.Time) {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	for {
		image, changed := c.limiter.source.Watch()
		if c.limiter.resolve(image.Quotas, c.user, c.clientID).rates != c.rates {
			return
		}
		select {
		case <-changed:
		case <-timer.C:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Debt returns how long the client needs to pay off what it owes under a byte rate.
func (c *Client) Debt(kind metadata.QuotaKind) time.Duration {
	if c.rates[kind] == 0 {
		return 0
	}
	return c.limiter.buckets.debt(c.account(kind), c.terms(kind))
}

// Repay returns when there is no Debt, when ctx ends, or after the longest pause. It is
// for a new connection, which has sat out none of the pauses of the client's others.
func (c *Client) Repay(ctx context.Context, kind metadata.QuotaKind) {
	began := time.Now()
	for ctx.Err() == nil {
		wait := min(c.Debt(kind), maxPause-time.Since(began))
		if wait <= 0 {
			return
		}
		c.Pause(ctx, time.Now().Add(c.limiter.note(kind.String(), wait)))
		*c = c.limiter.resolve(c.limiter.source.Image().Quotas, c.user, c.clientID)
	}
}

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
