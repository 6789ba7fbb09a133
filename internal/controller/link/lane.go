package link

import (
	"context"
	"net"

	"github.com/klamm-io/klamm/internal/wire"
)

const clientID = "klamm-node"

// lane holds the idle ones of a fixed number of connections.
type lane chan peer

// peer has no client until it is first used.
type peer struct {
	address string
	client  *wire.Client
}

func newLane(size int) lane {
	l := make(lane, size)
	for range size {
		l <- peer{}
	}
	return l
}

func (p *peer) hangUp() {
	if p.client != nil {
		p.client.Close()
	}
	*p = peer{}
}

func (l lane) use(ctx context.Context, link *Link, address string, call func(*wire.Client) error) error {
	var p peer
	select {
	case p = <-l:
		defer func() { l <- p }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if link.open.Err() != nil {
		return errClosed
	}
	if p.address != address {
		p.hangUp()
		p = peer{address, wire.NewClient(wire.ClientConfig{Dial: link.dial, Address: address, ClientID: clientID})}
	}
	return call(p.client)
}

// hangUp waits for the calls under way.
func (l lane) hangUp() {
	for range cap(l) {
		p := <-l
		p.hangUp()
	}
	for range cap(l) {
		l <- peer{}
	}
}

func (l *Link) dial(ctx context.Context, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Settings().DialTimeout)
	defer cancel()
	return l.cfg.Dial(ctx, address)
}
