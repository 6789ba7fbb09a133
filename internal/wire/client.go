package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// defaultMaxResponseBytes is the default of socket.request.max.bytes.
	defaultMaxResponseBytes = 100 << 20
	// maxSlackTime is how long a client keeps a large buffer that its responses leave mostly empty.
	maxSlackTime = 5 * time.Second
	// correlationBytes is the size of the id with which a response starts.
	correlationBytes = 4
)

// ErrStale marks a call that failed, before any byte of its reply, on a
// connection that an earlier call had opened. The peer may only have closed it
// as idle, so this says nothing of its health: call again at once, which
// redials. The request may still have been carried out.
var ErrStale = errors.New("a connection that was already open has ended")

// ClientConfig is what NewClient needs.
type ClientConfig struct {
	Dial              func(ctx context.Context, address string) (net.Conn, error)
	Address, ClientID string
	// MaxResponseBytes is 100 MiB if it is zero.
	MaxResponseBytes int
	// ReuseBuffer makes the bytes in a response valid only until the next call.
	ReuseBuffer bool
}

// Client makes calls to one peer, one at a time. It dials when it has no
// connection, and any failure closes the one that it has.
type Client struct {
	cfg           ClientConfig
	formatter     *kmsg.RequestFormatter
	correlationID int32
	quick         *quickSocket
	in            *bufio.Reader
	out, buffer   []byte
	// filledAt is when a response last needed a fair part of buffer.
	filledAt time.Time
	// renewAt is when the connection's session is near its end, or zero.
	renewAt time.Time

	mu     sync.Mutex
	socket net.Conn
	closed bool
}

// NewClient returns a client that has not dialed yet.
func NewClient(cfg ClientConfig) *Client {
	if cfg.MaxResponseBytes == 0 {
		cfg.MaxResponseBytes = defaultMaxResponseBytes
	}
	return &Client{cfg: cfg, formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(cfg.ClientID)), in: bufio.NewReaderSize(nil, ownBytes)}
}

// Do sends req in the version that it has, and waits for the response or the end of ctx.
func (c *Client) Do(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	socket, reused, err := c.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", c.cfg.Address, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	resp, heard, err := c.exchange(socket, req)
	if interrupted := !stop(); interrupted || err != nil {
		c.hangUp()
	}
	switch {
	case err == nil:
		return resp, nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case reused && !heard && !errors.Is(err, net.ErrClosed):
		err = fmt.Errorf("%w: %w", ErrStale, err)
	}
	return nil, fmt.Errorf("call %s: %w", c.cfg.Address, err)
}

// Close ends the call that waits for its response, if any, and fails later ones.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.hangUp()
}

func (c *Client) hangUp() {
	c.mu.Lock()
	socket := c.socket
	c.socket = nil
	c.mu.Unlock()
	if socket != nil {
		_ = socket.Close() // The end of a context may have closed it already.
	}
}

func (c *Client) connect(ctx context.Context) (socket net.Conn, reused bool, err error) {
	c.mu.Lock()
	socket, closed := c.socket, c.closed
	c.mu.Unlock()
	switch {
	case closed:
		return nil, false, net.ErrClosed
	case ctx.Err() != nil:
		return nil, false, ctx.Err()
	case socket != nil && (c.renewAt.IsZero() || time.Now().Before(c.renewAt)):
		return socket, true, nil
	case socket != nil:
		c.hangUp()
	}
	c.buffer = nil // A peer that is down for long must not keep it alive.
	if socket, err = c.cfg.Dial(ctx, c.cfg.Address); err != nil {
		return nil, false, err
	}
	c.attach(socket)
	c.mu.Lock()
	c.socket, closed = socket, c.closed
	c.mu.Unlock()
	if closed {
		c.hangUp()
		return nil, false, net.ErrClosed
	}
	return socket, false, nil
}

func (c *Client) attach(socket net.Conn) {
	c.renewAt = time.Time{}
	if s, ok := socket.(*secured); ok {
		socket, c.renewAt = s.Conn, s.renewAt
	}
	c.quick = newQuickSocket(socket)
	c.in.Reset(c.quick)
}

// exchange also reports whether any byte of a reply arrived.
func (c *Client) exchange(socket net.Conn, req kmsg.Request) (resp kmsg.Response, heard bool, err error) {
	c.correlationID++
	c.out = c.formatter.AppendRequest(c.out[:0], req, c.correlationID)
	if rest := c.out[c.quick.offer(c.out, false):]; len(rest) > 0 {
		_, err = socket.Write(rest)
	}
	if cap(c.out) > freeBytes {
		c.out = nil
	}
	if err != nil {
		return nil, false, err
	}
	head, err := c.in.Peek(sizeBytes + correlationBytes)
	if err != nil {
		return nil, len(head) > 0, err
	}
	size, id := int(int32(binary.BigEndian.Uint32(head))), int32(binary.BigEndian.Uint32(head[sizeBytes:]))
	switch {
	case size < correlationBytes || size > c.cfg.MaxResponseBytes:
		return nil, true, fmt.Errorf("a response claims %d bytes, and the limit is %d", size, c.cfg.MaxResponseBytes)
	case id != c.correlationID:
		return nil, true, fmt.Errorf("a response is for request %d, not %d", id, c.correlationID)
	}
	// The reader passes a large read on to the socket, so only a frame's first and last bytes are copied.
	frame := c.room(sizeBytes + size)
	if _, err := io.ReadFull(c.in, frame); err != nil {
		return nil, true, err
	}
	resp, err = decodeResponse(req, frame[len(head):])
	return resp, true, err
}

func (c *Client) room(n int) []byte {
	if !c.cfg.ReuseBuffer {
		return make([]byte, n)
	}
	const fairPart = 4
	switch held := len(c.buffer); {
	case n <= held && held <= freeBytes:
	case n <= held && n >= held/fairPart:
		c.filledAt = time.Now()
	case n > held || time.Since(c.filledAt) > maxSlackTime:
		c.buffer, c.filledAt = make([]byte, bufferSize(max(n, ownBytes))), time.Now()
	}
	return c.buffer[:n:n]
}

func decodeResponse(req kmsg.Request, frame []byte) (kmsg.Response, error) {
	resp, rest := req.ResponseKind(), kbin.Reader{Src: frame}
	resp.SetVersion(req.GetVersion())
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		skipTags(&rest)
	}
	err := rest.Complete()
	if err == nil {
		err = resp.ReadFrom(rest.Src)
	}
	if err != nil {
		return nil, fmt.Errorf("the response with API key %d is malformed: %w", req.Key(), err)
	}
	return resp, nil
}

// skipTags stops at the end of the bytes, whatever count they claim.
func skipTags(in *kbin.Reader) {
	for count := in.Uvarint(); count > 0 && in.Ok(); count-- {
		in.Uvarint()
		in.Span(int(in.Uvarint()))
	}
}
