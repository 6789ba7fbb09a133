package cli

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// lostCoordinatorError is worth a retry: for a moment after a coordinator has
// died, the other brokers still name it.
type lostCoordinatorError struct{ error }

func (lostCoordinatorError) Unwrap() error { return kerr.BrokerNotAvailable }

// retryCoordinator is retry for requests to coordinators.
func (c *cluster) retryCoordinator(ctx context.Context, attempt func() error) error {
	return retry(ctx, func() error {
		err := attempt()
		if _, lost := errors.AsType[lostCoordinatorError](err); lost {
			// The client forgets what a broker coordinates only when it fails to
			// reach it with a request of this kind.
			for _, id := range c.dials.failing() {
				once, cancel := context.WithTimeout(ctx, retryPause)
				_, _ = c.client.Broker(int(id)).RetriableRequest(once, kmsg.NewPtrApiVersionsRequest())
				cancel()
			}
		}
		return err
	})
}

// explainCoordinator words the failure of a request to a coordinator that keeps
// its state in topic.
func (c *cluster) explainCoordinator(topic string, err error, message string) error {
	_, coded := errors.AsType[*kerr.Error](err)
	_, network := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return fmt.Errorf("%w; 'klamm topic describe %s' shows whether its partitions have leaders and enough replicas in sync",
			withMessage(err, message), topic)
	case coded:
		return withMessage(err, message)
	case network:
		return lostCoordinatorError{c.explain(err)}
	default:
		return c.explain(err)
	}
}
