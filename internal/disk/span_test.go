package disk_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
)

// realFile returns a handle on a file of random bytes.
func realFile(t *testing.T, size int) (*disk.Handle, []byte) {
	t.Helper()
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	h, err := disk.NewCache(disk.OS{}, 1).Create(filepath.Join(t.TempDir(), "f"))
	must(t, err)
	t.Cleanup(h.Retire)
	_, err = h.WriteAt(data, 0)
	must(t, err)
	return h, data
}

// loopback returns a connection whose buffers hold far less than a megabyte.
func loopback(t *testing.T) (sender, receiver *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	receiver, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	sender, err = listener.AcceptTCP()
	must(t, errors.Join(err, listener.Close()))
	t.Cleanup(func() { _, _ = sender.Close(), receiver.Close() })
	must(t, errors.Join(sender.SetWriteBuffer(128<<10), receiver.SetReadBuffer(128<<10)))
	return sender, receiver
}

// bothWays runs a test with sendfile, and with a writer that hides its socket.
func bothWays(t *testing.T, test func(t *testing.T, w io.Writer, sender, receiver *net.TCPConn)) {
	t.Run("sendfile", func(t *testing.T) {
		sender, receiver := loopback(t)
		test(t, sender, sender, receiver)
	})
	t.Run("copy", func(t *testing.T) {
		sender, receiver := loopback(t)
		test(t, struct{ io.Writer }{sender}, sender, receiver)
	})
}

func TestASpanThatReachesPastACutFails(t *testing.T) {
	bothWays(t, func(t *testing.T, w io.Writer, _, _ *net.TCPConn) {
		h, data := realFile(t, 1000)
		kept, cut := h.Span(0, 500), h.Span(400, 200)
		defer kept.Close()
		defer cut.Close()
		must(t, h.Cut(500))
		// With its size back, the file has the zeros that a read racing with the cut would see.
		must(t, h.Truncate(1000))
		if _, err := cut.WriteTo(w); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("a span past the cut gave %v", err)
		}
		got := make([]byte, 500)
		if must(t, kept.Fill(got)); !bytes.Equal(got, data[:500]) {
			t.Fatal("a span before the cut has changed")
		}
	})
}

func TestASendResumesAfterEachDeadline(t *testing.T) {
	bothWays(t, func(t *testing.T, w io.Writer, sender, receiver *net.TCPConn) {
		h, data := realFile(t, 4<<20)
		want := data[123 : len(data)-45]
		span := h.Span(123, int64(len(want)))
		defer span.Close()
		h.Retire()
		must(t, os.Remove(h.Name()))

		var received, sent, deadlines int
		got := make([]byte, len(want))
		for span.Len() > 0 {
			must(t, sender.SetWriteDeadline(time.Time{}))
			// The reader takes a little of the new bytes, and then lets the deadline pass.
			upTo := min(sent+1000, len(got))
			stalled := make(chan error)
			go func() {
				_, err := io.ReadFull(receiver, got[received:upTo])
				stalled <- errors.Join(err, sender.SetWriteDeadline(time.Unix(1, 0)))
			}()
			n, err := span.WriteTo(w)
			if err != nil {
				wantError(t, err, os.ErrDeadlineExceeded)
				deadlines++
			}
			must(t, <-stalled)
			received, sent = upTo, sent+int(n)
			equal(t, "bytes left", span.Len(), len(want)-sent)
		}
		must(t, sender.CloseWrite())
		rest, err := io.ReadAll(receiver)
		must(t, err)
		equal(t, "the bytes arrived", bytes.Equal(append(got[:received], rest...), want), true)
		equal(t, "a deadline was met", deadlines > 0, true)
	})
}

func TestASpanPastTheEndOfItsFileFails(t *testing.T) {
	bothWays(t, func(t *testing.T, w io.Writer, _, _ *net.TCPConn) {
		h, _ := realFile(t, 100)
		span := h.Span(50, 100)
		defer span.Close()
		wantError(t, span.Fill(make([]byte, 100)), io.ErrUnexpectedEOF)
		_, err := span.WriteTo(w)
		wantError(t, err, io.ErrUnexpectedEOF)
	})
}

func TestASendToAClosedPeerFails(t *testing.T) {
	bothWays(t, func(t *testing.T, w io.Writer, _, receiver *net.TCPConn) {
		h, data := realFile(t, 4<<20)
		span := h.Span(0, int64(len(data)))
		defer span.Close()
		must(t, receiver.Close())
		_, err := span.WriteTo(w)
		equal(t, "it failed part way", err != nil && span.Len() > 0, true)
	})
}

func TestTheZeroSpanIsEmpty(t *testing.T) {
	var span disk.Span
	n, err := span.WriteTo(io.Discard)
	must(t, errors.Join(err, span.Fill(nil)))
	equal(t, "bytes sent", n, 0)
	span.Close()
}
