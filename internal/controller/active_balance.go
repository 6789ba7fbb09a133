package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// maxEvenings bounds the plans of one job that even the brokers, so that it ends however the partitions grow.
	maxEvenings = 3
	// obstaclePause spaces the plans of a job that is held up.
	obstaclePause = 5 * time.Second
)

// backlog is what only the active controller knows of a job.
type backlog struct {
	job   uint64
	queue []metadata.BalanceMove
	// waiting says what holds the job up, if anything.
	waiting string
}

// balancer carries out the jobs of one term.
type balancer struct {
	*Controller
	backlog
	// spared has the partitions that this job leaves to the operator.
	spared   map[metadata.PartitionKey]bool
	evenings int
	// planned is when the last plan was made, and outdated is set if its result no longer holds.
	planned  time.Time
	outdated bool
	pause    string
	obstacle string

	// downSince goes back no further than the term, so a failover only delays a rebuild.
	downSince map[int32]time.Time
	looked    time.Time
	// uneven is set if the last look found the brokers healthy and uneven.
	uneven bool
}

func (c *Controller) runBalancer(ctx context.Context) {
	b := &balancer{Controller: c, looked: time.Now()}
	for ctx.Err() == nil {
		image, changed := c.cfg.Feed.Watch()
		t := c.terrainOf(image)
		b.noteAbsences(image)
		var wake <-chan time.Time
		if image.Level >= metadata.LevelTiered && (t.settings.Auto || t.job.Running()) {
			again, err := b.act(ctx, t)
			c.backlog.Store(new(b.backlog))
			switch {
			case err != nil:
				c.cfg.Logger.Debug("balancing is held up", "err", err)
				sleep.For(ctx, retryPause)
				continue
			case again:
				continue
			}
			wake = time.After(min(t.settings.Interval, obstaclePause))
		}
		select {
		case <-changed:
		case <-wake:
		case <-ctx.Done():
		}
	}
}

func (b *balancer) noteAbsences(image *metadata.Image) {
	down := map[int32]time.Time{}
	for _, broker := range image.Brokers() {
		if !broker.Active() {
			down[broker.ID] = cmp.Or(b.downSince[broker.ID], time.Now())
		}
	}
	b.uneven = b.uneven && len(down) == len(b.downSince)
	b.downSince = down
}

func (b *balancer) downFor(d time.Duration) (ids []int32) {
	for id, since := range b.downSince {
		if time.Since(since) >= d {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// act takes one step, and reports whether the next is due at once.
func (b *balancer) act(ctx context.Context, t terrain) (again bool, err error) {
	switch {
	case t.settings.Auto && time.Since(b.looked) >= t.settings.Interval:
		err := b.look(ctx, t)
		b.looked = time.Now()
		return true, err
	case !t.job.Running():
		return false, nil
	case t.job.Auto && !t.settings.Auto:
		_, err := Run(ctx, b.Controller, endJob{id: t.job.ID, halted: true})
		return true, err
	case t.job.ID != b.job:
		b.backlog, b.spared, b.evenings, b.planned, b.obstacle = backlog{job: t.job.ID}, map[metadata.PartitionKey]bool{}, 0, time.Time{}, ""
	}
	step, err := Run(ctx, b.Controller, advanceJob{id: b.job, queue: b.queue, lapsed: b.downFor(t.settings.Interval)})
	if err != nil {
		return false, err
	}
	b.queue = b.queue[step.taken:]
	for _, key := range step.overruled {
		b.spared[key] = true
	}
	if step.failed {
		b.evenings = 0
	}
	// A broker that comes back or goes makes the rest of the plan worthless.
	if after := b.Image().Balance; after.ID != b.job || !after.Running() || len(after.Dead) != len(t.job.Dead) {
		b.queue, b.planned = nil, time.Time{}
		return true, nil
	}
	b.outdated = b.outdated || step.taken > 0 || step.failed || len(t.job.Moves) > 0 || (step.pause == "") != (b.pause == "")
	b.pause, b.waiting = step.pause, cmp.Or(step.pause, b.obstacle)
	idle := len(b.Image().Balance.Moves) == 0
	if since := time.Since(b.planned); len(b.queue) == 0 && (idle && (b.outdated || since >= obstaclePause) || since >= t.settings.Interval) {
		return true, b.plan(ctx)
	}
	return step.taken > 0, nil
}

// plan fills the queue, or ends a job that has nothing left to do.
func (b *balancer) plan(ctx context.Context) error {
	image, sizes, err := b.measure(ctx)
	if err != nil || image.Balance.ID != b.job {
		return err
	}
	c := b.terrainOf(image).chart(sizes, b.spared)
	idle, wantsEvening := len(c.job.Moves) == 0, c.job.Even && b.evenings < maxEvenings
	b.pause = c.trouble()
	even := wantsEvening && idle && b.pause == ""
	if even {
		b.evenings++
	}
	plan := c.plan(even)
	b.queue, b.planned, b.outdated, b.obstacle = c.queue(plan), time.Now(), false, ""
	if len(b.queue) > 0 {
		b.cfg.Logger.Info("planned moves of replicas", "partitions", len(b.queue), "unasked", c.job.Auto)
		return nil
	}
	if idle && c.job.Drain {
		b.obstacle = c.undrained(plan)
	}
	if !idle || b.obstacle != "" || wantsEvening && !even && !c.job.Auto {
		return nil
	}
	if _, err = Run(ctx, b.Controller, endJob{id: b.job}); err == nil {
		b.cfg.Logger.Info("finished moving replicas", "partitions", c.job.Moved, "bytes", c.job.MovedBytes, "stuck", len(plan.Stuck))
	}
	return err
}

// look begins a job if the cluster needs one, or tells the running one of brokers that have died.
func (b *balancer) look(ctx context.Context, t terrain) error {
	wasUneven := b.uneven
	b.uneven = false
	aim := metadata.BalanceJob{Auto: true, Dead: b.downFor(t.settings.DeadAfter)}
	if t.job.Running() && len(without(aim.Dead, t.job.Dead...)) == 0 || len(t.Brokers()) < 2 {
		return nil
	}
	if !t.job.Running() {
		image, sizes, err := b.measure(ctx)
		if err != nil {
			return err
		}
		t = b.terrainOf(image)
		t.job = aim
		if c := t.chart(sizes, nil); len(c.plan(false).Moves) == 0 {
			// One look may catch a broker that is restarting, or a segment that is about to be deleted.
			if b.uneven = c.trouble() == "" && len(c.plan(true).Moves) > 0; !b.uneven || !wasUneven {
				return nil
			}
			aim.Even, b.uneven = true, false
		}
	}
	refusal, err := Run(ctx, b.Controller, aimJob{aim: aim})
	if err = cmp.Or(err, refusal); err == nil {
		b.cfg.Logger.Info("moving replicas, as klamm.balance=auto asks", "evening", aim.Even, "dead_brokers", aim.Dead)
	}
	return err
}
