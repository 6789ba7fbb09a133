package replica

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// contacts holds when each registered broker last began a fetch here. Every follower's fetch notes that, so it takes no lock.
type contacts struct {
	// last maps a broker's id to an *atomic.Pointer[time.Time].
	last sync.Map
}

func (c *contacts) of(broker int32) *atomic.Pointer[time.Time] {
	found, known := c.last.Load(broker)
	if !known {
		found, _ = c.last.LoadOrStore(broker, new(atomic.Pointer[time.Time]))
	}
	last, _ := found.(*atomic.Pointer[time.Time])
	return last
}

func (c *contacts) note(broker int32, now time.Time) { c.of(broker).Store(&now) }

func (c *contacts) isSilent(broker int32, settings *config.Broker) bool {
	last := c.of(broker).Load()
	return last == nil || time.Since(*last) > settings.Replication.FetchWait+settings.SessionTimeout/2
}

// SetCutOff says whether the controller has been out of reach for a whole
// session. Such a broker has probably been replaced, and cannot learn of that.
// Each call with true ends the stalled waits for other replicas, whose clients
// would otherwise wait out their time-outs before looking for the new leader.
func (m *Manager) SetCutOff(cutOff bool) {
	if m.cutOff.Store(cutOff); !cutOff {
		return
	}
	before := time.Now().Add(-m.Settings().Broker().SessionTimeout / 2)
	for p := range m.Partitions() {
		p.mu.Lock()
		p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
			stalled := len(p.state.ISR) > 1 && w.since.Before(before)
			if stalled {
				w.result <- kafkaerr.New(kerr.NotLeaderForPartition,
					"this broker has lost touch with the controller and may no longer lead partition %s; the write may still commit", p.id)
			}
			return stalled
		})
		p.mu.Unlock()
	}
}
