package wire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/klamm-io/klamm/internal/auth"
)

const (
	// A reply is encrypted sealBytes at a time, and goes to the socket once flushBytes are ready.
	sealBytes  = 64 << 10
	flushBytes = 128 << 10
	// recordSlack is room for the headers and tags of records, and for TLS's own messages.
	recordSlack  = 4 << 10
	sealedBuffer = flushBytes + sealBytes + recordSlack
	// certificateMechanism is the Identity.Mechanism of a client certificate.
	certificateMechanism = "SSL"
)

var sealedBuffers = sync.Pool{New: func() any { return new([sealedBuffer]byte) }}

// records lies between a tls.Conn and its socket. After the handshake it only
// collects what is written, and the sender passes that on. So the socket gets
// few large writes, and may meet deadlines, which a tls.Conn would not survive.
type records struct {
	net.Conn
	tls *tls.Conn
	// heard is set once the client has sent anything.
	heard, collecting bool

	// The reader writes too, when it answers a change of keys.
	mu      sync.Mutex
	pending []byte
	lent    bool
}

func (r *records) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	r.heard = r.heard || n > 0
	return n, err
}

func (r *records) Write(p []byte) (int, error) {
	if !r.collecting {
		return r.Conn.Write(p)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if limit := len(r.pending) + len(p); limit > 2*sealedBuffer || !r.lent && limit > recordSlack {
		return 0, errors.New("the client asks for too many of TLS's own messages")
	}
	r.pending = append(r.pending, p...)
	return len(p), nil
}

// lend has records collected in a buffer until the next take.
func (r *records) lend(buffer []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending, r.lent = append(buffer[:0], r.pending...), true
}

func (r *records) take() (sealed []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	sealed, r.pending, r.lent = r.pending, nil, false
	return sealed
}

// sealer encrypts and sends one reply.
type sealer struct {
	conn      *conn
	buffer    []byte
	heldBytes int64
	unflushed int
}

func (s *sealer) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if s.unflushed == 0 {
			s.conn.records.lend(s.buffer)
		}
		var n int
		n, err = s.conn.records.tls.Write(p[written:min(written+sealBytes, len(p))])
		written += n
		if s.unflushed += n; s.unflushed >= flushBytes && err == nil {
			err = s.flush()
		}
	}
	return written, err
}

func (s *sealer) flush() error {
	s.unflushed = 0
	return s.conn.write(s.conn.records.take(), s.heldBytes, false)
}

// sendSealed is the rest of send for a connection with TLS.
func (c *conn) sendSealed(reply *Reply, size int, heldBytes int64) error {
	s := &c.sealer
	*s = sealer{conn: c, heldBytes: heldBytes}
	if size <= freeBytes-recordSlack {
		buffer, _ := smallBuffers.Get().(*[freeBytes]byte)
		defer smallBuffers.Put(buffer)
		s.buffer = buffer[:]
	} else {
		buffer, _ := sealedBuffers.Get().(*[sealedBuffer]byte)
		defer sealedBuffers.Put(buffer)
		c.server.replyBytes.Add(sealedBuffer)
		defer c.server.replyBytes.Add(-sealedBuffer)
		s.buffer, s.heldBytes = buffer[:], heldBytes+sealedBuffer
	}
	err := reply.writeTo(s)
	if err == nil {
		err = s.flush()
	} else {
		c.records.take()
	}
	s.buffer = nil
	return err
}

func (r *Reply) writeTo(w io.Writer) error {
	sent := 0
	for i := range r.spans {
		next := &r.spans[i]
		if _, err := w.Write(r.Bytes[sent:next.at]); err != nil {
			return err
		}
		if _, err := next.span.WriteTo(w); err != nil {
			return err
		}
		sent = next.at
	}
	_, err := w.Write(r.Bytes[sent:])
	return err
}

// startTLS shakes hands, and takes the caller's name from its certificate unless SASL follows.
func (c *conn) startTLS() error {
	r := &records{Conn: c.quick}
	r.tls = tls.Server(r, c.listener.TLS.Server())
	err := r.tls.Handshake()
	var network *net.OpError
	who := *c.identity
	who.Mechanism = certificateMechanism
	switch {
	case err == nil:
	case !r.heard:
		return errSilent
	case errors.As(err, new(tls.RecordHeaderError)):
		return errors.New("the listener speaks TLS, and the client does not; check its security.protocol")
	case errors.As(err, &network) && network.Op == "remote error":
		return fmt.Errorf("the client broke off the TLS handshake, and may not trust this node's certificate: %w", err)
	case network != nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed):
		return fmt.Errorf("the TLS handshake did not finish: %w", err)
	default:
		return c.server.judge(&who, &auth.LoginError{Cause: err})
	}
	r.collecting, c.records, c.in.socket = true, r, r.tls
	state := r.tls.ConnectionState()
	if c.listener.SASL != nil || len(state.PeerCertificates) == 0 {
		return nil
	}
	principal, err := c.listener.TLS.Principal(&state)
	if err == nil {
		who.Principal, c.identity = principal, &who
	}
	return c.server.judge(&who, err)
}

// endTLS says goodbye if the socket takes it at once. No sender may be running.
func (c *conn) endTLS() {
	if c.records != nil && c.records.tls.CloseWrite() == nil {
		c.quick.offer(c.records.take(), false)
	}
}
