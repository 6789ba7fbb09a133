package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/node"
)

// isAlone reports whether a node's settings name no other node.
func isAlone(b *config.Broker) bool {
	return b.IsBroker && b.IsController && len(b.Voters) <= 1 && len(b.BootstrapServers) == 0
}

// closeNodes stops nodes cleanly and side by side, or at once at a second signal.
func closeNodes(ctx context.Context, nodes ...*node.Node) error {
	second := hurried(ctx)
	errs, closed := make([]error, len(nodes)), make(chan struct{})
	go func() {
		defer close(closed)
		var closing sync.WaitGroup
		for i, n := range nodes {
			closing.Go(func() { errs[i] = n.Close() })
		}
		closing.Wait()
	}()
	select {
	case <-closed:
		return errors.Join(errs...)
	case <-second:
		for _, n := range nodes {
			n.Kill()
		}
		<-closed
		return errors.New("stopped at once by a second signal; the next start may have to recover, as after a crash")
	}
}
