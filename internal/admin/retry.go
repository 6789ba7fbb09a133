package admin

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// ReachTimeout bounds a first exchange with one broker, whatever the time
	// limit is: a wrong address is the commonest mistake, and should show at once.
	ReachTimeout = 4 * time.Second
	// RetryPause replaces the client library's pauses of up to five seconds,
	// which suit a service better than someone waiting at a prompt.
	RetryPause = 200 * time.Millisecond
)

// Retry repeats attempt while it fails with a code that passes by itself, as
// during an election. When ctx runs out of time, it returns the last such error.
func Retry(ctx context.Context, attempt func() error) error {
	var last error
	for {
		err := attempt()
		if last != nil && errors.Is(err, context.DeadlineExceeded) {
			return last
		}
		if !kerr.IsRetriable(err) {
			return err
		}
		last = err
		select {
		case <-time.After(RetryPause):
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return last
		}
	}
}

// IsCanceled tells a signal from a time-out.
func IsCanceled(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }

// RetryCoordinator is Retry for requests to coordinators.
func (c *Cluster) RetryCoordinator(ctx context.Context, attempt func() error) error {
	return Retry(ctx, func() error {
		err := attempt()
		if _, lost := errors.AsType[LostCoordinatorError](err); lost {
			// The client forgets what a broker coordinates only when it fails to
			// reach it with a request of this kind.
			for _, id := range c.dials.failing() {
				once, cancel := context.WithTimeout(ctx, RetryPause)
				_, _ = c.client.Broker(int(id)).RetriableRequest(once, kmsg.NewPtrApiVersionsRequest())
				cancel()
			}
		}
		return err
	})
}

// LostCoordinatorError is worth a retry: for a moment after a coordinator has
// died, the other brokers still name it.
type LostCoordinatorError struct{ Cause error }

func (e LostCoordinatorError) Error() string { return e.Cause.Error() }

func (LostCoordinatorError) Unwrap() error { return kerr.BrokerNotAvailable }
