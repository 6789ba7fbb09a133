package node

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// httpCrowd keeps one of the HTTP side's connections free while any is idle.
// Browsers hold several open each, and would otherwise keep probes waiting.
type httpCrowd struct {
	limit int

	mu   sync.Mutex
	open int
	// idle has the longest idle first.
	idle []net.Conn
}

// note is the server's ConnState.
func (c *httpCrowd) note(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = slices.DeleteFunc(c.idle, func(other net.Conn) bool { return other == conn })
	switch state {
	case http.StateNew:
		c.open++
	case http.StateIdle:
		c.idle = append(c.idle, conn)
	case http.StateClosed, http.StateHijacked:
		c.open--
		return
	case http.StateActive:
		return
	}
	if c.open >= c.limit && len(c.idle) > 0 {
		oldest := c.idle[0]
		c.idle = slices.Delete(c.idle, 0, 1)
		if secured, ok := oldest.(*tls.Conn); ok {
			oldest = secured.NetConn() // TLS's goodbye could block.
		}
		_ = oldest.Close() // Its client may have closed it already.
	}
}
