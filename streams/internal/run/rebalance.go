package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/streams/internal/assign"
	"github.com/klamm-io/klamm/streams/internal/cluster"
	"github.com/klamm-io/klamm/streams/internal/member"
	"github.com/klamm-io/klamm/streams/internal/state"
)

const (
	// A copy within acceptableLag offsets of its changelogs may take its task over.
	acceptableLag = 10_000
	maxWarmups    = 2
	// probeInterval is how often warm-ups are reviewed if none is seen to catch up.
	probeInterval = time.Minute
)

// enrol makes the instance's member, unless it has one for these tasks.
func (s *session) enrol() {
	l, client := s.layout, s.client
	if s.member != nil && s.memberOf.fingerprint() == l.fingerprint() {
		return
	}
	if s.member != nil {
		s.relaidAt = time.Now()
		s.leave(s.ctx)
	}
	s.memberOf, s.member = l, member.New(member.Config{
		Client: client, Group: s.cfg.ID, Instance: s.db.Instance(), Endpoint: s.cfg.Endpoint, Capacity: s.cfg.Workers,
		SessionTimeout: s.cfg.SessionTimeout, RebalanceTimeout: 6 * max(s.cfg.SessionTimeout, s.cfg.TransactionTimeout), Logger: s.cfg.Logger,
		Options:     assign.Options{Standbys: s.cfg.Standbys, AcceptableLag: acceptableLag, MaxWarmups: maxWarmups},
		Fingerprint: l.fingerprint(), Sources: l.sources, Tasks: l.tasks(),
		Backlog: func(ctx context.Context) (map[assign.TaskID]int64, error) {
			changelogs := cluster.Set{}
			l.eachTable(func(_ assign.TaskID, _ state.ID, p cluster.Partition) { changelogs[p] = true })
			ends, err := cluster.List(ctx, client, nil, changelogs, cluster.End)
			backlog := map[assign.TaskID]int64{}
			l.eachTable(func(id assign.TaskID, _ state.ID, p cluster.Partition) { backlog[id] += ends[p] })
			return backlog, err
		},
	})
}

func (l *layout) eachTable(visit func(_ assign.TaskID, _ state.ID, changelog cluster.Partition)) {
	for _, t := range l.tasks() {
		for _, store := range l.plan.Parts[t.ID.Part].Stores {
			visit(t.ID, state.ID{Store: store.Name, Partition: t.ID.Partition}, l.changelog(store, t.ID.Partition))
		}
	}
}

func (u *unit) caughtUp() bool { return u.standby && u.prepared && u.lag() <= acceptableLag/2 }

// warmedUp reports whether the group should hear of a warm-up's progress.
func (s *session) warmedUp() bool {
	return s.generation.Probe && slices.ContainsFunc(s.units, func(u *unit) bool {
		return u.caughtUp() && (!u.warm || time.Since(s.joinedAt) > probeInterval)
	})
}

func (s *session) holding() member.Holding {
	h := member.Holding{Offsets: map[assign.TaskID]int64{}}
	for _, u := range s.units {
		if u.warm = u.caughtUp(); u.standby {
			h.Standby = append(h.Standby, u.id)
		} else {
			h.Active = append(h.Active, u.id)
		}
	}
	checkpoints := s.db.Checkpoints()
	s.layout.eachTable(func(id assign.TaskID, table state.ID, changelog cluster.Partition) {
		if at, ok := checkpoints[table]; ok && at.TopicID == s.topics[changelog.Topic].ID {
			h.Offsets[id] += at.Offset
		}
	})
	return h
}

// rebalance joins the group's next generation. Nothing may be uncommitted.
func (s *session) rebalance() error {
	if !s.joined {
		s.publish()
	}
	s.update(func() { s.state = Rebalancing })
	next, err := s.member.Join(s.stop, s.holding())
	if s.stop.Err() != nil {
		return nil
	} else if err != nil {
		return s.joinFailed(err)
	}
	// In a generation that this instance missed, another may have run its tasks.
	unbroken := next.ID == s.generation.ID+1 && next.MemberID == s.generation.MemberID
	revoked := s.adopt(next.Share, unbroken)
	s.generation, s.joined, s.joinDue, s.joinedAt, s.preparedAt = next, true, next.Again && revoked, time.Now(), time.Time{}
	s.publish()
	if s.cfg.ExactlyOnce && slices.ContainsFunc(s.units, func(u *unit) bool { return !u.prepared && !u.standby }) {
		s.background.Go(func() { s.abortDeparted(next.Peers) })
	}
	s.update(func() { s.counts.Rebalances++ })
	s.cfg.Logger.Info("joined the group", "generation", next.ID, "instances", len(next.Peers), "tasks", len(next.Active), "standbys", len(next.Standby))
	return nil
}

// abortDeparted ends the transactions that former members left open. They can commit no offsets, and
// would hold up their tasks' next owners until the cluster next looks for time-outs.
func (s *session) abortDeparted(peers []member.Peer) {
	ctx, cancel := context.WithTimeout(s.ctx, s.cfg.SessionTimeout)
	defer cancel()
	err := cluster.AbortOpen(ctx, s.client, s.cfg.TransactionTimeout, func(id string) bool {
		// Instance ids are of one length, which tells ours from those of an application whose id starts with ours.
		instance, ours := strings.CutPrefix(id, s.transactionalID(""))
		return ours && len(instance) == len(s.db.Instance()) && !strings.Contains(instance, "-") &&
			!slices.ContainsFunc(peers, func(p member.Peer) bool { return p.Instance == instance })
	})
	if err != nil && s.ctx.Err() == nil {
		s.cfg.Logger.Info("any transactions of former instances are left to time out", "error", err)
	}
}

// joinFailed is for an error that the member's own retries did not mend.
func (s *session) joinFailed(err error) error {
	// When an input gains partitions, the instances do not all notice at once.
	if errors.Is(err, member.ErrLost) || errors.Is(err, member.ErrMismatch) && time.Since(s.relaidAt) < 6*topicsInterval {
		return err
	}
	return fatal(err)
}

// adopt makes the units those of a share, and reports whether an active task was given up.
func (s *session) adopt(share assign.Share, unbroken bool) (revoked bool) {
	standby := map[assign.TaskID]bool{}
	for _, id := range share.Standby {
		standby[id] = true
	}
	for _, id := range share.Active {
		standby[id] = false
	}
	s.units = slices.DeleteFunc(s.units, func(u *unit) bool {
		asStandby, given := standby[u.id]
		if given && asStandby == u.standby && (unbroken || u.standby) {
			delete(standby, u.id)
			return false
		}
		revoked = revoked || !u.standby && (!given || asStandby)
		u.close()
		return true
	})
	for id, asStandby := range standby {
		s.units = append(s.units, &unit{s: s, id: id, part: s.plan.Parts[id.Part], standby: asStandby})
	}
	slices.SortFunc(s.units, func(a, b *unit) int {
		return cmp.Or(cmp.Compare(a.id.Part, b.id.Part), cmp.Compare(a.id.Partition, b.id.Partition))
	})
	return revoked
}
