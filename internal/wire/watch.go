package wire

import (
	"context"
	"errors"
	"os"
	"time"
)

// Watch releases the request, and returns a context that also ends if the
// caller hangs up. It costs a goroutine, so it is for a handler that may wait
// long. That handler must call stop before it returns.
func (r *Request) Watch(ctx context.Context) (watched context.Context, stop func()) {
	r.Release()
	watched, cancel := context.WithCancel(ctx)
	if r.conn == nil || r.conn.socket.SetReadDeadline(time.Time{}) != nil {
		return watched, cancel
	}
	in, done := &r.conn.in, make(chan struct{})
	in.patience = 0
	go func() {
		defer close(done)
		if err := in.readAhead(); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			cancel()
		}
	}()
	return watched, func() {
		_ = in.socket.SetReadDeadline(time.Now()) // It fails only on a closed socket, which ends the read too.
		<-done
		cancel()
	}
}

// Connection returns a context that ends when the request's connection closes. A
// close is noticed between requests, and so soon after Watch. Only Handle may call it.
func (r *Request) Connection() context.Context {
	c := r.conn
	if c == nil {
		return context.Background()
	}
	if c.life == nil {
		c.life, c.endLife = context.WithCancel(context.Background())
	}
	return c.life
}

// readAhead keeps the start of later requests until the own buffer is full.
func (r *reader) readAhead() error {
	r.end, r.start = copy(r.own[:], r.own[r.start:r.end]), 0
	for r.end < len(r.own) {
		n, err := r.socket.Read(r.own[r.end:])
		if r.end += n; err != nil {
			return err
		}
	}
	return nil
}
