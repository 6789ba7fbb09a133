// Package oauth is SASL's OAUTHBEARER (RFC 7628) with JSON Web Tokens: a server that
// checks them against their issuer's published keys, and a client that gets them.
//
// # Contract
//
// A token is accepted only if a public key in the latest key set signed it. The set
// is the last one that could be read, so an issuer that is down locks nobody out.
// Only the configured URLs are ever fetched, never one that a token names. No error
// holds a token or a client secret.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	maxTokenBytes = 64 << 10
	// maxMessageBytes leaves room for extensions beside the token.
	maxMessageBytes = 2 * maxTokenBytes
	separator       = "\x01"
	// refusal is all that a client learns about a bad token.
	refusal = `{"status":"invalid_token"}`
)

var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[\x20-\x7e\t\r\n]+$`)
	unescapeName   = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// Server is the mechanism on one listener.
type Server struct {
	cfg  config.OAuth
	keys *keySet
}

// NewServer starts to follow the issuer's keys. It does not wait for an issuer on the network.
func NewServer(m config.Mechanism, env auth.Env) (*Server, error) {
	if m.OAuth.KeysURL == "" {
		return nil, errors.New("OAUTHBEARER needs sasl.oauthbearer.jwks.endpoint.url: " +
			"Klamm does not take unsigned tokens, as Kafka's default validator does, since anyone can make them")
	}
	source, err := newEndpoint(m.OAuth.KeysURL, m, env)
	if err != nil {
		return nil, fmt.Errorf("sasl.oauthbearer.jwks.endpoint.url: %w", err)
	}
	keys, err := followKeys(source, m.OAuth, env.Logger)
	if err != nil {
		return nil, fmt.Errorf("sasl.oauthbearer.jwks.endpoint.url: %w", err)
	}
	if m.OAuth.Issuer == "" {
		env.Logger.Warn("OAUTHBEARER takes tokens that name any issuer; set sasl.oauthbearer.expected.issuer")
	}
	if len(m.OAuth.Audiences) == 0 {
		env.Logger.Warn("OAUTHBEARER takes only tokens that name no audience; set sasl.oauthbearer.expected.audience")
	}
	return &Server{cfg: m.OAuth, keys: keys}, nil
}

// Close stops following the keys.
func (s *Server) Close() { s.keys.close() }

// Start implements auth.Mechanism.
func (s *Server) Start() auth.Conversation { return &conversation{server: s} }

type conversation struct {
	server *Server
	// failure keeps a second token from being tried.
	failure error
}

func (c *conversation) Step(ctx context.Context, message []byte) ([]byte, *auth.Login, error) {
	if c.failure != nil {
		return nil, nil, c.failure
	}
	token, actAs, err := parseGreeting(message)
	if err != nil {
		c.failure = &auth.LoginError{Cause: fmt.Errorf("malformed OAUTHBEARER message: %w", err)}
		return nil, nil, c.failure
	}
	login, err := c.server.Check(ctx, token)
	if err != nil {
		if f, ok := errors.AsType[*auth.LoginError](err); ok {
			f.Challenge = []byte(refusal)
		}
		c.failure = err
		return nil, nil, err
	}
	if user := login.Principal.Name(); actAs != "" && actAs != user {
		c.failure = &auth.LoginError{User: user, Cause: fmt.Errorf("the token's subject may not act as %.100q", actAs)}
		return nil, nil, c.failure
	}
	return []byte{}, login, nil
}

// parseGreeting reads a client's first message. Extensions must be well formed, and
// mean nothing, as with Kafka's own validator.
func parseGreeting(message []byte) (token, actAs string, err error) {
	if len(message) > maxMessageBytes {
		return "", "", fmt.Errorf("it is longer than the limit of %d bytes", maxMessageBytes)
	}
	body, ended := strings.CutSuffix(string(message), separator+separator)
	header, pairs, _ := strings.Cut(body, separator)
	header, plain := strings.CutPrefix(header, "n,")
	header, closed := strings.CutSuffix(header, ",")
	actAs, named := strings.CutPrefix(header, "a=")
	if !ended || !plain || !closed || named == (actAs == "") || strings.Contains(actAs, ",") {
		return "", "", errors.New("it is not framed as RFC 7628 says")
	}
	for pair := range strings.SplitSeq(pairs, separator) {
		name, value, _ := strings.Cut(pair, "=")
		if name != "auth" {
			if !extensionName.MatchString(name) || !extensionValue.MatchString(value) {
				return "", "", errors.New("an extension has a bad name or value")
			}
			continue
		}
		scheme, rest, _ := strings.Cut(value, " ")
		if token != "" || !strings.EqualFold(scheme, "bearer") {
			return "", "", errors.New("it must have one auth field, of the scheme Bearer")
		}
		token = strings.TrimLeft(rest, " ")
	}
	if token == "" {
		return "", "", errors.New("it has no token")
	}
	return token, unescapeName.Replace(actAs), nil
}
