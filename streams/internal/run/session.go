package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/member"
)

// topicsInterval is how often the topics are checked for new leaders and partitions.
const topicsInterval = 5 * time.Second

// session is an instance's work from one failure to the next.
type session struct {
	*Instance
	// stop asks for a clean end. ctx is for work, and outlasts it.
	stop, ctx context.Context
	cancel    context.CancelFunc
	layout    *layout
	// topics is newer than the layout's, and changes only between rounds.
	topics     cluster.Topics
	described  chan described
	producer   *producer
	fetcher    *cluster.Fetcher
	background sync.WaitGroup

	globals []*global
	units   []*unit
	// generation is the last that this session joined, if joined is set.
	generation      member.Generation
	joined, joinDue bool
	round           int64
	// committed is set once a commit has worked.
	committed bool

	joinedAt, committedAt, preparedAt, tidiedAt time.Time
}

type described struct {
	topics cluster.Topics
	err    error
}

func (in *Instance) newSession(stop, work context.Context) (_ *session, err error) {
	ctx, cancel := context.WithTimeout(stop, in.cfg.SessionTimeout+2*topicPatience)
	defer cancel()
	s := &session{Instance: in, stop: stop, joinDue: true, described: make(chan described), tidiedAt: time.Now()}
	if s.layout, err = in.lay(ctx); err != nil {
		return nil, err
	}
	if s.producer, err = in.newProducer(ctx); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(work)
	stale := make(chan struct{}, 1)
	s.topics = s.layout.topics
	s.fetcher = cluster.NewFetcher(in.client, s.topics, func() {
		select {
		case stale <- struct{}{}:
		default:
		}
	})
	s.background.Go(func() { s.watchTopics(stale) })
	if err := s.openGlobals(ctx); err != nil {
		s.close()
		return nil, err
	}
	s.enrol()
	return s, nil
}

func (s *session) watchTopics(stale <-chan struct{}) {
	for sleep.For(s.ctx, cluster.Rest) {
		select {
		case <-stale:
		case <-time.After(topicsInterval):
		case <-s.ctx.Done():
		}
		topics, err := cluster.Describe(s.ctx, s.client, s.layout.names)
		select {
		case s.described <- described{topics, err}:
		case <-s.ctx.Done():
		}
	}
}

func (s *session) setTopics(topics cluster.Topics) error {
	if err := s.layout.outdated(topics); err != nil {
		return err
	}
	s.topics = topics
	s.fetcher.SetTopics(topics)
	return nil
}

// run returns nil after a clean stop.
func (s *session) run() error {
	defer s.close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for s.stop.Err() == nil {
		if err := s.manage(); err != nil {
			return err
		}
		busy, err := s.work()
		if s.report(); err != nil {
			return err
		}
		if !busy {
			timer.Reset(s.idleTime())
			err = s.receive(timer.C)
		}
		if err = cmp.Or(err, s.drain(), s.producer.err()); err != nil {
			return err
		}
	}
	if err := s.commit(); err != nil {
		return err
	}
	s.purge(farewell)()
	return nil
}

// manage does what is due between rounds. What may take long comes after a commit, so that no transaction is open.
func (s *session) manage() error {
	if s.joined && s.member.Lost() {
		return errors.New("the group has given this instance up")
	}
	select {
	case <-s.member.Due():
		s.joinDue = true
	default:
	}
	join := (s.joinDue || s.warmedUp()) && s.globalsLoaded()
	prepare := time.Since(s.preparedAt) >= cluster.Rest && slices.ContainsFunc(s.units, func(u *unit) bool { return !u.prepared })
	tidy := time.Since(s.tidiedAt) >= tidyInterval
	if join || prepare || tidy || s.commitDue() {
		if err := s.commit(); err != nil {
			return err
		}
	}
	switch {
	case join:
		return s.rebalance()
	case prepare:
		return s.prepare()
	case tidy:
		return s.tidy()
	}
	return s.startRestored()
}

// idleTime is how long nothing is due, unless something arrives.
func (s *session) idleTime() time.Duration {
	idle := cluster.Rest
	for _, u := range s.units {
		switch {
		case !u.prepared:
			idle = min(idle, time.Until(s.preparedAt.Add(cluster.Rest)))
		case u.restored():
			return 0
		case u.task != nil:
			if dueMs, scheduled := u.task.NextTick(); scheduled {
				idle = min(idle, time.Until(time.UnixMilli(dueMs)))
			}
			if u.uncommitted() {
				idle = min(idle, time.Until(s.committedAt.Add(s.cfg.CommitInterval)))
			}
		}
	}
	return idle
}

// receive waits for one event.
func (s *session) receive(timeout <-chan time.Time) error {
	select {
	case reply := <-s.fetcher.Replies():
		return s.fetcher.Accept(reply)
	case d := <-s.described:
		return s.accept(d)
	case <-s.member.Due():
		s.joinDue = true
	case <-s.stop.Done():
	case <-timeout:
	}
	return nil
}

// drain takes what has arrived.
func (s *session) drain() (err error) {
	for err == nil {
		select {
		case reply := <-s.fetcher.Replies():
			err = s.fetcher.Accept(reply)
		case d := <-s.described:
			err = s.accept(d)
		default:
			return nil
		}
	}
	return err
}

func (s *session) accept(d described) error {
	if d.err != nil {
		return s.tolerate("cannot reach the cluster", d.err)
	}
	return s.setTopics(d.topics)
}

// tolerate logs an error that leaves nothing in doubt, and returns it only if it is fatal.
func (s *session) tolerate(what string, err error) error {
	if err == nil || s.stop.Err() != nil {
		return nil
	} else if isFatal(err) {
		return err
	}
	s.cfg.Logger.Warn(what, "error", err)
	return nil
}

// close throws away all that is uncommitted.
func (s *session) close() {
	s.view.Store(nil)
	s.update(func() { s.state, s.tasks = Starting, nil })
	s.producer.close(s.ctx)
	for _, u := range s.units {
		u.close()
	}
	s.cancel()
	s.fetcher.Wait()
	s.background.Wait()
}

// report shows the session to other goroutines.
func (s *session) report() {
	state, remaining := Running, int64(0)
	for _, g := range s.globals {
		for _, f := range g.followers {
			f.report(&s.cfg)
			remaining += f.remaining()
		}
	}
	for _, u := range s.units {
		if !u.standby && u.task == nil {
			state = Restoring
			for _, f := range u.followers {
				f.report(&s.cfg)
			}
		}
	}
	switch {
	case remaining > 0:
		state = Restoring
	case !s.joined:
		state = Starting
	case s.joinDue:
		state = Rebalancing
	}
	s.update(func() {
		s.state, s.counts.GlobalRemaining, s.tasks = state, remaining, s.tasks[:0]
		for _, g := range s.globals {
			s.counts.take(&g.tally)
		}
		for _, u := range s.units {
			s.counts.take(&u.tally)
			s.tasks = append(s.tasks, TaskStatus{u.id.Part, u.id.Partition, u.standby, u.task != nil, u.lag()})
		}
	})
}
