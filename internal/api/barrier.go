package api

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/internal/replica"
)

// maxBarrierWait bounds how long a slow disk can hold a request up before its
// client is told to try again.
const maxBarrierWait = 5 * time.Second

// barrier lets a request see the acks=1 writes that were answered before it.
// All partitions are added before the first wait, so their syncs overlap and
// later writes do not prolong it.
type barrier map[*replica.Partition]replica.Write

func (b barrier) add(c *call, topic string, index int32) {
	if p, err := c.partition(topic, index); err == nil {
		if w := p.Acknowledged(); w.Pending() {
			b[p] = w
		}
	}
}

func (b barrier) wait(ctx context.Context, c *call, p *replica.Partition) error {
	w := b[p]
	return w.Wait(ctx, c.began.Add(maxBarrierWait))
}
