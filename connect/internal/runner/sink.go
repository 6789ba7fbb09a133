package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/topiclog"
)

const (
	// tick is how often a sink with nothing to read is called.
	tick = time.Second
	// defaultBatch is Kafka's max.poll.records.
	defaultBatch = 500
)

// sink is a running sink task.
type sink struct {
	*task
	pipe     *pipe
	plugin   connect.Sink
	consumer *kgo.Client
	settings connect.Config
	// changes brings the group's decisions to the task's goroutine, and ended says that it takes no more.
	changes chan *change
	ended   chan struct{}
	owned   map[connect.TopicPartition]*progress
	// batch is what Put has yet to take, and read what it was made from.
	batch []connect.SinkRecord
	read  []*kgo.Record
	// rejected has the records of the batch that have been dealt with, for when Put is repeated.
	rejected           map[*kgo.Record]bool
	putAt, committedAt time.Time
}

// progress has the offset after all that the sink has taken, and the group's. Either may be -1.
type progress struct{ next, committed int64 }

func originOf(r *kgo.Record) connect.TopicPartition {
	return connect.TopicPartition{Topic: r.Topic, Partition: r.Partition}
}

func (t *task) runSink() (err error) {
	s := &sink{
		task: t, changes: make(chan *change, 1), ended: make(chan struct{}),
		owned: map[connect.TopicPartition]*progress{}, rejected: map[*kgo.Record]bool{},
	}
	if s.pipe, err = t.newPipe(); err != nil {
		return err
	}
	defer s.pipe.tellSkipped()
	if err := t.rest(0, nil); err != nil {
		return err
	}
	if s.pipe.letters, err = t.openDeadLetters(); err != nil {
		return err
	}
	defer s.pipe.letters.close()
	env := connect.SinkEnv{Env: t.bound.Env(t.id.Task), Reject: s.reject}
	if err := t.open(func(ctx context.Context) (err error) {
		s.plugin, err = t.bound.Sink.Open(ctx, env, t.bound.Config)
		return err
	}); err != nil {
		return err
	}
	// The sink is closed before its partitions go to another.
	defer s.leave()
	defer t.release(s.plugin.Close)
	if err := s.join(); err != nil {
		return err
	}
	err = s.loop()
	if _, poisoned := errors.AsType[*faultError](err); poisoned && s.batch == nil || s.stopping() && errors.Is(err, context.Canceled) {
		// The sink itself is sound, so what it has taken need not come again.
		if last := s.revoke(s.partitions(), true); last != nil {
			s.logger.Warn("the last flush failed; records since the last commit will come again", "error", s.text(last))
		}
	}
	return err
}

func (s *sink) loop() error {
	size := defaultBatch
	if n := s.settings.Int("max.poll.records"); n > 0 {
		size = int(n)
	}
	s.putAt, s.committedAt = time.Now(), time.Now()
	for {
		if s.paused.Load() {
			if err := s.commit(); err != nil && !isRetry(err) {
				return err
			}
		}
		if err := s.rest(0, s.attend); err != nil {
			return err
		}
		s.report(Running, "")
		s.tidy(s.pipe)
		fetches := s.poll(size)
		for _, e := range fetches.Errors() {
			if err := s.judge(e); err != nil {
				return err
			}
		}
		if err := s.deliver(fetches.Records()); err != nil {
			return err
		}
		if time.Since(s.committedAt) >= s.r.worker.OffsetFlushInterval {
			if err := s.retry(s.attend, s.commit); err != nil {
				return err
			}
		}
	}
}

// poll waits until the next tick, commit or nudge.
func (s *sink) poll(size int) kgo.Fetches {
	until := s.putAt.Add(tick)
	if due := s.committedAt.Add(s.r.worker.OffsetFlushInterval); due.Before(until) && s.behind() {
		until = due
	}
	ctx, cancel := context.WithDeadline(s.wanted, until)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		select {
		case <-s.nudged:
			cancel()
		case <-ctx.Done():
		}
	}()
	defer func() { cancel(); <-watched }()
	return s.consumer.PollRecords(ctx, size)
}

// judge returns an error of the consumer unless that gets over it by itself.
func (s *sink) judge(e kgo.FetchError) error {
	if errors.Is(e.Err, context.Canceled) || errors.Is(e.Err, context.DeadlineExceeded) {
		return nil
	}
	_, refused := errors.AsType[*kerr.Error](e.Err)
	_, truncated := errors.AsType[*kgo.ErrDataLoss](e.Err)
	_, ofGroup := errors.AsType[*kgo.ErrGroupSession](e.Err)
	err := fmt.Errorf("in the group %s: %w", groupOf(s.bound, s.settings), e.Err)
	if e.Topic != "" {
		err = fmt.Errorf("reading partition %d of the topic %s: %w", e.Partition, e.Topic, e.Err)
	}
	if truncated || ofGroup && !refused || topiclog.Passing(err) || expelled(err) {
		s.logger.Warn("the consumer is held up", "error", s.text(err))
		return nil
	}
	return err
}

func expelled(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress)
}

// deliver puts the records up to the first that fails the task.
func (s *sink) deliver(records []*kgo.Record) error {
	// The client goes on giving records of lost partitions for a moment.
	s.read = slices.DeleteFunc(records, func(r *kgo.Record) bool { return s.owned[originOf(r)] == nil })
	s.batch = make([]connect.SinkRecord, 0, len(s.read))
	var poison error
	for i, r := range s.read {
		if r.Attrs.IsControl() {
			continue
		}
		s.use(r.Topic)
		decoded, keep, err := s.pipe.decode(r)
		if err != nil {
			s.read, poison = s.read[:i], err
			break
		}
		if keep {
			s.batch = append(s.batch, decoded)
		}
	}
	if len(s.batch) > 0 || time.Since(s.putAt) >= tick {
		if err := s.retry(s.attend, func() error { return s.plugin.Put(s.alive, s.batch) }); err != nil {
			return err
		}
		s.putAt = time.Now()
	}
	if err := s.pipe.letters.await(s.alive); err != nil {
		return err
	}
	for _, r := range s.read {
		s.owned[originOf(r)].next = r.Offset + 1
	}
	s.batch, s.read = nil, nil
	clear(s.rejected)
	return poison
}

func (s *sink) reject(_ context.Context, record connect.SinkRecord, cause error) error {
	s.pipe.mu.Lock()
	defer s.pipe.mu.Unlock()
	i := slices.IndexFunc(s.read, func(r *kgo.Record) bool { return r.Offset == record.Offset && originOf(r) == record.Origin })
	if i < 0 {
		return fmt.Errorf("the sink rejected offset %d of %s-%d outside its Put: %v", record.Offset, record.Origin.Topic, record.Origin.Partition, cause) //nolint:errorlint // It must not count as a Retry.
	}
	r := s.read[i]
	if s.rejected[r] {
		return nil
	}
	err := s.pipe.tolerate(&faultError{stage: stagePut, class: s.bound.Sink.Class, cause: cause, consumed: r})
	s.rejected[r] = err == nil
	return err
}
