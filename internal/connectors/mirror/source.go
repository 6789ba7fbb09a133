package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
)

const (
	pollRecords = 5000
	// watchPeriod is how often a task makes sure that its topics are still the same, and how long it waits for the answer.
	watchPeriod = 5 * time.Second
)

// stream is one partition that a task copies.
type stream struct {
	position connect.Fields
	topicID  connect.Value
	copy     connect.TopicPartition
	copyID   kadm.TopicID
	tracker  tracker
}

// sourceTask copies some partitions.
type sourceTask struct {
	*link
	logger   *slog.Logger
	consumer *kgo.Client
	// topics are as they were at the start.
	topics  kadm.TopicDetails
	deleted map[string]bool
	streams map[connect.TopicPartition]*stream
	// writer is nil if there are to be no offset syncs.
	writer         *syncWriter
	excluded       *regexp.Regexp
	watch, configs schedule
}

func openSource(ctx context.Context, env connect.SourceEnv, cfg connect.Config) (connect.Source, error) {
	ctx, cancel := context.WithTimeout(ctx, cfg.Millis("admin.timeout.ms"))
	defer cancel()
	l, err := newLink(ctx, env.Env, cfg)
	if err != nil {
		return nil, err
	}
	t := &sourceTask{
		link: l, logger: env.Logger, deleted: map[string]bool{}, streams: map[connect.TopicPartition]*stream{},
		watch: schedule{period: watchPeriod}, configs: schedule{period: interval(cfg, "sync.topic.configs")},
	}
	if err := t.start(ctx, env, cfg); err != nil {
		l.close()
		return nil, err
	}
	return t, nil
}

func (t *sourceTask) start(ctx context.Context, env connect.SourceEnv, cfg connect.Config) error {
	partitions, err := assigned(cfg)
	if err != nil {
		return err
	}
	if t.excluded, err = compile(cfg, "config.properties.exclude"); err != nil {
		return err
	}
	if t.topics, err = t.source.describe(ctx, slices.Collect(maps.Keys(partitions))...); err != nil {
		return err
	}
	copies, err := t.ensureCopies(ctx, t.topics, cfg, t.excluded)
	if err != nil {
		return err
	}
	if cfg.Bool("emit.offset-syncs.enabled") {
		if err := t.syncs.ensureOwn(ctx, t.syncsTopic, cfg, "offset-syncs.topic.replication.factor"); err != nil {
			return err
		}
		t.writer = &syncWriter{link: t.link, streams: t.streams, lag: cfg.Int("offset.lag.max"), flushes: schedule{period: syncPeriod}}
	}
	offsets := map[string]map[int32]kgo.Offset{}
	for name, numbers := range partitions {
		topic, found := t.topics[name]
		if !found {
			// It stays under watch, so that its return is noticed.
			t.topics[name] = kadm.TopicDetail{Topic: name}
			continue
		}
		offsets[name] = map[int32]kgo.Offset{}
		for _, n := range numbers {
			p, remote := connect.TopicPartition{Topic: name, Partition: n}, t.policy.remote(name)
			s := &stream{
				position: sourcePartition(t.policy.source, p), topicID: connect.String(topic.ID.String()),
				copy: connect.TopicPartition{Topic: remote, Partition: n}, copyID: copies[remote].ID,
			}
			stored, err := env.Offset(ctx, s.position)
			if err != nil {
				return connect.Retry(err)
			}
			if offsets[name][n], err = resume(stored, p, topic.ID); err != nil {
				return err
			}
			t.streams[p] = s
		}
	}
	// Markers move the position too. Otherwise retention that removes a last marker would look like a loss.
	t.consumer, err = t.source.newClient(kgo.ConsumePartitions(offsets), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(pollWait))
	return err
}

func (t *sourceTask) Poll(ctx context.Context) ([]connect.SourceRecord, error) {
	if err := t.maintain(ctx); err != nil {
		return nil, err
	}
	wait, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	fetches := t.consumer.PollRecords(wait, pollRecords)
	var passing error
	for _, e := range fetches.Errors() {
		_, lost := errors.AsType[*kgo.ErrDataLoss](e.Err)
		switch {
		case isWaitOver(e.Err):
		case lost || errors.Is(e.Err, kerr.OffsetOutOfRange):
			return nil, fmt.Errorf("partition %d of topic %s on the source cluster no longer has the offset where the mirror stopped: it was truncated, or records were deleted before they were copied; %s: %w",
				e.Partition, e.Topic, resetAdvice, e.Err)
		case errors.Is(e.Err, kerr.UnknownTopicID) || errors.Is(e.Err, kerr.UnknownTopicOrPartition):
			t.watch.next = time.Time{}
		default:
			passing = fmt.Errorf("reading partition %d of topic %s on the source cluster: %w", e.Partition, e.Topic, e.Err)
		}
	}
	records := make([]connect.SourceRecord, 0, fetches.NumRecords())
	for r := range fetches.RecordsAll() {
		records = append(records, t.streams[connect.TopicPartition{Topic: r.Topic, Partition: r.Partition}].convert(r))
	}
	if len(records) == 0 {
		return nil, connect.Retry(passing)
	}
	if passing != nil {
		// The consumer has moved past these records, so they must be returned.
		t.logger.Warn("a partition cannot be read", "error", passing)
	}
	return records, nil
}

func (s *stream) convert(r *kgo.Record) connect.SourceRecord {
	out := connect.SourceRecord{Position: connect.Position{Partition: s.position, Offset: sourceOffset(r, s.topicID)}}
	if r.Attrs.IsControl() {
		return out
	}
	out.Record = connect.Record{Topic: s.copy.Topic, Partition: &s.copy.Partition, Key: verbatim(r.Key), Value: verbatim(r.Value), Time: r.Timestamp}
	for _, h := range r.Headers {
		out.Headers = append(out.Headers, connect.Header{Key: h.Key, Value: verbatim(h.Value)})
	}
	return out
}

// maintain does the periodic jobs that are due.
func (t *sourceTask) maintain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	if t.writer != nil && t.writer.due() {
		if err := t.writer.flush(ctx); err != nil {
			return err
		}
	}
	if t.watch.due() {
		if err := t.watchTopics(ctx); err != nil {
			return err
		}
		t.watch.done()
	}
	if t.configs.due() {
		for p := range t.streams {
			// Whoever has a topic's first partition looks after its configs. A fault there is no reason to hold records up.
			if p.Partition == 0 && !t.deleted[p.Topic] {
				if err := t.syncConfigs(ctx, p.Topic, t.excluded); err != nil {
					t.logger.Warn("a topic's configs were not copied", "error", err)
				}
			}
		}
		t.configs.done()
	}
	return nil
}

// watchTopics notices what a consumer would wait out in silence: a source that is down, and a topic that was replaced.
func (t *sourceTask) watchTopics(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchPeriod)
	defer cancel()
	present, err := t.source.describe(ctx, t.topics.Names()...)
	if err != nil {
		return err
	}
	for name, old := range t.topics {
		topic, found := present[name]
		switch {
		case found && old.Partitions == nil:
			return fmt.Errorf("topic %s was missing on the source cluster when this task started, and is there now; restart the task", name)
		case found && topic.ID != old.ID && old.ID != (kadm.TopicID{}):
			return recreated(name)
		case found && t.deleted[name]:
			t.consumer.ResumeFetchTopics(name)
		case !found && !t.deleted[name]:
			t.logger.Warn("a topic was deleted on the source cluster; its copy stays", "topic", name)
			t.consumer.PauseFetchTopics(name)
		}
		t.deleted[name] = !found
	}
	return nil
}

func (t *sourceTask) Written(r connect.SourceRecord, at connect.TopicPartition, offset int64) {
	topic, _ := r.Position.Partition["topic"].(connect.String)
	partition, _ := r.Position.Partition["partition"].(connect.Int64)
	source, _ := r.Position.Offset["offset"].(connect.Int64)
	p := connect.TopicPartition{Topic: string(topic), Partition: int32(partition)}
	// A record that a transform sent elsewhere says nothing about the copy.
	if s := t.streams[p]; t.writer != nil && s != nil && s.copy == at && offset >= 0 {
		t.writer.written(p, int64(source), offset)
	}
}

func (t *sourceTask) Close() (err error) {
	t.consumer.Close()
	if t.writer != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if err = t.writer.flush(ctx); err == nil {
			err = t.writer.await(ctx)
		}
	}
	t.close()
	return err
}
