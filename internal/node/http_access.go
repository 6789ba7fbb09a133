package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/audit"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// httpListenerName stands for the HTTP side in identities.
const httpListenerName = "HTTP"

var (
	errNoCredentials = errors.New("credentials are needed")
	errNoCertificate = errors.New("a client certificate is needed")
)

// httpDoor lets callers of the HTTP side in as a Kafka listener would.
type httpDoor struct {
	node *Node
	// like is the zero Listener, and guard empty, if the HTTP side has neither TLS nor users.
	like  config.Listener
	guard *guard
}

func (n *Node) newHTTPDoor() (*httpDoor, error) {
	b, d := n.broker(), &httpDoor{node: n, guard: new(guard)}
	name := strings.ToUpper(b.HTTPSecurity)
	if name == "" {
		name = bestGuarded(b).Name
	}
	if i := slices.IndexFunc(b.Listeners, func(l config.Listener) bool { return l.Name == name }); i >= 0 {
		d.like, d.guard = b.Listeners[i], n.guards[name]
	} else if b.HTTPSecurity != "" && name != "NONE" {
		return nil, fmt.Errorf("klamm.http.security.listener: %s is neither a name in listeners nor none", b.HTTPSecurity)
	}
	return d, nil
}

// bestGuarded picks among the listeners for clients, so that securing those secures the HTTP side too.
// The inter-broker listener loses a tie, since people have no credentials for it.
func bestGuarded(b *config.Broker) (best config.Listener) {
	rank := func(l config.Listener) (points int) {
		if l.Authenticates() {
			points += 2
		}
		if l.Protocol.TLS() {
			points++
		}
		return points
	}
	for _, l := range b.Listeners {
		if l.Controller != b.IsBroker && (rank(l) > rank(best) || rank(l) == rank(best) && best.Name == b.InterBrokerListener) {
			best = l
		}
	}
	return best
}

// listen adds TLS, which asks for a certificate but leaves it to each route to
// insist, since an orchestrator's probes have none.
func (d *httpDoor) listen(socket net.Listener) net.Listener {
	if d.guard.tls == nil {
		return socket
	}
	settings := d.guard.tls.Server()
	current := settings.GetConfigForClient
	settings.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		c, err := current(hello)
		if err == nil && c.ClientAuth == tls.RequireAndVerifyClientCert {
			c = c.Clone()
			c.ClientAuth = tls.VerifyClientCertIfGiven
		}
		return c, err
	}
	return tls.NewListener(socket, settings)
}

// lastLogin is the context key of whom a connection was last recorded as, so that not every request is.
type lastLogin struct{}

func withLastLogin(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, lastLogin{}, new(atomic.Pointer[auth.Principal]))
}

func lastLoginOf(r *http.Request) *atomic.Pointer[auth.Principal] {
	last, _ := r.Context().Value(lastLogin{}).(*atomic.Pointer[auth.Principal]) // Every connection has one.
	return last
}

// needs serves only those who may do an operation on the cluster.
func (d *httpDoor) needs(op kmsg.ACLOperation, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		who, err := d.logIn(r, credentialsOf(r))
		switch authorizer := d.node.authorizer; {
		case errors.Is(err, audit.ErrUnrecorded), errors.Is(err, errNotReady):
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case err != nil:
			if d.like.Protocol.SASL() {
				w.Header().Set("WWW-Authenticate", `Basic realm="Klamm", charset="UTF-8"`)
			}
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case authorizer != nil && !authorizer.Knows(who):
			http.Error(w, errNotReady.Error(), http.StatusServiceUnavailable)
		case authorizer != nil && !authorizer.Allows(who, op, kmsg.ACLResourceTypeCluster, metadata.ClusterResource):
			e := audit.By(audit.Denial, who)
			e.Request, e.Operation, e.Resource = r.Pattern, op.String(), audit.Cluster
			d.node.audit.Record(e)
			http.Error(w, fmt.Sprintf("%s is not allowed %s on the cluster", who.Principal, op), http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

// credentials are what a caller shows besides a certificate.
type credentials struct {
	// mechanism is byPassword, byToken or empty.
	mechanism    string
	user, secret string
}

const byPassword, byToken = "Basic", "Bearer"

func credentialsOf(r *http.Request) credentials {
	if user, password, basic := r.BasicAuth(); basic {
		return credentials{mechanism: byPassword, user: user, secret: password}
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, byToken) {
		return credentials{mechanism: byToken, secret: token}
	}
	return credentials{}
}

// httpCaller returns the caller as it is before a login.
func httpCaller(r *http.Request) *auth.Identity {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // The server wrote it.
	return &auth.Identity{Principal: auth.Anonymous, Addr: from.Addr().Unmap().WithZone(""), Listener: httpListenerName}
}

func isCertified(r *http.Request) bool { return r.TLS != nil && len(r.TLS.VerifiedChains) > 0 }

func (d *httpDoor) lacksCertificate(r *http.Request) bool {
	return !isCertified(r) && d.like.Protocol.TLS() && d.like.TLS.ClientAuth == config.ClientAuthRequired
}

// logIn returns an error that a stranger may read.
func (d *httpDoor) logIn(r *http.Request, shown credentials) (*auth.Identity, error) {
	who := httpCaller(r)
	principal, mechanism, err := d.check(r, shown)
	if mechanism == "" {
		return who, err
	}
	if who.Mechanism = mechanism; err != nil {
		_ = d.node.audit.Login(who, err) // It refuses only a login that succeeded.
		select {
		case <-time.After(d.like.SASL.FailureDelay):
		case <-r.Context().Done():
		}
		return nil, auth.ErrFailed
	}
	who.Principal = principal
	last := lastLoginOf(r)
	if known := last.Load(); known == nil || *known != principal {
		if err := d.node.audit.Login(who, nil); err != nil {
			return nil, err
		}
		last.Store(&principal)
	}
	return who, nil
}

// check gives no mechanism if the caller has shown no credential that counts.
func (d *httpDoor) check(r *http.Request, shown credentials) (_ auth.Principal, mechanism string, err error) {
	offered := d.guard.sasl.Load()
	var principal auth.Principal
	switch {
	case d.lacksCertificate(r):
		return "", "", errNoCertificate
	case offered != nil && shown.mechanism == byPassword && len(d.node.broker().Users.Seeds) > 0 && !d.node.caughtUp.Load():
		// The initial passwords would answer, and may have been changed long ago.
		return "", "", errNotReady
	case offered != nil && shown.mechanism == byPassword:
		principal, err = offered.set.CheckPassword(shown.user, shown.secret)
		return principal, byPassword, err
	case offered != nil && shown.mechanism == byToken:
		principal, err = offered.set.CheckBearer(r.Context(), shown.secret)
		return principal, byToken, err
	case d.like.Protocol.SASL():
		return "", "", errNoCredentials
	case isCertified(r):
		principal, err = d.guard.tls.Principal(r.TLS)
		return principal, "SSL", err
	}
	return auth.Anonymous, "", nil
}

// probe answers anyone, but keeps the cause of a fault, which may name paths and topics, from strangers.
func (d *httpDoor) probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		switch err := check(); {
		case err == nil:
			_, _ = w.Write([]byte("ok\n")) // A prober that has left needs no answer.
		case (d.like.Authenticates() || d.node.authorizer != nil) && !errors.Is(err, errNotReady):
			http.Error(w, "not ok: see the node's log", http.StatusServiceUnavailable)
		default:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}
}
