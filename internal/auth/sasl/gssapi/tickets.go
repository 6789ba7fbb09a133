package gssapi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	krbclient "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"golang.org/x/sync/singleflight"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	maxHeldTickets = 4096
	// renewalPatience is how long a login waits for a new ticket when it has an old one.
	renewalPatience = time.Second
)

// ticket lets a client log in to one service.
type ticket struct {
	client name
	sealed messages.Ticket
	key    types.EncryptionKey
}

// wallet keeps a ticket for each broker, so that a connection rarely waits for the KDC.
type wallet struct {
	fetch   func(service string) (*ticket, error)
	keep    time.Duration
	fetches singleflight.Group

	mu   sync.Mutex
	held map[string]heldTicket
}

type heldTicket struct {
	*ticket
	since time.Time
}

// get falls back on the old ticket while the KDC is away. The broker says if that has expired.
func (w *wallet) get(ctx context.Context, service string) (*ticket, error) {
	w.mu.Lock()
	old, have := w.held[service]
	w.mu.Unlock()
	var patience <-chan time.Time
	if have {
		if time.Since(old.since) < w.keep {
			return old.ticket, nil
		}
		patience = time.After(renewalPatience)
	}
	// The library takes no context, so a caller that gives up leaves it to its own time-outs.
	fetched := w.fetches.DoChan(service, func() (any, error) {
		t, err := w.fetch(service)
		if err == nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			if len(w.held) >= maxHeldTickets {
				clear(w.held)
			}
			w.held[service] = heldTicket{t, time.Now()}
		}
		return t, err
	})
	select {
	case result := <-fetched:
		if t, ok := result.Val.(*ticket); ok && result.Err == nil {
			return t, nil
		}
		if !have {
			return nil, result.Err
		}
	case <-patience:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return old.ticket, nil
}

// kdc gets tickets with the credentials that the JAAS options name.
type kdc struct {
	env  auth.Env
	conf *krbconfig.Config
	// principal is empty if the ticket cache's will do.
	principal     name
	useCache      bool
	cache, keytab string
}

func newKDC(m config.Mechanism, env auth.Env) (*kdc, error) {
	conf, err := loadConfig(m.Kerberos, env)
	if err != nil {
		return nil, err
	}
	options := m.JAAS.Options
	k := &kdc{
		env: env, conf: conf, cache: options["ticketCache"], keytab: options["keyTab"],
		useCache: strings.EqualFold(options["useTicketCache"], "true") || m.JAAS.Module == "",
	}
	if strings.EqualFold(options["useKeyTab"], "false") {
		k.keytab = ""
	}
	if !k.useCache && k.keytab == "" {
		return nil, errors.New("GSSAPI needs keyTab and principal, or useTicketCache=true, in sasl.jaas.config")
	}
	if options["principal"] != "" || k.keytab != "" {
		if k.principal, err = parseName(options["principal"], conf.LibDefaults.DefaultRealm); err != nil {
			return nil, err
		}
	}
	if !k.useCache {
		_, err = loadKeytab(k.keytab, k.principal, env)
	}
	return k, err
}

// ticket tries the cache before the keytab, as Java does.
func (k *kdc) ticket(service string) (t *ticket, err error) {
	defer contain(&err, "the KDC's answer")
	if k.useCache {
		if t, err = k.fromCache(service); err == nil || k.keytab == "" {
			return t, err
		}
	}
	table, err := loadKeytab(k.keytab, k.principal, k.env)
	if err != nil {
		return nil, err
	}
	// Active Directory does not answer the negotiation of FAST, which the library cannot use anyway.
	return ask(krbclient.NewWithKeytab(k.principal.local(), k.principal.realm, table, k.conf, krbclient.DisablePAFXFAST(true)), service)
}

func (k *kdc) fromCache(service string) (*ticket, error) {
	cache, err := loadTickets(k.cache, k.env)
	if err != nil {
		return nil, err
	}
	if owner := (name{cache.GetClientPrincipalName().NameString, cache.GetClientRealm()}); k.principal.realm != "" && !owner.equal(k.principal) {
		return nil, fmt.Errorf("the ticket cache is %s's, not %s's", owner, k.principal)
	}
	c, err := krbclient.NewFromCCache(cache, k.conf, krbclient.DisablePAFXFAST(true))
	if err != nil {
		return nil, fmt.Errorf("the ticket cache is of no use; run kinit: %w", err)
	}
	return ask(c, service)
}

func ask(c *krbclient.Client, service string) (*ticket, error) {
	defer c.Destroy() // Which ends its goroutine.
	if err := c.AffirmLogin(); err != nil {
		return nil, err
	}
	sealed, key, err := c.GetServiceTicket(service)
	if err != nil {
		return nil, err
	}
	return &ticket{name{c.Credentials.CName().NameString, c.Credentials.Domain()}, sealed, key}, nil
}
