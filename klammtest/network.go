package klammtest

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

// network carries the connections between nodes. Every one of them is dialled
// by a node, so guarding that end guards both directions and spares clients.
//
// A cut link acts as one that drops packets does under TCP: nothing arrives, not
// even a refusal or a close, and what was held up arrives once the link is back.
type network struct {
	mu       sync.Mutex
	owners   map[string]int32 // By address.
	isolated map[int32]bool
	// healed is closed and replaced when a link may have come back.
	healed chan struct{}
	// parked were closed behind a cut, which their peers must not learn yet.
	parked []*guardedConn
}

type link struct{ from, to int32 }

func newNetwork() *network {
	return &network{owners: map[string]int32{}, isolated: map[int32]bool{}, healed: make(chan struct{})}
}

func (n *network) attach(id int32, addresses ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, address := range addresses {
		n.owners[address] = id
	}
}

func (n *network) isolate(id int32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isolated[id] = true
}

func (n *network) isIsolated(id int32) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.isolated[id]
}

func (n *network) heal(id int32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.isolated, id)
	n.release()
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.isolated)
	n.release()
}

// release and isCut need the lock.
func (n *network) release() {
	close(n.healed)
	n.healed = make(chan struct{})
	n.parked = slices.DeleteFunc(n.parked, func(c *guardedConn) bool {
		if n.isCut(c.link) {
			return false
		}
		_ = c.Conn.Close() // Its owner has long gone.
		return true
	})
}

func (n *network) isCut(l link) bool {
	return l.from != l.to && (n.isolated[l.from] || n.isolated[l.to])
}

// await waits for a link to be up, and reports false if done closes first.
func (n *network) await(l link, done <-chan struct{}) bool {
	for {
		n.mu.Lock()
		cut, healed := n.isCut(l), n.healed
		n.mu.Unlock()
		if !cut {
			return true
		}
		select {
		case <-healed:
		case <-done:
			return false
		}
	}
}

func (n *network) dialer(from int32) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, address string) (net.Conn, error) {
		n.mu.Lock()
		l := link{from, n.owners[address]}
		n.mu.Unlock()
		if !n.await(l, ctx.Done()) {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: ctx.Err()}
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		return &guardedConn{Conn: conn, network: n, link: l, closed: make(chan struct{})}, nil
	}
}

// guardedConn stalls while its link is cut. Only Close ends such a stall, not a
// deadline: closing is how nodes give up on a call.
type guardedConn struct {
	net.Conn
	network *network
	link    link
	closed  chan struct{}
	once    sync.Once
}

func (c *guardedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.network.await(c.link, c.closed) {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *guardedConn) Write(p []byte) (int, error) {
	if !c.network.await(c.link, c.closed) {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c *guardedConn) Close() error {
	err := net.ErrClosed
	c.once.Do(func() {
		close(c.closed)
		c.network.mu.Lock()
		defer c.network.mu.Unlock()
		if c.network.isCut(c.link) {
			c.network.parked = append(c.network.parked, c)
			err = c.SetDeadline(time.Unix(1, 0)) // Ends the calls that are under way.
		} else {
			err = c.Conn.Close()
		}
	})
	return err
}
