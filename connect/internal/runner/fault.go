package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/connect/internal/topiclog"
	"github.com/klamm-io/klamm/internal/partitioner"
)

// stage is where a record failed, by its name in Kafka.
type stage string

const (
	stageKey       stage = "KEY_CONVERTER"
	stageValue     stage = "VALUE_CONVERTER"
	stageHeader    stage = "HEADER_CONVERTER"
	stageTransform stage = "TRANSFORMATION"
	stagePut       stage = "TASK_PUT"
	stageProduce   stage = "KAFKA_PRODUCE"
)

const (
	// skipsPerSecond is how many skipped records get a line of their own in the log.
	skipsPerSecond = 10
	// maxReasonBytes keeps an error's text from making a dead letter too large.
	maxReasonBytes = 4 << 10
)

// faultError is the failure of one record, which is either consumed or polled. It
// does not unwrap, since a cause that was marked with connect.Retry has had its tries.
type faultError struct {
	stage    stage
	class    string
	cause    error
	consumed *kgo.Record
	polled   *connect.SourceRecord
}

func (f *faultError) Error() string {
	return fmt.Sprintf("the record %s failed in %s: %v", f.place(), f.stage, f.cause)
}

func (f *faultError) place() string {
	if r := f.consumed; r != nil {
		return fmt.Sprintf("at offset %d of %s-%d", r.Offset, r.Topic, r.Partition)
	}
	p := f.polled.Position
	return fmt.Sprintf("for the topic %s at %s of %s", f.polled.Topic, convert.MarshalFields(p.Offset), convert.MarshalFields(p.Partition))
}

// tolerate returns nil if the task may go on without the record.
func (p *pipe) tolerate(f *faultError) error {
	t, policy := p.task, &p.task.bound.Errors
	if policy.Log {
		details := []any{"error", t.text(f), "class", f.class}
		if policy.LogMessages && f.consumed != nil {
			details = append(details, "record", t.bound.Scrub(fmt.Sprintf("key %.1000q, value %.1000q", f.consumed.Key, f.consumed.Value)))
		} else if policy.LogMessages {
			details = append(details, "record", t.bound.Scrub(fmt.Sprintf("key %.1000q, value %.1000q", fmt.Sprint(f.polled.Key.Value), fmt.Sprint(f.polled.Value.Value))))
		}
		t.logger.Error("a record failed", details...)
	}
	switch {
	case !policy.TolerateAll:
		return f
	case p.letters != nil:
		p.letters.send(f)
	case !policy.Log:
		p.logSkipped(f)
	}
	return nil
}

// skipLog keeps a flood of bad records from flooding the log.
type skipLog struct {
	since                time.Time
	lines, untold, total int
	// first and last are the places of the untold.
	first, last string
}

func (p *pipe) logSkipped(f *faultError) {
	p.tellSkippedIfDue()
	s := &p.skipped
	if s.total++; s.lines < skipsPerSecond {
		s.lines++
		p.task.logger.Warn("skipping a record, as errors.tolerance allows", "error", p.task.text(f), "total", s.total)
		return
	}
	if s.last = f.place(); s.untold == 0 {
		s.first = s.last
	}
	s.untold++
}

func (p *pipe) tellSkippedIfDue() {
	if time.Since(p.skipped.since) >= time.Second {
		p.tellSkipped()
	}
}

func (p *pipe) tellSkipped() {
	s, scrub := &p.skipped, p.task.bound.Scrub
	if s.untold > 0 {
		p.task.logger.Warn("skipped more records, as errors.tolerance allows", "count", s.untold, "first", scrub(s.first), "last", scrub(s.last), "total", s.total)
	}
	*s = skipLog{since: time.Now(), total: s.total}
}

// deadLetters writes a sink's failed records to their topic. Its await and close take a nil receiver.
type deadLetters struct {
	task     *task
	producer *producer
	pending  []*receipt
}

func (t *task) openDeadLetters() (*deadLetters, error) {
	policy := &t.bound.Errors
	if policy.DeadLetterTopic == "" {
		return nil, nil
	}
	if err := t.create(topiclog.Spec{Name: policy.DeadLetterTopic, Partitions: 1, Replicas: policy.DeadLetterReplicas}); err != nil {
		return nil, fmt.Errorf("errors.deadletterqueue.topic.name and errors.deadletterqueue.topic.replication.factor: %w", err)
	}
	producer, err := t.newProducer([]kgo.Opt{kgo.UnknownTopicRetries(-1)})
	return &deadLetters{task: t, producer: producer}, err
}

// create makes a topic if it is missing, and waits for the cluster.
func (t *task) create(spec topiclog.Spec) error {
	admin, err := t.r.dial(t.alive, settings.Admin, t.bound.Config, nil)
	if err != nil {
		return err
	}
	defer admin.Close()
	return t.retry(nil, func() error { return retryIfPassing(topiclog.Create(t.alive, admin, spec)) })
}

func (d *deadLetters) send(f *faultError) {
	t, r := d.task, f.consumed
	letter := &kgo.Record{
		Topic: t.bound.Errors.DeadLetterTopic, Partition: partitioner.Any, Key: r.Key, Value: r.Value, Headers: slices.Clone(r.Headers),
	}
	if r.Timestamp.UnixMilli() >= 0 {
		letter.Timestamp = r.Timestamp
	}
	if t.bound.Errors.DeadLetterHeaders {
		root := f.cause
		for errors.Unwrap(root) != nil {
			root = errors.Unwrap(root)
		}
		for _, h := range [][2]string{
			{"topic", r.Topic}, {"partition", strconv.Itoa(int(r.Partition))}, {"offset", strconv.FormatInt(r.Offset, 10)},
			{"connector.name", t.id.Connector}, {"task.id", strconv.Itoa(t.id.Task)}, {"stage", string(f.stage)}, {"class.name", f.class},
			{"exception.class.name", fmt.Sprintf("%T", root)}, {"exception.message", t.text(f.cause)}, {"exception.stacktrace", t.text(f)},
		} {
			letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: "__connect.errors." + h[0], Value: []byte(h[1][:min(len(h[1]), maxReasonBytes)])})
		}
	}
	sent := new(receipt)
	if err := d.producer.fits(letter); err != nil {
		sent.record, sent.err = letter, fmt.Errorf("%w; %w", err, f)
		sent.done.Store(true)
	} else {
		d.producer.send(t.alive, letter, sent)
	}
	d.pending = append(d.pending, sent)
}

// await returns nil once Kafka has all that was sent. A letter that it refuses fails the task, since its record would be lost.
func (d *deadLetters) await(ctx context.Context) error {
	if d == nil {
		return nil
	}
	for _, sent := range d.pending {
		if err := d.producer.await(ctx, sent); err != nil {
			return fmt.Errorf("a dead letter was not written: %w", err)
		}
	}
	d.pending = nil
	return nil
}

func (d *deadLetters) close() {
	if d != nil {
		d.producer.Close()
	}
}
