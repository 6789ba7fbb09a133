package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

// checkInterval is the least time between two looks at the files.
const checkInterval = 3 * time.Second

// Use says what a Keeper's certificate is for.
type Use int

// The uses of a Keeper.
const (
	// Dialing needs no certificate.
	Dialing Use = iota
	Serving
	// ServingPeers is for a listener that nodes with the same stores dial, so a
	// change must not make the node a stranger to itself.
	ServingPeers
)

// Keeper holds the current certificate and trust of one listener or dialer. It
// has no goroutine: it looks for changes when it is asked for a configuration.
type Keeper struct {
	use     Use
	read    ReadFile
	logger  *slog.Logger
	rules   Rules
	current atomic.Pointer[material]

	mu sync.Mutex
	// wanted differs from the settings of current while its stores are unusable.
	wanted    config.TLS
	checkedAt time.Time
	// tried is what was last loaded or refused, and complaint the last fault logged.
	tried     *stores
	complaint string
}

// NewKeeper loads the stores, or says why it cannot.
func NewKeeper(c config.TLS, use Use, read ReadFile, logger *slog.Logger) (*Keeper, error) {
	rules, err := parseRules(c.PrincipalRules)
	if err != nil {
		return nil, fmt.Errorf("ssl.principal.mapping.rules: %w", err)
	}
	contents, err := readStores(c, read)
	if err != nil {
		return nil, err
	}
	k := &Keeper{use: use, read: read, logger: logger, rules: rules, wanted: c, checkedAt: time.Now(), tried: &contents}
	m, err := k.load(c, contents)
	if err != nil {
		return nil, err
	}
	if err := m.checkExpiry(); err != nil {
		logger.Warn("others will refuse this certificate", "err", err)
	}
	if use != Dialing && m.server.ClientAuth != tls.NoClientCert && !c.TrustStore.IsSet() {
		logger.Warn("there is no trust store, so a client certificate from any public authority is accepted")
	}
	k.current.Store(m)
	return k, nil
}

// Server returns a configuration for a listener, which stays current.
func (k *Keeper) Server() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return k.fresh().server, nil },
	}
}

// Client returns a configuration for one connection to a host.
func (k *Keeper) Client(host string) *tls.Config { return k.fresh().client(host) }

// Principal names the client of a finished handshake. Without a certificate it is auth.Anonymous.
func (k *Keeper) Principal(state *tls.ConnectionState) (auth.Principal, error) {
	if len(state.VerifiedChains) == 0 {
		return auth.Anonymous, nil
	}
	subject, err := Subject(state.VerifiedChains[0][0])
	if err != nil {
		return "", &auth.LoginError{Cause: err}
	}
	name, err := k.rules.Apply(subject)
	if err != nil {
		return "", &auth.LoginError{User: subject, Cause: err}
	}
	return auth.User(name), nil
}

// Expires returns when the first certificate of the chain in use ends, or zero if there is none.
func (k *Keeper) Expires() (first time.Time) {
	for _, cert := range k.fresh().chain {
		if first.IsZero() || cert.NotAfter.Before(first) {
			first = cert.NotAfter
		}
	}
	return first
}

// Check returns why Update would not take on these settings now, or nil.
func (k *Keeper) Check(c config.TLS) error {
	contents, err := readStores(c, k.read)
	if err == nil {
		_, err = k.load(c, contents)
	}
	return err
}

// Update takes on new stores, as soon as they are usable.
func (k *Keeper) Update(c config.TLS) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !reflect.DeepEqual(c, k.wanted) {
		k.wanted, k.tried = c, nil
	}
	k.reload()
}

// fresh lets only one handshake wait for the files.
func (k *Keeper) fresh() *material {
	if k.mu.TryLock() {
		defer k.mu.Unlock()
		if time.Since(k.checkedAt) >= checkInterval {
			k.reload()
		}
	}
	return k.current.Load()
}

func (k *Keeper) reload() {
	k.checkedAt = time.Now()
	contents, err := readStores(k.wanted, k.read)
	var m *material
	if err == nil {
		if k.tried != nil && bytes.Equal(contents.keys, k.tried.keys) && bytes.Equal(contents.trust, k.tried.trust) {
			return
		}
		k.tried = &contents
		m, err = k.load(k.wanted, contents)
	}
	switch {
	case err == nil:
		k.current.Store(m)
		k.complaint = ""
		k.logger.Info("loaded new TLS stores", "stores", k.wanted.String())
	case err.Error() != k.complaint:
		k.complaint = err.Error()
		k.logger.Error("keeping the old TLS stores, since the new ones are unusable", "err", err)
	}
}

// load also holds the new material against that in use.
func (k *Keeper) load(c config.TLS, contents stores) (*material, error) {
	m, err := load(c, contents)
	old := k.current.Load()
	switch {
	case err != nil:
		return nil, err
	case len(m.chain) == 0 && k.use != Dialing:
		return nil, errors.New("TLS needs a certificate; set ssl.keystore.location, or ssl.keystore.key and ssl.keystore.certificate.chain")
	case old == nil || len(old.chain) == 0 || len(m.chain) == 0:
		return m, nil
	case k.use == ServingPeers && m.verify(m.chain) != nil && old.verify(old.chain) == nil:
		return nil, fmt.Errorf("other nodes with these stores would refuse this one: %w", m.verify(m.chain))
	case m.chain[0].Equal(old.chain[0]):
		return m, nil
	}
	return m, errors.Join(m.checkExpiry(), checkNames(c, old.chain[0], m.chain[0]))
}

func (m *material) checkExpiry() error {
	if len(m.chain) > 0 && time.Now().After(m.chain[0].NotAfter) {
		return fmt.Errorf("the certificate expired at %s", m.chain[0].NotAfter.Format(time.RFC3339))
	}
	return nil
}

// checkNames keeps a renewal from locking out those who know the node by its old names.
func checkNames(c config.TLS, old, next *x509.Certificate) error {
	if was, is := old.Subject.String(), next.Subject.String(); was != is && !c.AllowDNChanges {
		return fmt.Errorf("the subject would change from %s to %s, and ssl.allow.dn.changes is false", was, is)
	}
	kept := altNames(next)
	for _, name := range altNames(old) {
		if !slices.Contains(kept, name) && !c.AllowSANChanges {
			return fmt.Errorf("the new certificate lacks the name %s, and ssl.allow.san.changes is false", name)
		}
	}
	return nil
}

func altNames(cert *x509.Certificate) []string {
	names := slices.Concat(cert.DNSNames, cert.EmailAddresses)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	for _, uri := range cert.URIs {
		names = append(names, uri.String())
	}
	return names
}
