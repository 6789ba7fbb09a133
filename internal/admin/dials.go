package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// DialWatcher remembers which advertised addresses are failing. The client
// retries those without telling, so a time-out would otherwise have no cause.
type DialWatcher struct {
	mu     sync.Mutex
	failed map[int32]error // By broker id, until the next success.
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (w *DialWatcher) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	isSeed := broker.NodeID < 0
	if isSeed || errors.Is(err, context.Canceled) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		delete(w.failed, broker.NodeID)
		return
	}
	if w.failed == nil {
		w.failed = map[int32]error{}
	}
	w.failed[broker.NodeID] = fmt.Errorf("cannot reach broker %d at %s: %w; check that it is running and that its advertised.listeners can be reached from here",
		broker.NodeID, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))), NetworkCause(err))
}

// failing lists the brokers whose last dial failed.
func (w *DialWatcher) failing() []int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.failed))
}

// Failure describes one failing broker, or returns nil if there is none.
func (w *DialWatcher) Failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.failed) == 0 {
		return nil
	}
	return w.failed[slices.Min(slices.Collect(maps.Keys(w.failed)))]
}
