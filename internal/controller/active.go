package controller

import (
	"context"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
)

// retryPause spaces the attempts at a change that the log refuses, as on a full disk.
const retryPause = 250 * time.Millisecond

// actWhileLeading runs the active controller's duties through each term that this node leads.
func (c *Controller) actWhileLeading(ctx context.Context) {
	for ctx.Err() == nil {
		began, changed := c.cfg.Log.Leader()
		term, end := context.WithCancel(ctx)
		var duties sync.WaitGroup
		if began.Leading {
			duties.Go(func() { c.watchBrokers(term, began.Term) })
			duties.Go(func() { c.recoverPartitions(term) })
			duties.Go(func() { c.rebalance(term) })
			duties.Go(func() { c.seedWhenPossible(term) })
			duties.Go(func() { c.runBalancer(term) })
			duties.Go(func() { c.sweepTokens(term) })
			duties.Go(func() { c.growInternalTopics(term) })
		}
		for now := began; ctx.Err() == nil && now.Leading == began.Leading && now.Term == began.Term; now, changed = c.cfg.Log.Leader() {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		end()
		duties.Wait()
	}
}

// recoverPartitions looks for leaders again whenever a report or a change may have ended a wait.
func (c *Controller) recoverPartitions(ctx context.Context) {
	for {
		_, changed := c.cfg.Feed.Watch()
		elections, err := Run(ctx, c, recoverReported{})
		for _, e := range elections {
			if e.Unclean {
				c.cfg.Logger.Warn("elected a leader that may lack committed records, as unclean.leader.election.enable allows",
					"topic", e.Topic, "partition", e.Partition, "leader", e.Leader)
			}
		}
		var retry <-chan time.Time
		if err != nil {
			retry = time.After(retryPause)
		}
		select {
		case <-changed:
		case <-c.reported:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// recoverReported is Recover, after dropping the positions that no longer matter.
type recoverReported struct{}

func (recoverReported) Decide(s State) ([]*metadata.Record, []Election) {
	for key := range s.Positions {
		if !isLeaderless(s.Image, key) {
			delete(s.Positions, key)
		}
	}
	if len(s.Positions) == 0 {
		return nil, nil
	}
	return Recover{}.Decide(s)
}

func isLeaderless(image *metadata.Image, key metadata.PartitionKey) bool {
	p := image.TopicByID(key.Topic).Partition(key.Index)
	return p != nil && p.Leader == metadata.NoLeader
}

func (c *Controller) rebalance(ctx context.Context) {
	for sleep.For(ctx, c.settings().LeaderRebalanceInterval) {
		// One decision moves a bounded number, so that others get their turn in between.
		for more := c.settings().AutoLeaderRebalance; more; {
			elections, _ := Run(ctx, c, Rebalance{}) // The next round tries again.
			if more = len(elections) > 0; more {
				c.cfg.Logger.Info("moved leadership back to preferred replicas", "partitions", len(elections))
			}
		}
	}
}

// growInternalTopics looks again after every change, which may be a new broker or the end of a reassignment.
func (c *Controller) growInternalTopics(ctx context.Context) {
	for {
		image, changed := c.cfg.Feed.Watch()
		var retry <-chan time.Time
		if len(growing(image)) > 0 {
			grown, err := Run(ctx, c, GrowInternalTopics{})
			for topic, partitions := range grown {
				c.cfg.Logger.Info("adding replicas to an internal topic", "topic", topic, "partitions", partitions)
			}
			if err != nil {
				retry = time.After(retryPause)
			}
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}
