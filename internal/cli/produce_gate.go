package cli

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// roundGate keeps the answers to writes from the client until it has queued a whole
// round. It may send a part earlier. A refusal fails all that is queued behind
// that part, but what it queued afterwards would be written out of order.
type roundGate struct {
	mu       sync.Mutex
	unqueued map[*kgo.Record]struct{}
	// open is closed while unqueued is empty.
	open chan struct{}
}

// shut starts a round, which has at least one record.
func (g *roundGate) shut(round []numberedRecord) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unqueued, g.open = make(map[*kgo.Record]struct{}, len(round)), make(chan struct{})
	for _, record := range round {
		g.unqueued[record.Record] = struct{}{}
	}
}

// settle notes that a record is queued, or has failed.
func (g *roundGate) settle(record *kgo.Record) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, waiting := g.unqueued[record]; waiting {
		if delete(g.unqueued, record); len(g.unqueued) == 0 {
			close(g.open)
		}
	}
}

// OnProduceRecordPartitioned implements kgo.HookProduceRecordPartitioned.
func (g *roundGate) OnProduceRecordPartitioned(record *kgo.Record, _ int32) { g.settle(record) }

// OnBrokerRead implements kgo.HookBrokerRead, which comes before the client acts on an answer.
func (g *roundGate) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key != kmsg.Produce.Int16() {
		return
	}
	g.mu.Lock()
	open := g.open
	g.mu.Unlock()
	<-open
}
