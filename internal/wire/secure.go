package wire

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

const (
	// maxLoginResponseBytes is the default of sasl.server.max.receive.size.
	maxLoginResponseBytes = 512 << 10
	// A Client gives a connection up when one such part of its session is left.
	sessionMargin = 5
)

// secured is a connection that a Client may use until renewAt, or for ever if that is zero.
type secured struct {
	net.Conn
	socket  net.Conn
	renewAt time.Time
}

// Close does without TLS's goodbye, which could block.
func (s *secured) Close() error { return s.socket.Close() }

// buffered reads several records with one system call.
type buffered struct {
	net.Conn
	in *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.in.Read(p) }

// Secure starts TLS and logs in on a socket that has just been dialled, and
// closes it if that fails. Either of config and mechanism may be nil. A Client
// whose Dial returns the result dials again before the session ends.
//
// The error wraps no other, so that a token service which refuses connections is
// not taken for a peer that does.
func Secure(ctx context.Context, socket net.Conn, address string, config *tls.Config, mechanism sasl.Mechanism) (net.Conn, error) {
	if config == nil && mechanism == nil {
		return socket, nil
	}
	s := &secured{Conn: socket, socket: socket}
	stop := context.AfterFunc(ctx, func() { _ = s.Close() })
	err := s.start(ctx, address, config, mechanism)
	if !stop() {
		err = fmt.Errorf("authenticating: %w", ctx.Err())
	}
	if err == nil {
		return s, nil
	}
	_ = s.Close() // The end of the context may have closed it already.
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return nil, errors.New(err.Error() + "; the node is stopping, or its listener has another security protocol")
	}
	return nil, errors.New(err.Error())
}

func (s *secured) start(ctx context.Context, address string, config *tls.Config, mechanism sasl.Mechanism) error {
	if config != nil {
		conn := tls.Client(buffered{s.socket, bufio.NewReaderSize(s.socket, sealBytes)}, config)
		if err := conn.HandshakeContext(ctx); err != nil {
			return fmt.Errorf("TLS handshake: %w", err)
		}
		s.Conn = conn
	}
	client := NewClient(ClientConfig{ClientID: "klamm", MaxResponseBytes: maxLoginResponseBytes})
	client.attach(s)
	if mechanism == nil {
		// In TLS 1.3, a client hears that its certificate is refused only when it reads.
		if _, _, err := client.exchange(s, new(kmsg.ApiVersionsRequest)); err != nil {
			return fmt.Errorf("TLS handshake: %w", err)
		}
	} else if err := s.logIn(ctx, client, address, mechanism); err != nil {
		return fmt.Errorf("SASL login with %s: %w", mechanism.Name(), err)
	}
	return nil
}

func (s *secured) logIn(ctx context.Context, client *Client, address string, mechanism sasl.Mechanism) error {
	resp, _, err := client.exchange(s, &kmsg.SASLHandshakeRequest{Version: MaxSASLHandshakeVersion, Mechanism: mechanism.Name()})
	if err != nil {
		return err
	}
	if offer, _ := resp.(*kmsg.SASLHandshakeResponse); offer.ErrorCode != 0 {
		return fmt.Errorf("the listener offers only %q", offer.SupportedMechanisms)
	}
	conversation, token, err := mechanism.Authenticate(ctx, address)
	// A mechanism that is done may still have a last token for the server.
	for done := false; err == nil && (!done || len(token) > 0); {
		sentAt := time.Now()
		if resp, _, err = client.exchange(s, &kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: token}); err != nil {
			return err
		}
		step, _ := resp.(*kmsg.SASLAuthenticateResponse)
		if step.ErrorCode != 0 {
			return fmt.Errorf("the other node's log says why it refused: %w", kerr.ErrorForCode(step.ErrorCode))
		}
		if ms := min(step.SessionLifetimeMillis, maxSessionMillis); ms > 0 {
			lifetime := time.Duration(ms) * time.Millisecond
			s.renewAt = sentAt.Add(lifetime - lifetime/sessionMargin)
		}
		if done {
			break
		}
		done, token, err = conversation.Challenge(step.SASLAuthBytes)
	}
	return err
}

// maxSessionMillis is the longest time that a Duration holds.
const maxSessionMillis = (1<<63 - 1) / int64(time.Millisecond)
