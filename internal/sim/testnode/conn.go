package testnode

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience turns a reply that never comes into a failure. On virtual time it would be an endless wait.
const patience = 20 * time.Minute

// Conn is a client's connection. Requests may be sent ahead of their replies.
type Conn struct {
	net.Conn
	node *Node
	in   *bufio.Reader
	last int32
	due  []dueReply
}

type dueReply struct {
	correlationID int32
	response      kmsg.Response
}

// Dial connects to the listener for clients.
func (n *Node) Dial() *Conn { return n.dial(ClientIP, 0) }

// DialFrom is Dial from a chosen host of the simulated network.
func (n *Node) DialFrom(ip string) *Conn { return n.dial(ip, 0) }

// DialController connects to the listener for controllers.
func (n *Node) DialController() *Conn { return n.DialControllerFrom(ClientIP) }

// DialControllerFrom is DialController from a chosen host of the simulated network.
func (n *Node) DialControllerFrom(ip string) *Conn { return n.dial(ip, len(n.Addresses())-1) }

func (n *Node) dial(from string, listener int) *Conn {
	n.TB.Helper()
	socket := n.Socket(from, listener)
	if n.isSecured() {
		var err error
		socket, err = n.logIn(context.Background(), socket, listener, Admin)
		n.check(err)
	}
	return n.Over(socket)
}

// Over speaks to the node on a connection that the test has made.
func (n *Node) Over(socket net.Conn) *Conn {
	return &Conn{Conn: socket, node: n, in: bufio.NewReader(socket)}
}

// Socket connects from a host to the listener with an index, without TLS or a login.
func (n *Node) Socket(from string, listener int) net.Conn {
	n.TB.Helper()
	dial := new(net.Dialer).DialContext
	if n.network != nil {
		dial = n.network.Host(from).Dial
	}
	socket, err := dial(context.Background(), "tcp", n.Addresses()[listener].Bound)
	n.check(err)
	return socket
}

// Client returns the connection that Node's other methods use.
func (n *Node) Client() *Conn {
	if n.shared == nil {
		n.shared = n.Dial()
	}
	return n.shared
}

// Hangup closes the connection, if the node has not.
func (c *Conn) Hangup() { _ = c.Close() }

// Frame encodes a request with its size and header.
func Frame(req kmsg.Request, correlationID int32) []byte {
	return new(kmsg.RequestFormatter).AppendRequest(nil, req, correlationID)
}

// RawFrame puts a size and a header, up to a null client id, in front of any bytes.
func RawFrame(key, version int16, body []byte) []byte {
	frame := binary.BigEndian.AppendUint32(nil, uint32(10+len(body)))
	frame = binary.BigEndian.AppendUint16(frame, uint16(key))
	frame = binary.BigEndian.AppendUint16(frame, uint16(version))
	return append(append(frame, 0, 0, 0, 0, 0xff, 0xff), body...)
}

// SendBytes writes bytes as they are.
func (c *Conn) SendBytes(p []byte) {
	c.node.TB.Helper()
	_, err := c.Write(p)
	c.node.check(err)
}

// Send writes a request, whose reply a later Receive reads.
func (c *Conn) Send(req kmsg.Request) {
	c.node.TB.Helper()
	c.last++
	if produce, ok := req.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		c.due = append(c.due, dueReply{c.last, req.ResponseKind()})
	}
	c.SendBytes(Frame(req, c.last))
}

// ReadFrame returns what follows the size of the next reply.
func (c *Conn) ReadFrame() ([]byte, error) {
	var size [4]byte
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(c.in, size[:]); err != nil {
		return nil, err
	}
	frame := make([]byte, binary.BigEndian.Uint32(size[:]))
	_, err := io.ReadFull(c.in, frame)
	return frame, err
}

// Receive reads the reply to the oldest unanswered request.
func (c *Conn) Receive() kmsg.Response {
	c.node.TB.Helper()
	want := c.due[0]
	c.due = c.due[1:]
	frame, err := c.ReadFrame()
	c.node.check(err)
	if got := int32(binary.BigEndian.Uint32(frame)); got != want.correlationID {
		c.node.TB.Fatalf("got the reply to request %d, want that to %d", got, want.correlationID)
	}
	c.node.check(Decode(frame, want.response))
	return want.response
}

// Decode parses a reply, which must be byte for byte what kmsg would encode.
func Decode(frame []byte, resp kmsg.Response) error {
	header := frame[:4:4]
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		header = append(header, 0)
	}
	if err := resp.ReadFrom(frame[len(header):]); err != nil {
		return err
	}
	if string(resp.AppendTo(header)) != string(frame) {
		return errors.New("the reply differs from kmsg's encoding of it")
	}
	return nil
}

// Do sends a request and returns its reply, which has the type R.
func Do[R kmsg.Response](c *Conn, req kmsg.Request) R {
	c.node.TB.Helper()
	c.Send(req)
	return Next[R](c)
}

// Next is Receive for a reply of the type R.
func Next[R kmsg.Response](c *Conn) R {
	c.node.TB.Helper()
	resp, ok := c.Receive().(R)
	if !ok {
		c.node.TB.Fatalf("the next reply is not a %T", resp)
	}
	return resp
}

// ExpectSilence fails the test if a reply or the end of the connection comes within a span of virtual time.
func (c *Conn) ExpectSilence(span time.Duration) {
	c.node.TB.Helper()
	c.node.check(c.SetReadDeadline(time.Now().Add(span)))
	if _, err := c.in.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
		c.node.TB.Fatalf("want silence for %s, got a reply or the end (%v)", span, err)
	}
}

// ExpectEnd fails the test unless the node closes the connection with nothing more to say.
func (c *Conn) ExpectEnd() {
	c.node.TB.Helper()
	c.node.check(c.SetReadDeadline(time.Now().Add(patience)))
	if _, err := c.in.Peek(1); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.node.TB.Fatalf("want the connection closed, got a reply or silence (%v)", err)
	}
}
