package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

// The latest versions of the requests of a login.
const (
	MaxSASLHandshakeVersion    = 1
	MaxSASLAuthenticateVersion = 2
)

// minReauthInterval keeps a client from making the node do nothing but check passwords.
const minReauthInterval = time.Second

var (
	errSessionExpired = errors.New("the session has expired, and the client did not authenticate again")
	// errReauthenticate takes a connection out of its loop of requests, with a SaslHandshake unread.
	errReauthenticate = errors.New("the client wants to authenticate again")
)

// SASL is what a listener offers at one moment.
type SASL struct {
	config.SASL
	// Find returns one of the mechanisms that the settings name.
	Find func(name string) (auth.Mechanism, bool)
}

// session is a login that ends. It is zero for any other.
type session struct{ ends, renewedAt time.Time }

// admit sees the key of each request in a session.
func (s *session) admit(key int16) error {
	switch now := time.Now(); {
	case key == kmsg.SASLHandshake.Int16() && now.Sub(s.renewedAt) >= minReauthInterval:
		s.renewedAt = now
		return errReauthenticate
	case now.After(s.ends):
		return errSessionExpired
	}
	return nil
}

// exchange is one SASL login, the first on its connection or a later one.
type exchange struct {
	*conn
	offer *SASL
	// who is the caller as it was, with the mechanism once that is known.
	who   auth.Identity
	again bool
	// bare is set if tokens come without a request around them.
	bare          bool
	correlationID uint32
}

func (c *conn) logIn(ctx context.Context) error {
	x := &exchange{conn: c, offer: c.listener.SASL(), who: *c.identity, again: !c.session.ends.IsZero()}
	if _, err := c.in.peek(ctx, 1, c.server.settings()); err != nil {
		return errSilent
	}
	conversation, maxLifetime, err := x.handshake(ctx)
	for done := false; err == nil && !done; {
		done, err = x.step(ctx, conversation, maxLifetime)
	}
	return err
}

// next reads a frame. It refuses a request of any other API by its first bytes.
func (x *exchange) next(ctx context.Context, expected ...kmsg.Key) ([]byte, error) {
	x.in.release()
	limits := x.server.settings()
	head, err := x.in.peek(ctx, sizeBytes, limits)
	if err != nil {
		return nil, err
	}
	switch size := int(int32(binary.BigEndian.Uint32(head))); {
	case size>>16 == tlsHandshake:
		return nil, errUnexpectedTLS
	case size < 0 || size > x.offer.MaxReceiveBytes || !x.bare && size < headerBytes:
		return nil, fmt.Errorf("a request before login claims %d bytes, and sasl.server.max.receive.size is %d", size, x.offer.MaxReceiveBytes)
	case x.bare:
		return x.in.frame(ctx, sizeBytes+size, limits)
	default:
		if head, err = x.in.peek(ctx, sizeBytes+2, limits); err != nil {
			return nil, err
		}
		key := kmsg.Key(binary.BigEndian.Uint16(head[sizeBytes:]))
		if !slices.Contains(expected, key) {
			return nil, fmt.Errorf("the listener needs a SASL login, and the client sent %s out of turn; check its security.protocol", key.Name())
		}
		if spec, _ := x.server.handler.Spec(x.listener, key.Int16()); key == kmsg.ApiVersions && size > spec.MaxBytes {
			return nil, fmt.Errorf("an ApiVersions request claims %d bytes, and the limit is %d", size, spec.MaxBytes)
		}
		return x.in.frame(ctx, sizeBytes+size, limits)
	}
}

// open reads a request's header, up to any tagged fields.
func (x *exchange) open(frame []byte) (key kmsg.Key, version int16, body kbin.Reader) {
	body.Src = frame[sizeBytes:]
	key, version, x.correlationID = kmsg.Key(body.Int16()), body.Int16(), body.Uint32()
	body.Span(max(int(body.Int16()), 0))
	return key, version, body
}

func malformed(key kmsg.Key, version int16) error {
	return fmt.Errorf("a %s request of version %d is malformed or not supported", key.Name(), version)
}

// greet answers ApiVersions until a SaslHandshake comes, which it returns.
func (x *exchange) greet(ctx context.Context) ([]byte, error) {
	for {
		frame, err := x.next(ctx, kmsg.ApiVersions, kmsg.SASLHandshake)
		if err != nil || kmsg.Key(binary.BigEndian.Uint16(frame[sizeBytes:])) == kmsg.SASLHandshake {
			return frame, err
		}
		if err := x.handle(ctx, frame); err != nil {
			return nil, err
		}
		x.unsent.Wait()
	}
}

func (x *exchange) handshake(ctx context.Context) (_ auth.Conversation, maxLifetime time.Duration, _ error) {
	frame, err := x.greet(ctx)
	if err != nil {
		return nil, 0, err
	}
	key, version, body := x.open(frame)
	name := body.String()
	if !body.Ok() || version < 0 || version > MaxSASLHandshakeVersion {
		return nil, 0, malformed(key, version)
	}
	resp := &kmsg.SASLHandshakeResponse{Version: version}
	for _, m := range x.offer.Mechanisms {
		if resp.SupportedMechanisms = append(resp.SupportedMechanisms, m.Name); m.Name == name {
			maxLifetime = m.MaxReauth
		}
	}
	mechanism, offered := x.offer.Find(name)
	if !offered {
		resp.ErrorCode, x.who.Mechanism = kerr.UnsupportedSaslMechanism.Code, ""
		return nil, 0, x.refuse(ctx, resp, &auth.LoginError{Cause: fmt.Errorf("the mechanism %.40q is not in sasl.enabled.mechanisms", name)})
	}
	x.who.Mechanism, x.bare = name, version == 0
	return mechanism.Start(), maxLifetime, x.answer(resp)
}

// token returns the client's next one, and the response that will answer it.
func (x *exchange) token(ctx context.Context) (token []byte, _ *kmsg.SASLAuthenticateResponse, _ error) {
	frame, err := x.next(ctx, kmsg.SASLAuthenticate, kmsg.SASLHandshake)
	if err != nil {
		return nil, nil, err
	}
	if x.bare {
		return frame[sizeBytes:], new(kmsg.SASLAuthenticateResponse), nil
	}
	key, version, body := x.open(frame)
	resp := &kmsg.SASLAuthenticateResponse{Version: version}
	switch {
	case key == kmsg.SASLHandshake:
		illegal := &kmsg.SASLHandshakeResponse{Version: version, ErrorCode: kerr.IllegalSaslState.Code}
		return nil, nil, x.refuse(ctx, illegal, &auth.LoginError{Cause: errors.New("a second SaslHandshake came before the login was over")})
	case resp.IsFlexible():
		skipTags(&body)
		token = body.CompactBytes()
	default:
		token = body.Bytes()
	}
	if !body.Ok() || version < 0 || version > MaxSASLAuthenticateVersion {
		return nil, nil, malformed(key, version)
	}
	return token, resp, nil
}

func (x *exchange) step(ctx context.Context, conversation auth.Conversation, maxLifetime time.Duration) (done bool, _ error) {
	token, resp, err := x.token(ctx)
	if err != nil {
		return false, err
	}
	var reply []byte
	var login *auth.Login
	if x.again && x.who.Mechanism != x.identity.Mechanism {
		err = &auth.LoginError{Cause: fmt.Errorf("the session began with %s, and cannot change its mechanism", x.identity.Mechanism)}
	} else {
		reply, login, err = conversation.Step(ctx, token)
	}
	if err == nil && login != nil && x.again && login.Principal != x.identity.Principal {
		err = &auth.LoginError{Cause: fmt.Errorf("the session is that of %s, and cannot pass to %s", x.identity.Principal, login.Principal)}
	}
	failed := failedLogin(resp.Version)
	failure, _ := errors.AsType[*auth.LoginError](err)
	switch resp.SASLAuthBytes = reply; {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case failure != nil && failure.Challenge != nil:
		resp.SASLAuthBytes = failure.Challenge
		return false, x.refuseAfter(ctx, resp, err)
	case err != nil:
		return false, x.refuse(ctx, failed, err)
	case login == nil:
		return false, x.answer(resp)
	}
	who := x.who
	who.Principal, who.TokenID = login.Principal, login.TokenID
	if err := x.server.judge(&who, nil); err != nil {
		x.answerLate(ctx, failed)
		return false, err
	}
	x.identity, x.session.ends = &who, login.Expires
	if limit := time.Now().Add(maxLifetime); maxLifetime > 0 && (login.Expires.IsZero() || limit.Before(login.Expires)) {
		x.session.ends = limit
	}
	if !x.session.ends.IsZero() {
		resp.SessionLifetimeMillis = max(time.Until(x.session.ends).Milliseconds(), 1) // 0 would mean for ever.
	}
	// Of the mechanisms, only Kerberos ends without a last frame, however empty, for a client to read.
	if x.bare && len(reply) == 0 && who.Mechanism == config.MechanismGSSAPI {
		return true, nil
	}
	return true, x.answer(resp)
}

func (x *exchange) refuse(ctx context.Context, resp kmsg.Response, cause error) error {
	err := x.server.judge(&x.who, cause)
	x.answerLate(ctx, resp)
	return err
}

// refuseAfter reports the failure before its challenge goes out, since a client may hang up on reading that.
func (x *exchange) refuseAfter(ctx context.Context, challenge kmsg.Response, cause error) error {
	refusal := x.server.judge(&x.who, cause)
	if x.answer(challenge) != nil {
		return refusal
	}
	if frame, err := x.next(ctx, kmsg.SASLAuthenticate); err == nil && !x.bare {
		_, version, _ := x.open(frame)
		x.answerLate(ctx, failedLogin(version))
	}
	return refusal
}

func failedLogin(version int16) kmsg.Response {
	return &kmsg.SASLAuthenticateResponse{Version: version, ErrorCode: kerr.SaslAuthenticationFailed.Code, ErrorMessage: new(auth.ErrFailed.Error())}
}

// answerLate slows down guessing. Bare tokens have no way to say no, but to hang up.
func (x *exchange) answerLate(ctx context.Context, resp kmsg.Response) {
	x.in.release()
	select {
	case <-time.After(x.offer.FailureDelay):
		if !x.bare {
			_ = x.answer(resp) // The refusal is the error that matters.
		}
	case <-ctx.Done():
	}
}

func (x *exchange) answer(resp kmsg.Response) error {
	reply := newReply(x.correlationID)
	switch step, isStep := resp.(*kmsg.SASLAuthenticateResponse); {
	case isStep && x.bare:
		reply.Bytes = append(reply.Bytes[:sizeBytes], step.SASLAuthBytes...)
	case resp.IsFlexible():
		reply.Bytes = resp.AppendTo(append(reply.Bytes, 0))
	default:
		reply.Bytes = resp.AppendTo(reply.Bytes)
	}
	return x.send(reply)
}
