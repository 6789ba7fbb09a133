package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/sim/simnet"
)

const peerIP = "10.0.0.1"

// echoPeer answers an Envelope with the data in it, after calling before.
type echoPeer struct {
	*Server
	network *simnet.Network
	before  func(context.Context, *Request)
}

func (*echoPeer) Spec(*Listener, int16) (Spec, bool) { return Spec{MaxBytes: 64 << 20}, true }

func (p *echoPeer) Handle(ctx context.Context, req *Request, reply *Reply) error {
	var envelope kmsg.EnvelopeRequest
	err := envelope.ReadFrom(req.Body[1:])
	reply.Bytes = (&kmsg.EnvelopeResponse{ResponseData: envelope.RequestData}).AppendTo(append(reply.Bytes, 0))
	if p.before != nil {
		p.before(ctx, req)
	}
	return err
}

// withEchoPeer serves the listeners CLIENT, BROKER and CONTROLLER on the ports 1, 2 and 3.
func withEchoPeer(t *testing.T, maxSockets int, test func(*testing.T, *echoPeer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		settings := &config.Broker{
			Listeners:           []config.Listener{{Name: "CLIENT"}, {Name: "BROKER"}, {Name: "CONTROLLER", Controller: true}},
			InterBrokerListener: "BROKER", MaxRequestBytes: 2 << 20, RequestMemoryBytes: 2 << 20, MaxConnections: 100, MaxConnectionsPerIP: 1000,
			ConnectionMaxIdle: time.Minute, ConnectionMaxStall: time.Minute,
		}
		p := &echoPeer{network: simnet.New()}
		p.Server = NewServer(Config{Handler: p, Settings: func() *config.Broker { return settings }, MaxSockets: maxSockets, Logger: slog.New(slog.DiscardHandler)})
		defer p.Close()
		for i, l := range settings.Listeners {
			socket, err := p.network.Host(peerIP).Listen(":" + "123"[i:i+1])
			if err != nil {
				t.Fatal(err)
			}
			p.Serve(&Listener{Listener: socket, Name: l.Name, Controller: l.Controller})
		}
		test(t, p)
	})
}

func (p *echoPeer) client(port string) *Client {
	return NewClient(ClientConfig{Dial: p.network.Host("10.0.0.2").Process().Dial, Address: peerIP + ":" + port, ReuseBuffer: true})
}

// echo waits for up to ten seconds.
func echo(c *Client, data []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	resp, err := c.Do(ctx, &kmsg.EnvelopeRequest{RequestData: data})
	if envelope, ok := resp.(*kmsg.EnvelopeResponse); ok && !bytes.Equal(envelope.ResponseData, data) {
		return errors.New("the response has other data")
	}
	return err
}

func expect(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got the error %v, want %v", what, got, want)
	}
}

func TestAClientTellsAnIdleCloseFromADeadPeer(t *testing.T) {
	withEchoPeer(t, 1000, func(t *testing.T, p *echoPeer) {
		c := p.client("1")
		expect(t, "first call", echo(c, nil), nil)
		time.Sleep(2 * time.Minute)
		expect(t, "after idling", echo(c, nil), ErrStale)
		expect(t, "redialing", echo(c, nil), nil)
		p.Close()
		expect(t, "after the peer stopped", echo(c, nil), ErrStale)
		expect(t, "redialing", echo(c, nil), syscall.ECONNREFUSED)
		c.Close()
		expect(t, "after Close", echo(c, nil), net.ErrClosed)
	})
}

func TestGivingUpEndsAWatchedCallOnBothSides(t *testing.T) {
	withEchoPeer(t, 1000, func(t *testing.T, p *echoPeer) {
		ended := make(chan time.Time, 1)
		p.before = func(ctx context.Context, req *Request) {
			ctx, stop := req.Watch(ctx)
			defer stop()
			<-ctx.Done()
			ended <- time.Now()
		}
		c := p.client("1")
		expect(t, "a parked call", echo(c, []byte("old")), context.DeadlineExceeded)
		if gaveUp := time.Now(); !(<-ended).Equal(gaveUp) {
			t.Fatal("the handler outlived its caller")
		}
		p.before = nil
		expect(t, "the next call", echo(c, []byte("new")), nil)
	})
}

func TestWatchingLosesNoLaterRequest(t *testing.T) {
	withEchoPeer(t, 1000, func(t *testing.T, p *echoPeer) {
		p.before = func(ctx context.Context, req *Request) {
			ctx, stop := req.Watch(ctx)
			defer stop()
			if time.Sleep(time.Second); ctx.Err() != nil {
				t.Error("the context ended while the caller was there")
			}
		}
		socket, err := p.network.Host("10.0.0.2").Dial(t.Context(), "tcp", peerIP+":1")
		expect(t, "dialing", err, nil)
		var want []byte
		for i, size := range []int{1, 100, 3 * ownBytes, 7, ownBytes - 30} {
			data := bytes.Repeat([]byte{byte(i + 1)}, size)
			_, err = socket.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.EnvelopeRequest{RequestData: data}, int32(i)))
			expect(t, "sending", err, nil)
			reply := newReply(uint32(i))
			reply.Bytes = (&kmsg.EnvelopeResponse{ResponseData: data}).AppendTo(append(reply.Bytes, 0))
			reply.seal()
			want = append(want, reply.Bytes...)
			synctest.Wait()
		}
		got := make([]byte, len(want))
		if _, err := io.ReadFull(socket, got); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("the replies differ from the requests, with the error %v", err)
		}
	})
}

// cannedPeer takes any request, and gives bytes that were fixed beforehand.
type cannedPeer struct {
	net.Conn
	rest *bytes.Reader
}

func (p cannedPeer) Read(b []byte) (int, error) { return p.rest.Read(b) }
func (cannedPeer) Write(b []byte) (int, error)  { return len(b), nil }
func (cannedPeer) Close() error                 { return nil }

func cannedClient(responses []byte) *Client {
	dial := func(context.Context, string) (net.Conn, error) {
		return cannedPeer{rest: bytes.NewReader(responses)}, nil
	}
	return NewClient(ClientConfig{Dial: dial, MaxResponseBytes: 2 << 20, ReuseBuffer: true})
}

func TestAReusedBufferIsKeptOnlyWhileItIsNeeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var responses []byte
		for i, size := range []int{1 << 20, 1, 1 << 20, 1} {
			reply := newReply(uint32(i + 1))
			reply.Bytes = (&kmsg.EnvelopeResponse{ResponseData: make([]byte, size)}).AppendTo(append(reply.Bytes, 0))
			reply.seal()
			responses = append(responses, reply.Bytes...)
		}
		c := cannedClient(responses)
		call := func() {
			_, err := c.Do(t.Context(), &kmsg.EnvelopeRequest{})
			expect(t, "calling", err, nil)
		}
		call()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		call()
		call()
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > freeBytes {
			t.Errorf("a second large response allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
		}
		time.Sleep(2 * maxSlackTime)
		if call(); len(c.buffer) > freeBytes {
			t.Errorf("an idle client holds %d bytes", len(c.buffer))
		}
	})
}

func TestMalformedResponsesAreErrors(t *testing.T) {
	for response, want := range map[string]string{
		"\x7f\xff\xff\xff\x00\x00\x00\x01":                     "claims 2147483647 bytes",
		"\xff\xff\xff\xff\x00\x00\x00\x01":                     "claims -1 bytes",
		"\x00\x00\x00\x04\x00\x00\x00\x09":                     "for request 9",
		"\x00\x00\x00\x09\x00\x00\x00\x01":                     "unexpected EOF",
		"\x00\x00\x00\x05\x00\x00\x00\x01\x00":                 "malformed",
		"\x00\x00\x00\x09\x00\x00\x00\x01\xff\xff\xff\xff\x07": "malformed",
	} {
		if err := echo(cannedClient([]byte(response)), nil); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrStale) {
			t.Errorf("%x: got the error %v, want one with %q", response, err, want)
		}
	}
}
