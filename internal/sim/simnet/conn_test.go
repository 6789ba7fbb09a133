package simnet_test

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestConcurrentWritesArriveWholeBeforeEOF(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		const writers, size = 4, 3*bufferBytes + 1
		var results []<-chan error
		for i := range byte(writers) {
			results = append(results, blocked(t, func() error {
				_, err := r.client.Write(bytes.Repeat([]byte{i}, size))
				return err
			}))
		}
		got := make([]byte, writers*size-1)
		_, err := io.ReadFull(r.server, got)
		wantErr(t, err, nil)
		equal(t, len(slices.Compact(got)), writers)
		for _, result := range results {
			wantErr(t, <-result, nil)
		}

		wantErr(t, r.client.Close(), nil)
		rest, err := io.ReadAll(r.server)
		wantErr(t, err, nil)
		equal(t, len(rest), 1)
	})
}

func TestWriterBlocksWhenTheBufferIsFull(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		wantErr(t, write(r.client, bufferBytes), nil)
		result := blocked(t, func() error { return write(r.client, 1) })
		wantErr(t, write(r.server, bufferBytes), nil)
		wantErr(t, read(r.server), nil)
		wantErr(t, <-result, nil)
	})
}

func TestCloseWakesBothEnds(t *testing.T) {
	for _, end := range []string{"own", "peer"} {
		withRig(t, func(t *testing.T, r rig) {
			reading := blocked(t, func() error { return read(r.client) })
			writing := blocked(t, func() error { return write(r.client, bufferBytes+1) })
			if end == "peer" {
				wantErr(t, r.server.Close(), nil)
				equal(t, <-reading, io.EOF)
				wantErr(t, <-writing, syscall.EPIPE)
				return
			}
			wantErr(t, r.client.Close(), nil)
			wantErr(t, <-reading, net.ErrClosed)
			wantErr(t, <-writing, net.ErrClosed)
			wantErr(t, r.client.SetDeadline(time.Now()), net.ErrClosed)
			wantErr(t, r.client.Close(), net.ErrClosed)
		})
	}
}

func TestDeadlinesChangeWhileBlocked(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		start := time.Now()
		wantErr(t, r.client.SetDeadline(start.Add(time.Minute)), nil)
		reading := blocked(t, func() error { return read(r.client) })
		var written int
		writing := blocked(t, func() (err error) {
			written, err = r.client.Write(make([]byte, bufferBytes+1))
			return err
		})
		wantErr(t, r.client.SetReadDeadline(start.Add(time.Second)), nil)
		wantErr(t, r.client.SetWriteDeadline(time.Time{}), nil)

		err := <-reading
		wantErr(t, err, os.ErrDeadlineExceeded)
		equal(t, os.IsTimeout(err), true)
		equal(t, time.Since(start), time.Second)

		time.Sleep(time.Hour)
		equal(t, len(writing), 0)
		wantErr(t, r.client.SetWriteDeadline(start), nil)
		wantErr(t, <-writing, os.ErrDeadlineExceeded)
		equal(t, written, bufferBytes)

		wantErr(t, write(r.server, 1), nil)
		wantErr(t, read(r.client), os.ErrDeadlineExceeded)
		wantErr(t, r.client.SetDeadline(time.Time{}), nil)
		wantErr(t, read(r.client), nil)
	})
}
