package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

var (
	createTokenLayout    = layout{text().from(3), text().from(3), structs(text(), text()), fixed(8)}
	changeTokenLayout    = layout{blob(), fixed(8)}
	describeTokensLayout = layout{structs(text(), text())}
)

func (c *call) tokenSecret() string { return c.Settings().Broker().Users.TokenSecret }

// needTokens refuses a caller who has proved nothing, and one who holds only a
// token, which could otherwise prolong itself for ever.
func (c *call) needTokens() error {
	switch {
	case c.who.Mechanism == "" || c.who.TokenID != "":
		return kafkaerr.New(kerr.DelegationTokenRequestNotAllowed, "delegation tokens need a login by other means")
	case c.tokenSecret() == "":
		return kafkaerr.New(kerr.DelegationTokenAuthDisabled, "delegation.token.secret.key is not set")
	}
	return nil
}

func principalOf(kind, name string) string { return kind + ":" + name }

func handleCreateToken(ctx context.Context, c *call, req *kmsg.CreateDelegationTokenRequest, resp *kmsg.CreateDelegationTokenResponse) {
	caller := string(c.who.Principal)
	create := controller.CreateToken{Owner: caller, Requester: caller, LifeMs: req.MaxLifetimeMillis, Now: time.Now()}
	resp.TokenRequesterPrincipalType, resp.TokenRequesterPrincipalName = c.who.Principal.Split()
	resp.PrincipalType, resp.PrincipalName = c.who.Principal.Split()
	if name := req.OwnerPrincipalName; name != nil && *name != "" {
		resp.PrincipalType, resp.PrincipalName = *cmp.Or(req.OwnerPrincipalType, new("")), *name
		create.Owner = principalOf(resp.PrincipalType, resp.PrincipalName)
	}
	for _, r := range req.Renewers {
		create.Renewers = append(create.Renewers, principalOf(r.PrincipalType, r.PrincipalName))
	}
	t, err := c.decideToken(ctx, func() (controller.Decision[controller.TokenResult], error) {
		if create.Owner == caller {
			return create, nil
		}
		return create, c.need(kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, create.Owner)
	})
	resp.IssueTimestamp, resp.ExpiryTimestamp, resp.MaxTimestamp = t.IssuedMs, t.ExpiresMs, t.MaxMs
	if resp.ErrorCode = c.code(err); err == nil {
		resp.TokenID, resp.HMAC = t.ID, t.HMAC(c.tokenSecret())
	}
}

func handleRenewToken(ctx context.Context, c *call, req *kmsg.RenewDelegationTokenRequest, resp *kmsg.RenewDelegationTokenResponse) {
	t, err := c.decideToken(ctx, func() (controller.Decision[controller.TokenResult], error) {
		return controller.RenewToken(c.tokenChange(req.HMAC, req.RenewTimeMillis)), nil
	})
	resp.ErrorCode, resp.ExpiryTimestamp = c.code(err), t.ExpiresMs
}

func handleExpireToken(ctx context.Context, c *call, req *kmsg.ExpireDelegationTokenRequest, resp *kmsg.ExpireDelegationTokenResponse) {
	t, err := c.decideToken(ctx, func() (controller.Decision[controller.TokenResult], error) {
		return controller.ExpireToken(c.tokenChange(req.HMAC, req.ExpiryPeriodMillis)), nil
	})
	resp.ErrorCode, resp.ExpiryTimestamp = c.code(err), t.ExpiresMs
}

// tokenChange makes the search, so that the controller's turn is not held for it.
func (c *call) tokenChange(hmac []byte, periodMs int64) controller.TokenChange {
	change := controller.TokenChange{Caller: string(c.who.Principal), PeriodMs: periodMs, Now: time.Now()}
	if t := c.Feed.Image().TokenByHMAC(c.tokenSecret(), hmac); t != nil {
		change.ID = t.ID
	}
	return change
}

// decideToken runs the request that prepare makes. With an error, the token's times are -1.
func (c *call) decideToken(ctx context.Context, prepare func() (controller.Decision[controller.TokenResult], error)) (*metadata.Token, error) {
	var result controller.TokenResult
	err := c.act(func() error {
		if err := c.needTokens(); err != nil {
			return err
		}
		request, err := prepare()
		if err == nil {
			result, err = run(ctx, c, request)
		}
		return cmp.Or(err, result.Err)
	})
	if err != nil {
		return &metadata.Token{IssuedMs: -1, ExpiresMs: -1, MaxMs: -1}, err
	}
	return result.Token, nil
}

func handleDescribeTokens(_ context.Context, c *call, req *kmsg.DescribeDelegationTokenRequest, resp *kmsg.DescribeDelegationTokenResponse) {
	if resp.ErrorCode = c.code(cmp.Or(c.tooEarly(), c.needTokens())); resp.ErrorCode != 0 {
		return
	}
	wanted := map[string]bool{}
	for _, owner := range req.Owners {
		wanted[principalOf(owner.PrincipalType, owner.PrincipalName)] = true
	}
	isWanted := func(principal string) bool { return wanted[principal] }
	for t := range c.Feed.Image().Tokens() {
		// Null stands for every owner, and an empty list for none.
		asked := req.Owners == nil || wanted[t.Owner] || wanted[t.Requester] || slices.ContainsFunc(t.Renewers, isWanted)
		if asked && c.seesToken(t) {
			resp.TokenDetails = append(resp.TokenDetails, tokenDetail(t, c.tokenSecret()))
		}
	}
}

func (c *call) seesToken(t *metadata.Token) bool {
	return t.Concerns(string(c.who.Principal)) || c.sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeDelegationToken, t.ID) ||
		c.sees(kmsg.ACLOperationDescribeTokens, kmsg.ACLResourceTypeUser, t.Owner)
}

func tokenDetail(t *metadata.Token, secret string) kmsg.DescribeDelegationTokenResponseTokenDetail {
	d := kmsg.DescribeDelegationTokenResponseTokenDetail{
		TokenID: t.ID, HMAC: t.HMAC(secret), IssueTimestamp: t.IssuedMs, ExpiryTimestamp: t.ExpiresMs, MaxTimestamp: t.MaxMs,
	}
	d.PrincipalType, d.PrincipalName = auth.Principal(t.Owner).Split()
	d.TokenRequesterPrincipalType, d.TokenRequesterPrincipalName = auth.Principal(t.Requester).Split()
	for _, renewer := range t.Renewers {
		kind, name := auth.Principal(renewer).Split()
		d.Renewers = append(d.Renewers, kmsg.DescribeDelegationTokenResponseTokenDetailRenewer{PrincipalType: kind, PrincipalName: name})
	}
	return d
}
