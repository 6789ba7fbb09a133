package simnet_test

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/sim/simnet"
)

const (
	bufferBytes = 256 << 10
	serverAddr  = "10.0.0.1:9092"
)

// rig is two hosts, a listener on one, and a connection between them.
type rig struct {
	network                *simnet.Network
	serverHost, clientHost *simnet.Host
	listener               net.Listener
	server, client         net.Conn
}

func withRig(t *testing.T, test func(*testing.T, rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := simnet.New()
		r := rig{network: n, serverHost: n.Host("10.0.0.1"), clientHost: n.Host("10.0.0.2")}
		defer r.serverHost.Crash()
		var err error
		r.listener, err = r.serverHost.Listen(":9092")
		wantErr(t, err, nil)
		r.client = r.dial(t)
		r.server, err = r.listener.Accept()
		wantErr(t, err, nil)
		test(t, r)
	})
}

func (r rig) dial(t *testing.T) net.Conn {
	t.Helper()
	c, err := r.clientHost.Dial(t.Context(), "tcp", serverAddr)
	wantErr(t, err, nil)
	return c
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func read(c net.Conn) error {
	_, err := c.Read(make([]byte, 1))
	return err
}

func write(c net.Conn, bytes int) error {
	_, err := c.Write(make([]byte, bytes))
	return err
}

// blocked starts a call, checks that it blocks, and returns its future result.
func blocked(t *testing.T, call func() error) <-chan error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	if len(result) > 0 {
		t.Fatalf("the call returned %v without blocking", <-result)
	}
	return result
}
