package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

// maxLife is the longest that a token is kept.
const maxLife = 30 * 24 * time.Hour

// grant is the request that the identity provider answers with a token.
type grant struct {
	source *endpoint
	form   url.Values
	// The client proves itself by a secret, or else by an assertion in the form's field.
	id, secret string
	assertion  *assertion
	field      string
}

func newGrant(source *endpoint, m config.Mechanism, env auth.Env) (*grant, error) {
	cfg := m.OAuth
	option := func(setting, name string) string { return strings.TrimSpace(cmp.Or(setting, m.JAAS.Options[name])) }
	g := &grant{source: source, form: url.Values{"grant_type": {"client_credentials"}}}
	if scope := option(cfg.Scope, "scope"); scope != "" {
		g.form.Set("scope", scope)
	}
	id := option(cfg.ClientID, "clientId")
	switch {
	case cfg.Grant == config.GrantJWTBearer:
		g.field = "assertion"
		g.form.Set("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
	case cfg.Assertion.File != "" || cfg.Assertion.KeyFile != "" || cfg.Assertion.Issuer != "":
		g.field = "client_assertion"
		g.form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		if id != "" {
			g.form.Set("client_id", id)
		}
	default:
		if g.id, g.secret = id, option(cfg.ClientSecret, "clientSecret"); g.id == "" || g.secret == "" {
			return nil, errors.New("OAUTHBEARER needs sasl.oauthbearer.client.credentials.client.id and .secret, " +
				"or clientId and clientSecret in sasl.jaas.config, or an assertion")
		}
		if cfg.EscapeCredentials {
			g.id, g.secret = url.QueryEscape(g.id), url.QueryEscape(g.secret)
		}
		return g, nil
	}
	g.assertion = &assertion{cfg.Assertion, env}
	_, err := g.assertion.issue() // So that a bad key shows at the start.
	return g, err
}

// request returns a new token, and how long it lasts.
func (g *grant) request(ctx context.Context) (string, time.Duration, error) {
	form := maps.Clone(g.form)
	if g.assertion != nil {
		signed, err := g.assertion.issue()
		if err != nil {
			return "", 0, err
		}
		form.Set(g.field, signed)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.source.url.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return "", 0, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if g.assertion == nil {
		request.SetBasicAuth(g.id, g.secret)
	}
	body, err := g.source.do(request)
	if err != nil {
		return "", 0, err
	}
	var answer struct {
		AccessToken string      `json:"access_token"`
		IDToken     string      `json:"id_token"`
		ExpiresIn   json.Number `json:"expires_in"`
	}
	if json.Unmarshal(body, &answer) != nil {
		return "", 0, errors.New("the answer is not OAuth's JSON")
	}
	token, err := cleanToken(cmp.Or(answer.AccessToken, answer.IDToken))
	life, known := lifeOf(token)
	if !known {
		seconds, _ := answer.ExpiresIn.Float64() // Without it, the token is used once.
		life = time.Duration(min(max(seconds, 0), maxLife.Seconds())) * time.Second
	}
	return token, min(max(life, 0), maxLife), err
}
