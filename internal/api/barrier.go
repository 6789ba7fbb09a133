package api

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/internal/replica"
)

// maxBarrierWait bounds how long a slow disk can hold up a request that would
// merely be more up to date for waiting.
const maxBarrierWait = 2 * time.Second

// barrier lets a request see the acks=1 writes that were answered before it.
// All partitions are added before the wait, so their syncs overlap and later
// writes do not prolong it.
type barrier []replica.Write

func (b *barrier) add(c *call, topic string, index int32) {
	if p, err := c.partition(topic, index); err == nil {
		if w := p.Acknowledged(); w.Pending() {
			*b = append(*b, w)
		}
	}
}

func (b *barrier) wait(ctx context.Context, c *call) {
	for _, w := range *b {
		_ = w.Wait(ctx, c.began.Add(maxBarrierWait)) // The request itself meets any fault.
	}
}
