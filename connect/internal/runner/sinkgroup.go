package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/catalog"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

const (
	// sinkSession is the shortest that brokers allow by default. It is how long a dead worker's partitions lie idle.
	sinkSession = 6 * time.Second
	// discovery is how soon a new topic or partition is noticed.
	discovery = 5 * time.Second
	// maxFetchBytes bounds what is read ahead from each broker.
	maxFetchBytes = 4 << 20
)

// change is a part of a rebalance, which waits until the task's goroutine has run it.
type change struct {
	run  func() error
	done chan struct{}
}

func groupOf(b *catalog.Bound, consumer connect.Config) string {
	return cmp.Or(consumer["group.id"], "connect-"+b.Name)
}

func (s *sink) join() (err error) {
	if s.settings, err = s.r.worker.ClientConfig(settings.Consumer, s.bound.Config); err != nil {
		return err
	}
	defaults := []kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.SessionTimeout(sinkSession), kgo.HeartbeatInterval(time.Second), kgo.MetadataMaxAge(discovery),
		kgo.FetchMaxBytes(maxFetchBytes), kgo.FetchMaxWait(500 * time.Millisecond),
	}
	fixed := []kgo.Opt{
		kgo.ConsumerGroup(groupOf(s.bound, s.settings)), kgo.Balancers(kgo.CooperativeStickyBalancer()), kgo.DisableAutoCommit(),
		// Offsets must pass the markers of transactions, or the group would seem to lag for ever.
		kgo.KeepControlRecords(),
		kgo.AdjustFetchOffsetsFn(s.onAssigned), kgo.OnPartitionsRevoked(s.onRevoked(true)), kgo.OnPartitionsLost(s.onRevoked(false)),
	}
	if pattern := s.bound.TopicsRegex; pattern != "" {
		fixed = append(fixed, kgo.ConsumeRegex(), kgo.ConsumeTopics("^(?:"+pattern+")$"))
	} else {
		fixed = append(fixed, kgo.ConsumeTopics(s.bound.Topics...))
	}
	s.consumer, err = s.r.dial(s.alive, settings.Consumer, s.bound.Config, defaults, fixed...)
	return err
}

func (s *sink) leave() {
	if close(s.ended); s.consumer == nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.alive, farewell)
	defer cancel()
	_ = s.consumer.LeaveGroupContext(ctx) // Failing that, the session runs out.
	s.consumer.Close()
}

// hand has the task's goroutine run a part of a rebalance, and reports whether it did.
func (s *sink) hand(run func() error) bool {
	c := &change{run, make(chan struct{})}
	select {
	case s.changes <- c:
		s.nudge()
	case <-s.ended:
	case <-s.alive.Done():
	}
	select {
	case <-c.done:
		return true
	case <-s.ended:
	case <-s.alive.Done():
	}
	return false
}

// attend runs the changes that wait. One that fails holds the rebalance up until the sink is closed.
func (s *sink) attend() error {
	for {
		select {
		case c := <-s.changes:
			if err := c.run(); err != nil {
				return err
			}
			close(c.done)
		default:
			return nil
		}
	}
}

func (s *sink) onAssigned(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	var accepted bool
	if !s.hand(func() (err error) { accepted, err = s.assign(ctx, offsets); return err }) || !accepted {
		return nil, context.Canceled
	}
	return offsets, nil
}

// assign gives up if the next rebalance ends ctx, and that one then brings the same partitions again.
func (s *sink) assign(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (accepted bool, _ error) {
	committed := map[connect.TopicPartition]int64{}
	for topic, partitions := range offsets {
		for partition, at := range partitions {
			committed[connect.TopicPartition{Topic: topic, Partition: partition}] = max(at.EpochOffset().Offset, -1)
		}
	}
	if err := s.revoke(slices.Collect(maps.Keys(committed)), false); err != nil {
		return false, err
	}
	start := committed
	if owner, ok := s.plugin.(connect.PartitionOwner); ok && len(committed) > 0 {
		defer context.AfterFunc(ctx, s.nudge)()
		err := s.retry(ctx.Err, func() error {
			start = maps.Clone(committed)
			return owner.Assigned(s.alive, start)
		})
		if err != nil && err == ctx.Err() { //nolint:errorlint // Only that very error says that the wait was given up.
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	for tp, at := range committed {
		p := &progress{next: at, committed: at}
		if chosen, ok := start[tp]; ok && chosen != at && chosen >= 0 {
			p.next, offsets[tp.Topic][tp.Partition] = chosen, kgo.NewOffset().At(chosen)
		}
		s.owned[tp] = p
	}
	return true, nil
}

func (s *sink) onRevoked(orderly bool) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
		var gone []connect.TopicPartition
		for topic, partitions := range topics {
			for _, partition := range partitions {
				gone = append(gone, connect.TopicPartition{Topic: topic, Partition: partition})
			}
		}
		if len(gone) > 0 {
			s.hand(func() error { return s.revoke(gone, orderly) })
		}
	}
}

func (s *sink) partitions() []connect.TopicPartition { return slices.Collect(maps.Keys(s.owned)) }

// revoke tries only once to flush, so that a system that is down does not hold up the group.
func (s *sink) revoke(gone []connect.TopicPartition, orderly bool) error {
	if gone = slices.DeleteFunc(gone, func(tp connect.TopicPartition) bool { return s.owned[tp] == nil }); len(gone) == 0 {
		return nil
	}
	if orderly {
		if err := s.commit(); isRetry(err) {
			s.logger.Warn("giving up partitions without a flush; records since the last commit will come again", "error", s.text(err))
		} else if err != nil {
			return err
		}
	}
	for _, tp := range gone {
		delete(s.owned, tp)
	}
	s.batch = slices.DeleteFunc(s.batch, func(r connect.SinkRecord) bool { return s.owned[r.Origin] == nil })
	s.read = slices.DeleteFunc(s.read, func(r *kgo.Record) bool { return s.owned[originOf(r)] == nil })
	if owner, ok := s.plugin.(connect.PartitionOwner); ok {
		owner.Revoked(gone)
	}
	return nil
}
