package simnet_test

import (
	"context"
	"errors"
	"net"
	"syscall"
	"testing"
	"time"
)

func TestAddresses(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		equal(t, r.listener.Addr().String(), serverAddr)
		equal(t, r.client.RemoteAddr().String(), serverAddr)
		equal(t, r.server.RemoteAddr().String(), r.client.LocalAddr().String())
		from, ok := r.server.RemoteAddr().(*net.TCPAddr)
		equal(t, ok && from.IP.String() == "10.0.0.2", true)

		l, err := r.clientHost.Listen("0.0.0.0:0")
		wantErr(t, err, nil)
		equal(t, l.Addr().String(), "10.0.0.2:32769")
		_, err = r.serverHost.Listen(serverAddr)
		wantErr(t, err, syscall.EADDRINUSE)
		_, err = r.clientHost.Listen(serverAddr)
		wantErr(t, err, syscall.EADDRNOTAVAIL)
	})
}

func TestDialFailures(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		for _, addr := range []string{"10.0.0.1:1", "10.0.0.3:9092"} {
			_, err := r.clientHost.Dial(t.Context(), "tcp", addr)
			wantErr(t, err, syscall.ECONNREFUSED)
		}
		for _, addr := range []string{"10.0.0.1", "10.0.0.1:65536", "broker:9092"} {
			_, err := r.clientHost.Dial(t.Context(), "tcp", addr)
			_, ok := errors.AsType[*net.OpError](err)
			equal(t, ok, true)
		}
		_, err := r.clientHost.Dial(t.Context(), "udp", serverAddr)
		wantErr(t, err, net.UnknownNetworkError("udp"))
	})
}

func TestDialWaitsForAFullBacklog(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var err error
		for err == nil {
			_, err = r.clientHost.Dial(ctx, "tcp", serverAddr)
		}
		wantErr(t, err, context.DeadlineExceeded)

		dial := func() error {
			_, err := r.clientHost.Dial(t.Context(), "tcp", serverAddr)
			return err
		}
		dialing := blocked(t, dial)
		_, err = r.listener.Accept()
		wantErr(t, err, nil)
		wantErr(t, <-dialing, nil)
		dialing = blocked(t, dial)
		wantErr(t, r.listener.Close(), nil)
		wantErr(t, <-dialing, syscall.ECONNREFUSED)
	})
}

func TestListenerCloseSparesAcceptedConnections(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		unaccepted := r.dial(t)
		wantErr(t, r.listener.Close(), nil)
		wantErr(t, read(unaccepted), syscall.ECONNRESET)
		wantErr(t, write(r.client, 1), nil)
		wantErr(t, read(r.server), nil)
	})
}

func TestCrashAndRestart(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		accepting := blocked(t, func() error {
			_, err := r.listener.Accept()
			return err
		})
		writing := blocked(t, func() error { return write(r.client, bufferBytes+1) })
		wantErr(t, write(r.server, 1), nil)

		r.serverHost.Crash()
		wantErr(t, <-accepting, net.ErrClosed)
		wantErr(t, <-writing, syscall.ECONNRESET)
		wantErr(t, read(r.client), syscall.ECONNRESET)
		wantErr(t, read(r.server), syscall.ECONNRESET)
		_, err := r.clientHost.Dial(t.Context(), "tcp", serverAddr)
		wantErr(t, err, syscall.ECONNREFUSED)

		_, err = r.serverHost.Listen(serverAddr)
		wantErr(t, err, nil)
		// The dead process's clean-up must not disturb its successor.
		wantErr(t, r.listener.Close(), net.ErrClosed)
		wantErr(t, r.server.Close(), nil)
		wantErr(t, write(r.dial(t), 1), nil)
	})
}
