package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm-io/klamm/internal/auth"
)

const maxSubjectBytes = 1024

// algorithms has no HMAC, whose secret a forger could take from the public key set.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Check returns what a token proves, or an *auth.LoginError.
func (s *Server) Check(ctx context.Context, token string) (*auth.Login, error) {
	payload, err := s.verify(ctx, token)
	if err != nil {
		return nil, &auth.LoginError{Cause: err}
	}
	var claims map[string]json.RawMessage
	if json.Unmarshal(payload, &claims) != nil {
		return nil, &auth.LoginError{Cause: errors.New("the token's claims are not a JSON object")}
	}
	var user string
	_ = json.Unmarshal(claims[s.cfg.SubjectClaim], &user) // Anything but a string leaves it empty.
	if user = strings.TrimSpace(user); user == "" || len(user) > maxSubjectBytes || strings.ContainsFunc(user, unicode.IsControl) {
		return nil, &auth.LoginError{Cause: fmt.Errorf("the token's claim %q must be a name of 1 to %d bytes", s.cfg.SubjectClaim, maxSubjectBytes)}
	}
	expires, err := s.checkTimes(claims, time.Now())
	if err == nil {
		err = s.checkParties(claims)
	}
	if err == nil {
		err = s.checkScope(claims[s.cfg.ScopeClaim])
	}
	if err != nil {
		return nil, &auth.LoginError{User: user, Cause: err}
	}
	return &auth.Login{Principal: auth.User(user), Expires: expires}, nil
}

// verify returns the payload of a token that the issuer signed.
func (s *Server) verify(ctx context.Context, token string) ([]byte, error) {
	if len(token) > maxTokenBytes {
		return nil, fmt.Errorf("the token is longer than the limit of %d bytes", maxTokenBytes)
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		// The library's error may quote the token.
		return nil, errors.New("the token is not a JWT signed with RSA, ECDSA or EdDSA")
	}
	header := signed.Signatures[0].Header
	keys, err := s.keys.find(ctx, header.KeyID)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key.Key); err == nil {
			return payload, nil
		}
	}
	return nil, errors.New("the token's signature is not the issuer's")
}

// checkTimes returns when a session on this token must end.
func (s *Server) checkTimes(claims map[string]json.RawMessage, now time.Time) (time.Time, error) {
	expires, ok := claimTime(claims["exp"])
	if _, issued := claimTime(claims["iat"]); !ok || !issued {
		return time.Time{}, errors.New("the token must have the times exp and iat")
	}
	if raw, has := claims["nbf"]; has {
		if start, ok := claimTime(raw); !ok || now.Add(s.cfg.ClockSkew).Before(start) {
			return time.Time{}, errors.New("the token is not valid yet")
		}
	}
	if now.Before(expires) {
		return expires, nil
	}
	if grace := expires.Add(s.cfg.ClockSkew); now.Before(grace) {
		return grace, nil
	}
	return time.Time{}, fmt.Errorf("the token expired at %s", expires.UTC().Format(time.RFC3339))
}

// claimTime reads seconds since 1970. A later time than the year 9999 is taken as that.
func claimTime(raw json.RawMessage) (time.Time, bool) {
	const latest = 253402300799
	var seconds *float64
	if json.Unmarshal(raw, &seconds) != nil || seconds == nil || *seconds < 0 {
		return time.Time{}, false
	}
	return time.Unix(int64(min(*seconds, latest)), 0), true
}

func (s *Server) checkParties(claims map[string]json.RawMessage) error {
	var issuer string
	_ = json.Unmarshal(claims["iss"], &issuer) // Anything but a string leaves it empty.
	if s.cfg.Issuer != "" && issuer != s.cfg.Issuer {
		return fmt.Errorf("the token's issuer %.200q is not sasl.oauthbearer.expected.issuer", issuer)
	}
	raw, named := claims["aud"]
	if !named && len(s.cfg.Audiences) == 0 {
		return nil
	}
	var audience jwt.Audience
	if json.Unmarshal(raw, &audience) != nil || !slices.ContainsFunc(s.cfg.Audiences, audience.Contains) {
		return fmt.Errorf("the token's audience %.200q is not in sasl.oauthbearer.expected.audience", strings.Join(audience, ","))
	}
	return nil
}

// checkScope holds the scope to Kafka's rule. It grants nothing; ACLs do that.
func (s *Server) checkScope(raw json.RawMessage) error {
	var scopes jwt.Audience // A string or a list of them.
	if json.Unmarshal(raw, &scopes) != nil {
		return nil
	}
	seen := map[string]bool{"": true}
	for _, scope := range scopes {
		if scope = strings.TrimSpace(scope); seen[scope] {
			return fmt.Errorf("the token's claim %q has a blank or repeated scope", s.cfg.ScopeClaim)
		}
		seen[scope] = true
	}
	return nil
}
