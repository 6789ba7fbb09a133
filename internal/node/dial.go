package node

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"sync/atomic"
	"time"

	fsasl "github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/wire"
)

// complaintInterval spaces the log lines about a failure that every retry repeats.
const complaintInterval = 10 * time.Second

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// dialBare has neither TLS nor SASL. The controller's watch on a broker needs
// neither: it sends nothing, and dials again when it is closed as unauthenticated.
func (n *Node) dialBare(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, n.broker().DialTimeout)
	defer cancel()
	return n.cfg.Dial(ctx, address)
}

// dialer makes connections to one listener of other nodes.
type dialer struct {
	env      auth.Env
	listener string
	timeout  time.Duration
	// tls and login are nil where the protocol lacks them.
	tls          *certs.Keeper
	login        atomic.Pointer[login]
	complainedAt atomic.Int64
	// borrowed is set if tls is the listener's, whose settings are not quite those of a client.
	borrowed bool
}

// login holds a mechanism, or why the settings give none.
type login struct {
	settings  config.Mechanism
	mechanism fsasl.Mechanism
	err       error
}

func newLogin(settings config.Mechanism, env auth.Env) *login {
	l := &login{settings: settings}
	if l.mechanism, l.err = sasl.NewClient(settings, env); l.err != nil {
		l.err = fmt.Errorf("logging in with %s: %w", settings.Name, l.err)
	}
	return l
}

func (n *Node) newDialer(listener string, c config.Client) (_ *dialer, err error) {
	d := &dialer{env: n.authEnv(), listener: listener, timeout: n.broker().DialTimeout}
	if g := n.guards[listener]; g != nil {
		d.tls, d.borrowed = g.tls, true
	} else if c.Protocol.TLS() {
		d.tls, err = n.newKeeper(listener, c.TLS, certs.Dialing)
	}
	if c.Protocol.SASL() && err == nil {
		d.login.Store(newLogin(c.SASL, d.env))
		// A lone node needs no credentials of its own until a broker joins it.
		if !n.isAlone() {
			err = d.login.Load().err
		}
	}
	return d, err
}

// renew follows dynamic settings.
func (d *dialer) renew(c config.Client) {
	if d.tls != nil && !d.borrowed {
		d.tls.Update(c.TLS)
	}
	if old := d.login.Load(); old != nil && !reflect.DeepEqual(old.settings, c.SASL) {
		if next := newLogin(c.SASL, d.env); next.err == nil {
			d.login.Store(next)
		} else {
			d.env.Logger.Error("keeping the old credentials for other nodes, since the new ones are unusable", "listener", d.listener, "err", next.err)
		}
	}
}

// dial fails with ECONNREFUSED only if the peer's own port refuses.
func (d *dialer) dial(ctx context.Context, address string) (net.Conn, error) {
	socket, err := d.env.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn, err := d.secure(ctx, socket, address)
	now, last := time.Now().UnixNano(), d.complainedAt.Load()
	if err != nil && ctx.Err() == nil && now-last >= int64(complaintInterval) && d.complainedAt.CompareAndSwap(last, now) {
		d.env.Logger.Error("could not authenticate with another node", "address", address, "listener", d.listener, "err", err)
	}
	return conn, err
}

func (d *dialer) secure(ctx context.Context, socket net.Conn, address string) (net.Conn, error) {
	var mechanism fsasl.Mechanism
	if l := d.login.Load(); l != nil {
		if mechanism = l.mechanism; l.err != nil {
			_ = socket.Close() // Nothing was sent.
			return nil, l.err
		}
	}
	var settings *tls.Config
	if d.tls != nil {
		host, _, _ := net.SplitHostPort(address) // It has been dialled.
		settings = d.tls.Client(host)
	}
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	return wire.Secure(ctx, socket, address, settings, mechanism)
}

// QuorumConn returns a connection to a controller's listener, for tools that read the metadata log.
func QuorumConn(address string, c config.Client) (_ quorum.Conn, err error) {
	d := &dialer{env: auth.Env{ReadFile: disk.ReadSecret, Dial: dialTCP, Random: rand.Reader, Logger: slog.New(slog.DiscardHandler)}, timeout: config.Forever}
	if c.Protocol.TLS() {
		d.tls, err = certs.NewKeeper(c.TLS, certs.Dialing, d.env.ReadFile, d.env.Logger)
	}
	if c.Protocol.SASL() && err == nil {
		d.login.Store(newLogin(c.SASL, d.env))
		err = d.login.Load().err
	}
	if err != nil {
		return nil, err
	}
	return link.QuorumConn(d.dial, address), nil
}
