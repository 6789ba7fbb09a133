package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// spreadTimeout is all that a broker that is behind or silent may cost a change.
	spreadTimeout = time.Second
	spreadPause   = 10 * time.Millisecond
)

// Spread waits until every broker knows what any of them knows now, so that the
// next command or page sees this one's work whichever it asks. The features' epoch is a
// broker's position in the metadata log.
func (c *Cluster) Spread(ctx context.Context) {
	brokers := c.client.DiscoveredBrokers()
	if len(brokers) < 2 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	positions, reached := make([]int64, len(brokers)), make([]bool, len(brokers))
	for first, goal := true, int64(0); ; first = false {
		var asking sync.WaitGroup
		for i, broker := range brokers {
			if reached[i] {
				continue
			}
			asking.Go(func() {
				resp, err := APIVersions(ctx, broker)
				if reached[i] = err != nil; err == nil {
					positions[i] = resp.FinalizedFeaturesEpoch
				}
			})
		}
		asking.Wait()
		if first {
			goal = slices.Max(positions)
		}
		for i, position := range positions {
			reached[i] = reached[i] || position >= goal
		}
		if !slices.Contains(reached, false) || !sleep.For(ctx, spreadPause) {
			return
		}
	}
}
