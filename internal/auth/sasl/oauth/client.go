package oauth

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	fsasl "github.com/twmb/franz-go/pkg/sasl"
	foauth "github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/sleep"
)

// NewClient returns a mechanism that gets a token when it first needs one, and again
// when that is due for renewal. It runs nothing in the background.
func NewClient(m config.Mechanism, env auth.Env) (fsasl.Mechanism, error) {
	if m.OAuth.TokenURL == "" {
		return nil, errors.New("OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url to log in: Klamm does not make unsigned tokens")
	}
	extensions := map[string]string{}
	for option, value := range m.JAAS.Options {
		if name, ok := strings.CutPrefix(option, "extension_"); ok {
			if name == "auth" || !extensionName.MatchString(name) || !extensionValue.MatchString(value) {
				return nil, fmt.Errorf("sasl.jaas.config: %.100q needs a name of letters, other than auth, and a printable value", option)
			}
			extensions[name] = value
		}
	}
	source, err := newEndpoint(m.OAuth.TokenURL, m, env)
	if err != nil {
		return nil, fmt.Errorf("sasl.oauthbearer.token.endpoint.url: %w", err)
	}
	get, err := tokenSource(source, m, env)
	if err != nil {
		return nil, err
	}
	return foauth.Oauth(func(ctx context.Context) (foauth.Auth, error) {
		token, err := get(ctx)
		if err != nil {
			return foauth.Auth{}, fmt.Errorf("getting a token from %s: %w", source, err)
		}
		return foauth.Auth{Token: token, Extensions: extensions}, nil
	}), nil
}

func tokenSource(source *endpoint, m config.Mechanism, env auth.Env) (func(context.Context) (string, error), error) {
	if grant := m.OAuth.Grant; grant != config.GrantByURL && (grant == config.GrantFile) != source.isFile() {
		return nil, fmt.Errorf("sasl.oauthbearer.jwt.retriever.class: %s cannot use the URL %s", grant, source)
	}
	if source.isFile() {
		// Whoever writes the file renews it.
		return func(ctx context.Context) (string, error) {
			content, err := source.get(ctx)
			if err != nil {
				return "", err
			}
			return cleanToken(string(content))
		}, nil
	}
	g, err := newGrant(source, m, env)
	if err != nil {
		return nil, err
	}
	c := &cache{grant: g, cfg: m.OAuth, env: env, turn: make(chan struct{}, 1)}
	return c.get, nil
}

func cleanToken(text string) (string, error) {
	token := strings.TrimSpace(text)
	if token == "" || len(token) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("a token must be one word of 1 to %d bytes", maxTokenBytes)
	}
	return token, nil
}

// cache shares one token among a process's connections.
type cache struct {
	grant *grant
	cfg   config.OAuth
	env   auth.Env

	// turn guards the rest. It is held over a request, so its waiters must be able to give up.
	turn           chan struct{}
	token          string
	renew, expires time.Time
	// After a failure, the provider is left alone until renew.
	fault error
	pause time.Duration
}

func (c *cache) get(ctx context.Context) (string, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if now := time.Now(); !now.Before(c.renew) {
		token, life, err := c.request(ctx, now.Before(c.expires))
		if c.fault = err; err == nil {
			c.token, c.pause = token, 0
			c.renew, c.expires = now.Add(renewAfter(life, c.cfg.Renewal, c.env.Random)), now.Add(life)
			return token, nil
		}
		c.pause = nextPause(c.pause, c.cfg.LoginBackoff)
		c.renew = time.Now().Add(c.pause)
		if time.Now().Before(c.expires) {
			c.env.Logger.Warn("cannot renew the OAuth token; using the old one while it lasts", "url", c.grant.source, "error", err)
		}
	}
	if c.fault != nil && !time.Now().Before(c.expires) {
		return "", c.fault
	}
	return c.token, nil
}

// request tries again after a passing fault, for about the longest back-off in all,
// unless there is an old token to go on with.
func (c *cache) request(ctx context.Context, haveOld bool) (string, time.Duration, error) {
	var pause time.Duration
	for start := time.Now(); ; {
		token, life, err := c.grant.request(ctx)
		pause = nextPause(pause, c.cfg.LoginBackoff)
		var status *statusError
		if err == nil || haveOld || (errors.As(err, &status) && status.lasting()) || time.Since(start) > c.cfg.LoginBackoff.Max-pause {
			return token, life, err
		}
		if !sleep.For(ctx, pause) {
			return "", 0, err
		}
	}
}

func renewAfter(life time.Duration, r config.Renewal, random io.Reader) time.Duration {
	var dice [2]byte
	_, _ = io.ReadFull(random, dice[:]) // A failure costs only the jitter.
	share := r.Window + r.Jitter*float64(binary.BigEndian.Uint16(dice[:]))/(1<<16)
	after := time.Duration(float64(life) * min(share, 1))
	if r.MinPeriod+r.Buffer > life {
		return after
	}
	return min(max(after, r.MinPeriod), life-r.Buffer)
}

// lifeOf returns how long a token says that it lasts, if it is a JWT. The broker, not its holder, verifies it.
func lifeOf(token string) (time.Duration, bool) {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	var claims map[string]json.RawMessage
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return 0, false
	}
	expires, ok := claimTime(claims["exp"])
	return time.Until(expires), ok
}
