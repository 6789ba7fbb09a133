package node

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// Address is where a listener is bound, and where clients are told to reach it.
type Address struct {
	Listener          string
	Bound, Advertised string
	Controller        bool
}

// Addresses describes the node's listeners, in the order of the settings.
func (n *Node) Addresses() []Address {
	addresses := make([]Address, len(n.listeners))
	for i, l := range n.listeners {
		at := n.endpoints[i]
		addresses[i] = Address{Listener: l.Name, Bound: l.Addr().String(), Advertised: at.Address(), Controller: l.Controller}
	}
	return addresses
}

// advertisedOn returns the endpoints of the controller listeners or of the
// others, starting with the one that other nodes dial.
func (n *Node) advertisedOn(controller bool) (endpoints []metadata.Endpoint) {
	for i, at := range n.endpoints {
		switch {
		case n.listeners[i].Controller != controller:
		case at.Listener == n.broker().InterBrokerListener || at.Listener == n.broker().ControllerListener:
			endpoints = slices.Insert(endpoints, 0, at)
		default:
			endpoints = append(endpoints, at)
		}
	}
	return endpoints
}

// isOwnAddress reports whether an address is plainly one of this node's controller listeners.
func (n *Node) isOwnAddress(address string) bool {
	host, port, _ := net.SplitHostPort(address) // The settings have checked it.
	ip, _ := netip.ParseAddr(host)
	return slices.ContainsFunc(n.broker().Listeners, func(l config.Listener) bool {
		bound := port == strconv.Itoa(l.Port) && (host == l.Host || host == "localhost" || ip.IsLoopback() || ip.IsUnspecified())
		return l.Controller && (bound || address == hostPort(l.AdvertisedHost, cmp.Or(l.AdvertisedPort, l.Port)))
	}) || !slices.ContainsFunc(n.broker().Listeners, func(l config.Listener) bool { return l.Controller })
}

// bind comes early, so that a port in use is found before the logs are
// recovered and a client that connects meanwhile waits rather than backs off.
func (n *Node) bind(context.Context) error {
	for _, spec := range n.broker().Listeners {
		socket, err := n.cfg.Listen(hostPort(spec.Host, spec.Port))
		if err != nil {
			return fmt.Errorf("listener %s: %w", spec.Name, err)
		}
		n.onClose(func() { _ = socket.Close() }) // The server closes it first, if it got that far.
		at, err := advertised(spec, socket.Addr())
		if err != nil {
			return fmt.Errorf("listener %s has no address to advertise; set advertised.listeners: %w", spec.Name, err)
		}
		n.warnIfOpen(spec, socket.Addr())
		g := n.guards[spec.Name]
		l := &wire.Listener{Listener: socket, Name: spec.Name, Controller: spec.Controller, TLS: g.tls}
		if spec.Protocol.SASL() {
			l.SASL = func() *wire.SASL { return &g.sasl.Load().offer }
		}
		n.listeners = append(n.listeners, l)
		n.endpoints = append(n.endpoints, at)
	}
	return nil
}

func (n *Node) warnIfOpen(spec config.Listener, bound net.Addr) {
	at, _ := netip.ParseAddrPort(bound.String()) // It has passed advertised.
	if !at.Addr().IsLoopback() && !spec.Authenticates() {
		n.cfg.Logger.Warn("a listener reaches beyond this machine and asks for no authentication, so anyone who can connect is let in; see docs/security.md",
			"listener", spec.Name, "protocol", spec.Protocol, "address", bound.String())
	}
}

func advertised(spec config.Listener, bound net.Addr) (metadata.Endpoint, error) {
	at, err := netip.ParseAddrPort(bound.String())
	host := spec.AdvertisedHost
	if host == "" && err == nil {
		host, err = os.Hostname()
	}
	return metadata.Endpoint{Listener: spec.Name, Host: host, Port: int32(cmp.Or(spec.AdvertisedPort, int(at.Port())))}, err
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
