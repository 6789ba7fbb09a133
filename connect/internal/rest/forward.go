package rest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect/internal/herder"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	signatureHeader = "X-Connect-Authorization"
	// signatureLife bounds replays, and so how far the workers' clocks may differ.
	signatureLife = 5 * time.Minute
	// patience is how long a request waits out a rebalance. It outlasts the default session of a dead leader.
	patience      = 15 * time.Second
	retryPause    = 100 * time.Millisecond
	maxReplyBytes = 64 << 20
)

var errUnsigned = failure(http.StatusForbidden, "The call lacks the signature of a worker of this group, or the two workers' clocks are more than %s apart", signatureLife)

// dispatch answers a call, here or at the worker that must. Only the worker that a user called tries again.
func (s *Server) dispatch(ctx context.Context, c *call) (reply, error) {
	handle, err := c.route()
	if err != nil {
		return reply{}, err
	}
	if c.herder = s.herder.Load(); c.herder == nil && strings.Trim(c.path, "/") != "health" {
		return reply{}, failure(http.StatusServiceUnavailable, "Worker is still starting up.")
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for giveUp := time.Now().Add(patience); ; {
		answer, err := handle(s, ctx, c)
		if elsewhere, ok := errors.AsType[*herder.ForwardError](err); ok {
			answer, err = s.forward(ctx, elsewhere.URL, c)
		}
		if !errors.Is(err, herder.ErrRebalancing) || c.query.Has("forward") || time.Now().After(giveUp) || !sleep.For(ctx, retryPause) {
			return answer, err
		}
	}
}

// unsettledError says that a call had no effect, and may succeed once the group has settled.
type unsettledError struct{ cause string }

// unsettledText lets a worker tell such an answer from the other 409, that a connector exists.
const unsettledText = "Cannot complete request momentarily: "

func (e *unsettledError) Error() string { return unsettledText + e.cause }
func (e *unsettledError) Unwrap() error { return herder.ErrRebalancing }

// forward counts hops as Kafka does: a user's request has no "forward", the first hop has true, and the last false.
func (s *Server) forward(ctx context.Context, worker string, c *call) (reply, error) {
	if !c.flag("forward", true) {
		return reply{}, &unsettledError{"the workers disagree on which of them must answer; if this lasts, check that each advertises an address at which the others reach it"}
	}
	next := *c
	next.query = maps.Clone(c.query)
	next.query.Set("forward", strconv.FormatBool(!c.query.Has("forward")))
	return s.send(ctx, worker, &next)
}

func newPeerClient(keeper *certs.Keeper) *http.Client {
	dialer := &net.Dialer{Timeout: dialTimeout}
	return &http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			// Calls are rare, and on a new connection it is plain whether one can have arrived.
			DisableKeepAlives: true, DialContext: dialer.DialContext,
			DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				host, _, _ := net.SplitHostPort(address) // If it is malformed, dialing says so.
				return (&tls.Dialer{NetDialer: dialer, Config: keeper.Client(host)}).DialContext(ctx, network, address)
			},
		},
	}
}

func (s *Server) send(ctx context.Context, worker string, c *call) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, c.method, strings.TrimRight(worker, "/")+c.path+"?"+c.query.Encode(), bytes.NewReader(c.body))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", jsonType)
	request.Header.Set(signatureHeader, sign(s.sessionKey(ctx), c, digest(c.body), time.Now().Unix()))
	response, err := s.peers.Do(request)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return reply{}, &unsettledError{fmt.Sprintf("the worker at %s cannot be reached (%v); if it is up, check its rest.advertised.host.name", worker, op.Err)}
	} else if err != nil {
		return reply{}, fmt.Errorf("passing the request on to another worker: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil || len(body) > 0 && !json.Valid(body) {
		return reply{}, fmt.Errorf("the worker at %s answered %s, but not with JSON of at most %d bytes", worker, response.Status, maxReplyBytes)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return reply{}, peerError(worker, response.StatusCode, body)
	}
	answer := reply{status: response.StatusCode}
	if location, err := response.Location(); err == nil {
		_, path, _ := strings.Cut(response.Header.Get("Location"), location.Host)
		answer.location = path
	}
	if len(body) > 0 {
		answer.body = json.RawMessage(body)
	}
	return answer, nil
}

func peerError(worker string, code int, body []byte) error {
	refusal := &statusError{Code: code, Message: http.StatusText(code)}
	_ = json.Unmarshal(body, refusal) // Otherwise the status says it all.
	refusal.Code = code
	if cause, unsettled := strings.CutPrefix(refusal.Message, unsettledText); unsettled {
		return &unsettledError{cause}
	} else if code == http.StatusServiceUnavailable || refusal.Message == errUnsigned.Error() { // It may not have read the key yet.
		return &unsettledError{worker + " answered: " + refusal.Message}
	}
	return refusal
}

func (s *Server) sessionKey(ctx context.Context) []byte {
	if h := s.herder.Load(); h != nil {
		return h.SessionKey(ctx)
	}
	return nil
}

func digest(body []byte) string { return fmt.Sprintf("%x", sha256.Sum256(body)) }

// sign carries the body's digest, so that it can be checked before the body is read.
func sign(key []byte, c *call, bodyDigest string, at int64) string {
	mac := hmac.New(sha256.New, key)
	mac.Write(fmt.Appendf(nil, "%d %s %s?%s\n%s", at, c.method, c.path, c.query.Encode(), bodyDigest))
	return fmt.Sprintf("%d.%s.%x", at, bodyDigest, mac.Sum(nil))
}

// verify returns the digest that the body must have.
func (s *Server) verify(ctx context.Context, c *call, signature string) (bodyDigest string, ok bool) {
	stamp, rest, _ := strings.Cut(signature, ".")
	bodyDigest, _, _ = strings.Cut(rest, ".")
	at, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || time.Since(time.Unix(at, 0)).Abs() > signatureLife {
		return "", false
	}
	key := s.sessionKey(ctx)
	return bodyDigest, len(key) > 0 && hmac.Equal([]byte(signature), []byte(sign(key, c, bodyDigest, at)))
}
