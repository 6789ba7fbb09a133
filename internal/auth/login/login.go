// Package login presents a client's credentials: it turns a config.Client into
// options for franz-go, and finds out why a listener turned a connection away.
//
// # Contract
//
//   - New reads the stores, so that a fault in one shows before any dial. Later
//     connections follow changes of their files.
//   - A broker's certificate must name the host that was dialled, unless the
//     settings say otherwise.
//   - A Login is safe for concurrent use, and its clients share tokens and tickets.
//   - Open, Greet and Diagnose contact only the address given, and send no password or token.
package login

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	fsasl "github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
)

// handshakeTimeout bounds a TLS handshake whose context has no earlier end.
const handshakeTimeout = 10 * time.Second

// Login is a client's way into a cluster.
type Login struct {
	dial func(ctx context.Context, address string) (net.Conn, error)
	// tls and mechanism are nil if the protocol has no use for them.
	tls            func(host string) *tls.Config
	mechanism      fsasl.Mechanism
	hasCertificate bool
}

// New loads what the settings name. Every field of env must be set, and its Dial
// should give up in time, since it replaces franz-go's own.
func New(c config.Client, env auth.Env) (l *Login, err error) {
	l = &Login{dial: env.Dial, hasCertificate: c.TLS.KeyStore.IsSet()}
	if c.Protocol.TLS() {
		keeper, err := certs.NewKeeper(c.TLS, certs.Dialing, env.ReadFile, env.Logger)
		if err != nil {
			return nil, err
		}
		l.tls = keeper.Client
	}
	if c.Protocol.SASL() {
		if l.mechanism, err = sasl.NewClient(c.SASL, env); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// Options makes a franz-go client connect this way.
func (l *Login) Options() []kgo.Opt {
	options := []kgo.Opt{kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		return l.open(ctx, address, l.tls)
	})}
	if l.mechanism != nil {
		options = append(options, kgo.SASL(marked{l.mechanism}))
	}
	return options
}

// Open returns a connection as a client has it before any SASL login. With TLS, it is a *tls.Conn.
func (l *Login) Open(ctx context.Context, address string) (net.Conn, error) {
	return l.open(ctx, address, l.tls)
}

// open returns a connection that is ready for a request, with TLS unless configure is nil.
func (l *Login) open(ctx context.Context, address string, configure func(host string) *tls.Config) (net.Conn, error) {
	conn, err := l.dial(ctx, address)
	if err != nil || configure == nil {
		return conn, err
	}
	host, _, _ := net.SplitHostPort(address) // The dial has accepted it.
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	secured := tls.Client(conn, configure(host))
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, handshakeError{err}
	}
	return secured, nil
}

// handshakeError tells a listener that is there, but will not do TLS with us, from none.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

// CredentialsError is a failure to get a token or a ticket, for which no broker is to blame.
type CredentialsError struct{ cause error }

func (e CredentialsError) Error() string { return e.cause.Error() }
func (e CredentialsError) Unwrap() error { return e.cause }

// marked tells a mechanism's own failures from the broker's.
type marked struct{ fsasl.Mechanism }

func (m marked) Authenticate(ctx context.Context, address string) (fsasl.Session, []byte, error) {
	session, token, err := m.Mechanism.Authenticate(ctx, address)
	if err != nil {
		return nil, nil, CredentialsError{err}
	}
	return session, token, nil
}
