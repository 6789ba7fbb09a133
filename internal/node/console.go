package node

import (
	"context"
	"net"
	"os"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/console"
	"github.com/klamm-io/klamm/internal/console/web"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/wire"
)

// Pages may hold one such share of the HTTP side's connections, and streams another. The rest is for probes and scrapes.
const pageShare, streamShare = 2, 4

func (n *Node) newConsole(door *httpDoor) *web.Site {
	return console.New(web.Config{
		Door: consoleDoor{door}, Cluster: &consoleCluster{node: n, inside: wire.Listener{Name: n.broker().InterBrokerListener}},
		NodeID: n.broker().NodeID, Hosts: n.hostNames(), Logger: n.cfg.Logger,
		MaxPages: maxHTTPConnections() / pageShare, MaxStreams: maxHTTPConnections() / streamShare,
	})
}

// hostNames returns those that are known to mean this node.
func (n *Node) hostNames() []string {
	bound, _, _ := net.SplitHostPort(n.broker().HTTPListener) // The settings have checked it.
	machine, _ := os.Hostname()                               // The others must do without it.
	names := append([]string{bound, machine}, n.broker().HTTPHosts...)
	for _, l := range n.broker().Listeners {
		names = append(names, l.Host, l.AdvertisedHost)
	}
	return names
}

// consoleCluster connects the console's users to the brokers.
type consoleCluster struct {
	node *Node
	// inside stands for the inter-broker listener on connections within the process.
	inside wire.Listener
}

// Seed implements web.Cluster.
func (c *consoleCluster) Seed() (string, error) {
	switch n := c.node; {
	case !n.broker().IsBroker:
		return "", web.Unavailable("Node %d is only a controller, and has no topics or groups. Open the console at a broker's HTTP address.", n.broker().NodeID)
	case !n.ready.Load():
		return "", web.Unavailable("Node %d is starting or stopping. It serves once it has reached the controllers and recovered its logs, and its log says how far it is.", n.broker().NodeID)
	default:
		return n.advertisedOn(false)[0].Address(), nil
	}
}

// Dial implements web.Cluster. A lone node may have neither credentials of its own nor a
// route to the address that it advertises, as in a container, so it reaches itself in memory.
func (c *consoleCluster) Dial(ctx context.Context, who auth.Identity, address string) (net.Conn, error) {
	own, err := c.Seed()
	if err != nil {
		return nil, err
	}
	if address == own {
		return c.node.server.Connect(&c.inside, &who)
	}
	conn, err := c.node.toBrokers.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.node.broker().DialTimeout)
	defer cancel()
	// The client is dropped and not closed, which would close conn.
	once := wire.NewClient(wire.ClientConfig{Address: address, ClientID: "klamm", Dial: func(context.Context, string) (net.Conn, error) { return conn, nil }})
	if err := link.Bind(ctx, once, who); err != nil {
		_ = conn.Close() // It may still have the node's rights.
		// Wrapped, a refusal of the node would pass for one of the user.
		return nil, web.Unavailable("the broker at %s did not let this node act for %s: %s", address, who.Principal, err.Error())
	}
	return conn, nil
}
