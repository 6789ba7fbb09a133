package controller

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
)

// Every user may create tokens, so there is a limit for each as well as for all.
const (
	maxTokens         = 20_000
	maxTokensPerOwner = 2_000
	// maxTokenNameBytes bounds the principals of one token together.
	maxTokenNameBytes = 4 << 10
)

// TokenResult has a token as a request left it, or why it was refused.
type TokenResult struct {
	Token *metadata.Token
	Err   error
}

// CreateToken issues a delegation token. Its principals have the form TYPE:NAME.
type CreateToken struct {
	Owner, Requester string
	Renewers         []string
	// LifeMs, if above zero, shortens delegation.token.max.lifetime.ms.
	LifeMs int64
	Now    time.Time
}

// Decide implements Decision.
func (r CreateToken) Decide(s State) ([]*metadata.Record, TokenResult) {
	if err := r.check(s.Image); err != nil {
		return nil, TokenResult{Err: err}
	}
	id, err := metadata.NewID(s.Random)
	if err != nil {
		return nil, TokenResult{Err: err}
	}
	settings, now := s.Settings.Broker().Users, r.Now.UnixMilli()
	t := &metadata.Token{ID: id.String(), Owner: r.Owner, Requester: r.Requester, Renewers: r.Renewers, IssuedMs: now}
	t.MaxMs = now + shortened(settings.TokenLife, r.LifeMs)
	t.ExpiresMs = min(t.MaxMs, now+settings.TokenRenewal.Milliseconds())
	return []*metadata.Record{metadata.TokenRecord(t)}, TokenResult{Token: t}
}

func shortened(limit time.Duration, wantedMs int64) int64 {
	if wantedMs > 0 {
		return min(wantedMs, limit.Milliseconds())
	}
	return limit.Milliseconds()
}

func (r CreateToken) check(image *metadata.Image) error {
	size, owned := len(r.Requester), 0
	for _, principal := range slices.Concat(r.Renewers, []string{r.Owner}) {
		if size += len(principal); !strings.HasPrefix(principal, "User:") {
			return kafkaerr.New(kerr.InvalidPrincipalType, "a token's owner and renewers must be of the type User")
		}
	}
	for t := range image.Tokens() {
		if t.Owner == r.Owner {
			owned++
		}
	}
	switch {
	case size > maxTokenNameBytes:
		return kafkaerr.New(kerr.InvalidRequest, "a token's principals may have %d bytes in all", maxTokenNameBytes)
	case owned >= maxTokensPerOwner || image.TokenCount() >= maxTokens:
		return kafkaerr.New(kerr.PolicyViolation, "a cluster may have %d delegation tokens, and one owner %d", maxTokens, maxTokensPerOwner)
	}
	return needSecured(image, "a delegation token")
}

// TokenChange says who moves the end of which token to PeriodMs from Now.
type TokenChange struct {
	ID, Caller string
	PeriodMs   int64
	Now        time.Time
}

// RenewToken takes delegation.token.expiry.time.ms for a period that is longer, or is not above zero.
type RenewToken TokenChange

// ExpireToken removes the token if the period is negative.
type ExpireToken TokenChange

var (
	errNoToken      = kafkaerr.New(kerr.DelegationTokenNotFound, "there is no such delegation token")
	errTokenExpired = kafkaerr.New(kerr.DelegationTokenExpired, "the delegation token has expired")
	errNotRenewer   = kafkaerr.New(kerr.DelegationTokenOwnerMismatch, "only a token's owner and renewers may change it")
)

// Decide implements Decision.
func (r RenewToken) Decide(s State) ([]*metadata.Record, TokenResult) {
	switch t := s.Image.Token(r.ID); {
	case t == nil:
		return nil, TokenResult{Err: errNoToken}
	case t.Expired(r.Now):
		return nil, TokenResult{Err: errTokenExpired}
	case !t.RenewableBy(r.Caller):
		return nil, TokenResult{Err: errNotRenewer}
	default:
		return endIn(*t, r.Now, shortened(s.Settings.Broker().Users.TokenRenewal, r.PeriodMs))
	}
}

// Decide implements Decision.
func (r ExpireToken) Decide(s State) ([]*metadata.Record, TokenResult) {
	switch t := s.Image.Token(r.ID); {
	case t == nil:
		return nil, TokenResult{Err: errNoToken}
	case !t.RenewableBy(r.Caller):
		return nil, TokenResult{Err: errNotRenewer}
	case r.PeriodMs < 0:
		_, result := endIn(*t, r.Now, 0)
		return []*metadata.Record{metadata.RemovedTokenRecord(t.ID)}, result
	case t.Expired(r.Now):
		return nil, TokenResult{Err: errTokenExpired}
	default:
		return endIn(*t, r.Now, r.PeriodMs)
	}
}

func endIn(t metadata.Token, now time.Time, periodMs int64) ([]*metadata.Record, TokenResult) {
	t.ExpiresMs = now.UnixMilli() + min(periodMs, t.MaxMs-now.UnixMilli()) // In this form it cannot overflow.
	return []*metadata.Record{metadata.TokenRecord(&t)}, TokenResult{Token: &t}
}

// SweepTokens removes the tokens that have expired.
type SweepTokens struct{ Now time.Time }

// Decide implements Decision. The result is how many there were.
func (r SweepTokens) Decide(s State) (records []*metadata.Record, _ int) {
	for t := range s.Image.Tokens() {
		if t.Expired(r.Now) {
			records = append(records, metadata.RemovedTokenRecord(t.ID))
		}
	}
	return records, len(records)
}

// sweepTokens begins with a sweep, since a controller may not stay active for a whole interval.
func (c *Controller) sweepTokens(ctx context.Context) {
	for more := true; more; more = sleep.For(ctx, c.settings().Users.TokenSweepInterval) {
		if c.Image().TokenCount() == 0 {
			continue
		}
		if removed, _ := Run(ctx, c, SweepTokens{Now: time.Now()}); removed > 0 { // The next round tries again.
			c.cfg.Logger.Info("removed expired delegation tokens", "tokens", removed)
		}
	}
}
