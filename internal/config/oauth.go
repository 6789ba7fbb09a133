package config

import (
	"errors"
	"net/url"
	"strings"
	"time"
)

// OAuth is how OAUTHBEARER's tokens are checked, and how this process gets its own.
type OAuth struct {
	// KeysURL is where the issuer publishes its key set.
	KeysURL     string
	KeysRefresh time.Duration
	KeysBackoff Backoff
	// Issuer is empty if any will do.
	Issuer string
	// Audiences is empty if a token must name none.
	Audiences    []string
	ClockSkew    time.Duration
	SubjectClaim string
	ScopeClaim   string

	TokenURL string
	Grant    Grant
	// ClientID, ClientSecret and Scope win over the JAAS options of the same meaning.
	ClientID, ClientSecret, Scope string
	EscapeCredentials             bool
	Assertion                     Assertion
	// ConnectTimeout and ReadTimeout are 0 if unset.
	ConnectTimeout, ReadTimeout time.Duration
	LoginBackoff                Backoff
	Renewal                     Renewal
}

// Backoff is a pause that doubles from First up to Max.
type Backoff struct{ First, Max time.Duration }

// Renewal says when a token is replaced: after the share Window of its life and
// up to Jitter more, but where its life allows, no sooner than MinPeriod and no
// later than Buffer before its end.
type Renewal struct {
	Window, Jitter    float64
	MinPeriod, Buffer time.Duration
}

// Grant is a way to get a token.
type Grant string

// The grants, by the names of Kafka's classes for them.
const (
	// GrantByURL is GrantFile for a file: URL, and otherwise GrantClientCredentials.
	GrantByURL             Grant = "DefaultJwtRetriever"
	GrantFile              Grant = "FileJwtRetriever"
	GrantClientCredentials Grant = "ClientCredentialsJwtRetriever"
	GrantJWTBearer         Grant = "JwtBearerJwtRetriever"
)

// Assertion is a signed statement (RFC 7523) that stands in for a client secret.
// It is read from File if that is set, and otherwise made.
type Assertion struct {
	File                           string
	Algorithm, KeyFile, Passphrase string
	TemplateFile                   string
	Audience, Issuer, Subject      string
	Life, Backdate                 time.Duration
	WithID                         bool
}

func newOAuth(r reader) OAuth {
	const p = "sasl.oauthbearer."
	optional := func(name string) time.Duration {
		if r(name) == "" {
			return 0
		}
		return r.millis(name)
	}
	return OAuth{
		KeysURL:      r(p + "jwks.endpoint.url"),
		KeysRefresh:  r.millis(p + "jwks.endpoint.refresh.ms"),
		KeysBackoff:  Backoff{r.millis(p + "jwks.endpoint.retry.backoff.ms"), r.millis(p + "jwks.endpoint.retry.backoff.max.ms")},
		Issuer:       r(p + "expected.issuer"),
		Audiences:    splitList(r(p + "expected.audience")),
		ClockSkew:    r.seconds(p + "clock.skew.seconds"),
		SubjectClaim: r(p + "sub.claim.name"),
		ScopeClaim:   r(p + "scope.claim.name"),

		TokenURL:          r(p + "token.endpoint.url"),
		Grant:             Grant(strings.TrimPrefix(r(p+"jwt.retriever.class"), oauthPackage)),
		ClientID:          r(p + "client.credentials.client.id"),
		ClientSecret:      r(p + "client.credentials.client.secret"),
		Scope:             r(p + "scope"),
		EscapeCredentials: r.bool(p + "header.urlencode"),
		Assertion: Assertion{
			File:         r(p + "assertion.file"),
			Algorithm:    r(p + "assertion.algorithm"),
			KeyFile:      r(p + "assertion.private.key.file"),
			Passphrase:   r(p + "assertion.private.key.passphrase"),
			TemplateFile: r(p + "assertion.template.file"),
			Audience:     r(p + "assertion.claim.aud"),
			Issuer:       r(p + "assertion.claim.iss"),
			Subject:      r(p + "assertion.claim.sub"),
			Life:         r.seconds(p + "assertion.claim.exp.seconds"),
			Backdate:     r.seconds(p + "assertion.claim.nbf.seconds"),
			WithID:       r.bool(p + "assertion.claim.jti.include"),
		},
		ConnectTimeout: optional("sasl.login.connect.timeout.ms"),
		ReadTimeout:    optional("sasl.login.read.timeout.ms"),
		LoginBackoff:   Backoff{r.millis("sasl.login.retry.backoff.ms"), r.millis("sasl.login.retry.backoff.max.ms")},
		Renewal: Renewal{
			Window:    r.float64("sasl.login.refresh.window.factor"),
			Jitter:    r.float64("sasl.login.refresh.window.jitter"),
			MinPeriod: r.seconds("sasl.login.refresh.min.period.seconds"),
			Buffer:    r.seconds("sasl.login.refresh.buffer.seconds"),
		},
	}
}

func checkProviderURL(value string) error {
	u, err := url.Parse(value)
	switch {
	case value == "":
		return nil
	case err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "":
		return nil
	case err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && u.Path+u.Opaque != "":
		return nil
	}
	return errors.New("must be a URL such as https://host/path or file:///path")
}
