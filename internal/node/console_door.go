package node

import (
	"errors"
	"net/http"
	"slices"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/console/web"
	"github.com/klamm-io/klamm/internal/metadata"
)

// consoleDoor is the HTTP side's door as the console uses it.
type consoleDoor struct{ *httpDoor }

// Identify implements web.Door.
func (d consoleDoor) Identify(r *http.Request) (auth.Identity, error) {
	who, err := d.logIn(r, credentialsOf(r))
	switch {
	case errors.Is(err, errNoCredentials) && d.takesPasswords():
		return auth.Identity{}, web.ErrLoginNeeded
	case errors.Is(err, errNoCredentials):
		return auth.Identity{}, web.Unauthorized("The listener %s takes no passwords. Reach the console through a proxy that adds an OAuth token as "+
			"Authorization: Bearer, or set klamm.http.security.listener to a listener with PLAIN, SCRAM or client certificates.", d.like.Name)
	case err != nil:
		return auth.Identity{}, refusal(err)
	case who.Mechanism == "" && !d.admitsStrangers():
		// Opening the HTTP side to a scraper must not open the data to everyone.
		return auth.Identity{}, web.Forbidden("The console is closed, since this node's clients must log in and its HTTP side asks for no login. " +
			"Unset klamm.http.security.listener, or set it to a listener that asks for one.")
	}
	return *who, nil
}

// LogIn implements web.Door. The password is not kept.
func (d consoleDoor) LogIn(r *http.Request, user, password string) (web.Resume, error) {
	if !d.takesPasswords() {
		return nil, web.Invalid("This node takes no passwords.")
	}
	// This comes first, so that a change during the check ends the session too.
	stamp := d.stampOf(user)
	lastLoginOf(r).Store(nil) // Each session is recorded, even on a connection that a proxy reuses.
	who, err := d.logIn(r, credentials{mechanism: byPassword, user: user, secret: password})
	if err != nil {
		return nil, refusal(err)
	}
	return func(r *http.Request) (auth.Identity, error) {
		if d.lacksCertificate(r) {
			return auth.Identity{}, refusal(errNoCertificate)
		}
		if d.stampOf(user) != stamp {
			return auth.Identity{}, web.ErrLoginNeeded
		}
		now := httpCaller(r)
		now.Principal, now.Mechanism = who.Principal, who.Mechanism
		return *now, nil
	}, nil
}

// passwordStamp changes whenever a user's password may have.
type passwordStamp struct {
	// offered holds the users of PLAIN, and is replaced along with them.
	offered   *mechanisms
	scramKeys [2]string
}

func (d consoleDoor) stampOf(user string) passwordStamp {
	stamp, image := passwordStamp{offered: d.guard.sasl.Load()}, d.node.feed.Image()
	for i, name := range []string{config.MechanismScramSHA256, config.MechanismScramSHA512} {
		if c := image.ScramCredential(user, metadata.ScramMechanismNamed(name)); c != nil {
			stamp.scramKeys[i] = string(c.StoredKey)
		}
	}
	return stamp
}

func (d consoleDoor) takesPasswords() bool {
	offered := d.guard.sasl.Load()
	return offered != nil && slices.ContainsFunc(offered.offer.Mechanisms, func(m config.Mechanism) bool {
		return m.Name != config.MechanismOAuth && m.Name != config.MechanismGSSAPI
	})
}

// admitsStrangers reports whether a caller without credentials may reach the data: if no client has to log in, or the
// HTTP side was told to be like a listener on which none has. One open listener among others is not enough, since it may be on
// loopback or a private network. For that reason an inter-broker listener beside others does not count at all.
func (d consoleDoor) admitsStrangers() bool {
	b := d.node.broker()
	forClients := slices.DeleteFunc(slices.Clone(b.Listeners), func(l config.Listener) bool { return l.Controller })
	if len(forClients) > 1 {
		forClients = slices.DeleteFunc(forClients, func(l config.Listener) bool { return l.Name == b.InterBrokerListener })
	}
	// A controller's console has nothing to show, and says so.
	return !b.IsBroker || !slices.ContainsFunc(forClients, config.Listener.Authenticates) ||
		slices.ContainsFunc(forClients, func(l config.Listener) bool { return l.Name == d.like.Name && !l.Authenticates() })
}

func refusal(err error) error {
	if errors.Is(err, auth.ErrFailed) || errors.Is(err, errNoCertificate) {
		return web.Unauthorized("%w", err)
	}
	return web.Unavailable("%w", err)
}
