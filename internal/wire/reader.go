package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/klamm-io/klamm/internal/config"
)

const (
	sizeBytes = 4
	// ownBytes is each connection's own buffer. A frame that fits is handled in it.
	ownBytes = 4 << 10
	// freeBytes is the largest frame that needs no part of the budget.
	freeBytes = 32 << 10
	// While others wait for memory, a sender that holds some must keep up
	// minBytesPerSecond, and a pace at which it finishes in pressureIntervals.
	pressureInterval  = time.Second
	pressureIntervals = 10
	minBytesPerSecond = 256 << 10
)

var (
	errIdle    = errors.New("idle for longer than connections.max.idle.ms")
	errStalled = errors.New("no progress for klamm.connections.max.stall.ms")
	errTooSlow = errors.New("sending a large request slowly while others wait for memory")
)

// reader cuts a connection's bytes into frames.
type reader struct {
	socket net.Conn
	budget *budget
	spares *spares
	// own[start:end] has been received and not yet consumed.
	own        [ownBytes]byte
	start, end int
	// The socket's deadline was set for this patience at armedAt, unless patience is zero.
	patience time.Duration
	armedAt  time.Time
	// A frame that does not fit own is in one of these. The budget is charged for large.
	small *[freeBytes]byte
	large []byte
}

// peek returns the next n bytes, which fit the own buffer, without consuming them.
func (r *reader) peek(ctx context.Context, n int, limits *config.Broker) ([]byte, error) {
	if r.end-r.start < n {
		r.end, r.start = copy(r.own[:], r.own[r.start:r.end]), 0
	}
	for r.end-r.start < n {
		patience, timedOut := limits.ConnectionMaxStall, errStalled
		if r.end == 0 {
			patience, timedOut = limits.ConnectionMaxIdle, errIdle
		}
		got, err := r.read(ctx, r.own[r.end:], patience)
		r.end += got
		switch {
		case err == nil:
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, timedOut
		case errors.Is(err, io.EOF) && r.end > 0:
			return nil, io.ErrUnexpectedEOF
		default:
			return nil, err
		}
	}
	return r.own[r.start : r.start+n], nil
}

func (r *reader) read(ctx context.Context, p []byte, patience time.Duration) (int, error) {
	// Moving a timer for each request costs more than ending a thousandth early does.
	if patience != r.patience || time.Since(r.armedAt) >= patience/1000 {
		r.patience, r.armedAt = patience, time.Now()
		if err := r.socket.SetReadDeadline(deadline(patience)); err != nil {
			return 0, err
		}
	}
	// A closing server ends ctx and then moves the deadline, so one of the two is seen.
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	return r.socket.Read(p)
}

// frame consumes the next n bytes, which stay valid until release.
func (r *reader) frame(ctx context.Context, n int, limits *config.Broker) ([]byte, error) {
	// No memory is claimed before the sender has shown that there is more than a header.
	head, err := r.peek(ctx, min(n, ownBytes), limits)
	if err != nil {
		return nil, err
	}
	r.start += len(head)
	if n <= ownBytes {
		return head, nil
	}
	var frame []byte
	if n <= freeBytes {
		r.small, _ = smallBuffers.Get().(*[freeBytes]byte)
		frame = r.small[:n]
	} else {
		size := bufferSize(n)
		if err := r.budget.acquire(ctx, int64(size)); err != nil {
			return nil, err
		}
		r.large = r.spares.get(size)
		frame = r.large[:n]
	}
	return frame, r.fill(ctx, frame[copy(frame, head):], limits.ConnectionMaxStall)
}

func (r *reader) fill(ctx context.Context, rest []byte, maxStall time.Duration) error {
	progressAt := time.Now()
	judgedAt, judgedRest := progressAt, len(rest)
	for {
		got, err := r.read(ctx, rest, min(maxStall, pressureInterval))
		if rest = rest[got:]; len(rest) == 0 {
			return nil
		}
		now := time.Now()
		switch {
		case errors.Is(err, io.EOF):
			return io.ErrUnexpectedEOF
		case err != nil && !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case got > 0:
			progressAt = now
		case now.Sub(progressAt) >= maxStall:
			return errStalled
		}
		if r.large != nil && now.Sub(judgedAt) >= pressureInterval {
			// A pause of this process is not the sender's fault, so only one interval's worth is due.
			if _, contended := r.budget.state(); contended && int64(judgedRest-len(rest)) < duePerInterval(int64(len(r.large))) {
				return errTooSlow
			}
			judgedAt, judgedRest = now, len(rest)
		}
	}
}

// duePerInterval is the pace of a client that holds memory which others need.
func duePerInterval(heldBytes int64) int64 {
	return max(minBytesPerSecond, heldBytes/pressureIntervals)
}

func (r *reader) release() {
	if r.small != nil {
		smallBuffers.Put(r.small)
	}
	if r.large != nil {
		r.spares.put(r.large)
		r.budget.release(int64(len(r.large)))
	}
	r.small, r.large = nil, nil
}

func deadline(patience time.Duration) time.Time {
	if patience == config.Forever {
		return time.Time{}
	}
	return time.Now().Add(patience)
}
