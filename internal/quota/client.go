package quota

import (
	"context"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/metadata"
)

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
