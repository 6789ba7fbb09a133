package klammtest

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// silence is how long a test listens to be sure that nothing arrives.
const silence = 50 * time.Millisecond

func TestACutLinkIsSilentUntilItHeals(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address, n := listener.Addr().String(), newNetwork()
	n.attach(2, address)
	pair := func() (dialled, accepted net.Conn) {
		dialled, dialErr := n.dialer(1)(t.Context(), address)
		accepted, acceptErr := listener.Accept()
		if err := errors.Join(dialErr, acceptErr); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = dialled.Close(), accepted.Close() })
		return dialled, accepted
	}
	near, far := pair()
	closing, unaware := pair()
	_ = listener.Close()
	n.isolate(2)

	ctx, cancel := context.WithTimeout(t.Context(), silence)
	defer cancel()
	if _, err := n.dialer(1)(ctx, address); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a dial across the cut gave %v", err)
	}
	heard := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(near, 4))
		heard <- string(text)
	}()
	go func() { _, _ = near.Write([]byte("ping")) }()
	_, _ = far.Write([]byte("pong"))
	_ = closing.Close()
	for _, conn := range []net.Conn{far, unaware} {
		_ = conn.SetReadDeadline(time.Now().Add(silence))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a read across the cut gave %v", err)
		}
		_ = conn.SetReadDeadline(time.Time{})
	}
	if len(heard) > 0 {
		t.Error("a reply crossed the cut")
	}

	n.heal(2)
	if text, _ := io.ReadAll(io.LimitReader(far, 4)); string(text) != "ping" || <-heard != "pong" {
		t.Error("what the cut held up did not arrive")
	}
	if _, err := unaware.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a close behind the cut arrived as %v", err)
	}
}
