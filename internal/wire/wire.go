// Package wire carries Kafka's frames: a Server for the connections that a node
// accepts, and a Client for those that it makes.
//
// # Order
//
// One goroutine reads a connection and handles its requests in order, and
// replies leave in that order. A request whose Spec says that it overlaps may
// defer its reply, and the next such request then starts at once. Any other
// request waits until all earlier replies are out.
//
// # Bounds
//
// A frame is refused from its first bytes if its API is unknown or it is too
// large for that API. Large frames draw on one memory budget, smallest first,
// and a sender that is slow while others wait for memory loses its connection.
// So does a slow reader of a large reply while such replies exceed the same
// limit, and any client that stalls inside a request or a reply, or idles too long.
// From half of that limit on, replies copy no files and a connection queues few.
// Controller listeners share neither memory nor the limits on connections with clients.
//
// # Security
//
// On a listener with TLS or SASL, a connection must authenticate by one deadline.
// Until then only ApiVersions and the requests of SASL are read, their memory
// comes from a small budget of the listener's own, and a crowd of such
// connections displaces its oldest. A session that ends can be renewed, by the
// same principal and mechanism; any other request after its end closes the connection.
// A connection that is bound to another caller stays that caller's, and cannot renew its session.
package wire

import (
	"context"
	"net"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/certs"
)

// Handler serves requests.
type Handler interface {
	// Spec describes an API, or returns false if the listener does not serve it.
	Spec(l *Listener, key int16) (Spec, bool)
	// Handle fills in the reply to a request. An error closes the connection
	// once earlier replies are out. ctx ends when the server starts to close.
	Handle(ctx context.Context, req *Request, reply *Reply) error
}

// Spec is what a connection must know about an API before reading a request.
type Spec struct {
	MaxBytes int
	Overlaps bool
}

// Listener is a socket and the name under which it is advertised.
type Listener struct {
	net.Listener
	Name string
	// Controller is set on the listeners of the metadata quorum.
	Controller bool
	// TLS and SASL are nil where the listener's protocol lacks them.
	TLS  *certs.Keeper
	SASL func() *SASL

	lobby *lobby
}

// Request is one frame. It and its bytes are valid until Handle returns or Release is called.
type Request struct {
	Listener     *Listener
	Key, Version int16
	ClientID     []byte
	// Identity is the caller. It outlives the request.
	Identity *auth.Identity
	// Body follows the client id. In flexible versions it starts with the header's tagged fields.
	Body []byte

	conn *conn
}

// RemoteAddress returns the caller's HOST:PORT.
func (r *Request) RemoteAddress() string {
	if r.conn == nil {
		return ""
	}
	return r.conn.socket.RemoteAddr().String()
}

// Release gives the frame's memory back early, for a handler that is about to wait.
func (r *Request) Release() {
	r.ClientID, r.Body = nil, nil
	if r.conn != nil {
		r.conn.in.release()
	}
}
