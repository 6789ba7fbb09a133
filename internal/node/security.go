package node

import (
	"context"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/auth/sasl"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/wire"
)

// guard is the TLS and SASL of one listener. Each is nil if its protocol lacks it.
type guard struct {
	tls  *certs.Keeper
	sasl atomic.Pointer[mechanisms]
}

type mechanisms struct {
	set   *sasl.Set
	offer wire.SASL
}

func (n *Node) authEnv() auth.Env {
	return auth.Env{ReadFile: n.cfg.ReadFile, Dial: n.dialBare, Random: n.cfg.Random, Logger: n.cfg.Logger}
}

// secure loads every store and credential, so that a bad one stops the start before a port is open.
func (n *Node) secure(context.Context) (err error) {
	b := n.broker()
	n.guards = map[string]*guard{}
	n.onClose(func() {
		for _, g := range n.guards {
			g.replaceSASL(nil)
		}
	})
	for _, spec := range b.Listeners {
		if err := n.guardListener(spec); err != nil {
			return fmt.Errorf("listener %s: %w", spec.Name, err)
		}
	}
	if n.toBrokers, err = n.newDialer(b.InterBrokerListener, b.ToBrokers); err != nil {
		return fmt.Errorf("connections to brokers: %w", err)
	}
	if n.toControllers, err = n.newDialer(b.ControllerListener, b.ToControllers); err != nil {
		return fmt.Errorf("connections to controllers: %w", err)
	}
	return nil
}

func (n *Node) guardListener(spec config.Listener) (err error) {
	g := new(guard)
	n.guards[spec.Name] = g
	if spec.Protocol.TLS() {
		use := certs.Serving
		if b := n.broker(); spec.Name == b.InterBrokerListener || spec.Name == b.ControllerListener {
			use = certs.ServingPeers
		}
		if g.tls, err = n.newKeeper(spec.Name, spec.TLS, use); err != nil {
			return err
		}
	}
	return n.offerSASL(g, spec)
}

func (n *Node) newKeeper(listener string, c config.TLS, use certs.Use) (*certs.Keeper, error) {
	keeper, err := certs.NewKeeper(c, use, n.cfg.ReadFile, n.cfg.Logger.With("listener", listener))
	if err != nil || keeper.Expires().IsZero() {
		return keeper, err
	}
	return keeper, n.metrics.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "klamm_tls_certificate_expiry_timestamp_seconds", Help: "When the first certificate of a listener's chain expires.",
		ConstLabels: prometheus.Labels{"listener": listener},
	}, func() float64 { return float64(keeper.Expires().Unix()) }))
}

// offerSASL builds a listener's mechanisms, unless it has those of these settings.
func (n *Node) offerSASL(g *guard, spec config.Listener) error {
	if old := g.sasl.Load(); !spec.Protocol.SASL() || old != nil && reflect.DeepEqual(old.offer.SASL, spec.SASL) {
		return nil
	}
	set, err := sasl.NewSet(spec.SASL, n.users(), n.authEnv())
	if err == nil {
		g.replaceSASL(&mechanisms{set: set, offer: wire.SASL{SASL: spec.SASL, Find: set.Mechanism}})
	}
	return err
}

func (g *guard) replaceSASL(next *mechanisms) {
	if old := g.sasl.Swap(next); old != nil {
		old.set.Close()
	}
}

// renewSecurity follows dynamic settings. Whatever they make unusable stays as it was.
func (n *Node) renewSecurity() {
	b := n.broker()
	for _, spec := range b.Listeners {
		g := n.guards[spec.Name]
		if g.tls != nil {
			g.tls.Update(spec.TLS)
		}
		if err := n.offerSASL(g, spec); err != nil {
			n.cfg.Logger.Error("keeping the old SASL settings, since the new ones are unusable", "listener", spec.Name, "err", err)
		}
	}
	n.toBrokers.renew(b.ToBrokers)
	n.toControllers.renew(b.ToControllers)
}

// checkStores tries the stores that dynamic settings would change.
func (n *Node) checkStores(dynamic config.Dynamic) error {
	current := n.broker().Listeners
	for i, spec := range n.cfg.Settings.Resolve(dynamic).Broker().Listeners {
		if keeper := n.guards[spec.Name].tls; keeper != nil && !reflect.DeepEqual(spec.TLS, current[i].TLS) {
			if err := keeper.Check(spec.TLS); err != nil {
				return fmt.Errorf("listener %s: %w", spec.Name, err)
			}
		}
	}
	return nil
}
