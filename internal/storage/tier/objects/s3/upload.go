package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// After an upload's last byte, the store has a second more to answer for each settleRate bytes.
const settleRate = 16 << 20

// upload is the body of a put. It ends the request when the store stops taking
// bytes. A limit on the whole would also end one that the copy rate holds back.
type upload struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	body    io.ReaderAt
	size    int64
	timeout time.Duration
	stalled *time.Timer
	// turn is held while the body is read, and for good once the put has returned.
	turn chan struct{}
}

func watchUpload(ctx context.Context, body io.ReaderAt, size int64, timeout time.Duration) (context.Context, *upload) {
	u := &upload{body: body, size: size, timeout: timeout, turn: make(chan struct{}, 1)}
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	u.stalled = time.AfterFunc(timeout, func() {
		u.cancel(fmt.Errorf("the upload made no progress for %v: %w", timeout, context.DeadlineExceeded))
	})
	return u.ctx, u
}

// ReadAt implements io.ReaderAt.
func (u *upload) ReadAt(p []byte, at int64) (int, error) {
	select {
	case u.turn <- struct{}{}:
		defer func() { <-u.turn }()
	case <-u.ctx.Done():
	}
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	u.stalled.Stop()
	n, err := u.body.ReadAt(p, at)
	if n < len(p) && (err == nil || errors.Is(err, io.EOF)) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && !errors.Is(err, io.EOF) {
		u.cancel(err) // The SDK would try again.
		return 0, err
	}
	wait := u.timeout
	if at+int64(n) == u.size {
		wait += time.Duration(u.size/settleRate) * time.Second
	}
	u.stalled.Reset(wait)
	return n, nil
}

// end waits for a read under way, since net/http may go on with a body after its request has failed.
func (u *upload) end() {
	u.cancel(nil)
	u.turn <- struct{}{}
	u.stalled.Stop()
}
