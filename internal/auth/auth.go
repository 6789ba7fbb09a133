// Package auth says who is calling. Its subpackages find that out (certs, sasl),
// decide what a caller may do (acl), record what happened (audit), and present
// a caller's own credentials (login).
//
// # Contract
//
// An Identity is immutable, so a connection and the requests that it has
// deferred may share one. No error, log line or String method of these packages
// holds a password, a key or a token.
package auth

import (
	"context"
	"errors"
	"net/netip"
	"time"
)

// Principal is a caller's name as ACLs spell it: its type, a colon and its name.
type Principal string

const (
	userPrefix = "User:"
	// Anonymous is whoever has not authenticated.
	Anonymous Principal = userPrefix + "ANONYMOUS"
)

// User returns the principal of the only type that authentication gives.
func User(name string) Principal { return Principal(userPrefix + name) }

// Identity is the caller on one connection.
type Identity struct {
	Principal Principal
	// Addr is where the connection comes from. It is unmapped and has no zone.
	Addr     netip.Addr
	Listener string
	// Mechanism is a SASL mechanism, "SSL" for a client certificate, or empty for Anonymous.
	Mechanism string
	// TokenID is set if a delegation token was the credential.
	TokenID string
}

// Login is what a finished conversation has proved.
type Login struct {
	Principal Principal
	TokenID   string
	// Expires is when the credential ends, or zero.
	Expires time.Time
}

// Conversation is the server's side of one SASL exchange.
type Conversation interface {
	// Step answers a client's token, which it does not keep. The login is nil until
	// the last step. An error ends the conversation.
	Step(ctx context.Context, token []byte) (reply []byte, login *Login, err error)
}

// Mechanism is a SASL mechanism as one listener offers it. It is safe for concurrent use.
type Mechanism interface {
	Start() Conversation
}

// ErrFailed is all that a client learns of a LoginError.
var ErrFailed = errors.New("authentication failed: invalid credentials")

// LoginError is a refused login. Its text is for the operator, and may say more than a stranger should learn.
type LoginError struct {
	// User is the name that was claimed, if any.
	User  string
	Cause error
	// Challenge, if set, goes to the client, which hears that it has failed once it has answered that.
	Challenge []byte
}

func (e *LoginError) Error() string { return e.Cause.Error() }
func (e *LoginError) Unwrap() error { return e.Cause }
