package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/partitioner"
)

const (
	// maxRoundBytes keeps any batch under a broker's default limit of 1 MiB.
	maxRoundBytes = 1_000_000
	// These bound what the batch format adds to each record and header.
	recordOverheadBytes = 32
	headerOverheadBytes = 8
)

// numberedRecord is a record and the input line that it came from.
type numberedRecord struct {
	*kgo.Record
	line int64
	err  error // The result of the latest attempt.
}

// recordSender writes records in rounds: it sends what has gathered, and waits
// for every answer before it sends more. A broker refuses whole batches, so
// with later batches in flight, one bad record would take good ones before it
// along and let others after it through. With rounds, a refusal can be traced
// to one line, and everything before that line still written.
type recordSender struct {
	cluster *cluster
	client  *kgo.Client
	retries *retryWatcher
	gate    roundGate

	round      []numberedRecord
	roundBytes int
	limitBytes int // Shrinks to fit the topic's max.message.bytes.
}

func newRecordSender(c *cluster, topic string, options []kgo.Opt) (*recordSender, error) {
	s := &recordSender{cluster: c, retries: &retryWatcher{}, limitBytes: maxRoundBytes}
	var err error
	s.client, err = c.newClient(append(options,
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(partitioner.New(64<<10, false)),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(maxRoundBytes/recordOverheadBytes+1),
		kgo.ProducerBatchMaxBytes(maxLineBytes+maxRoundBytes), // What is too large is for the broker to say.
		kgo.WithLogger(s.retries),
		kgo.WithHooks(&s.gate),
	)...)
	return s, err
}

func (s *recordSender) close() { s.client.Close() }

// add queues a record, first sending the round if the record would overfill it.
func (s *recordSender) add(ctx context.Context, record *kgo.Record, line int64) error {
	size := encodedBytes(record)
	if s.roundBytes+size > s.limitBytes {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	s.round = append(s.round, numberedRecord{Record: record, line: line})
	s.roundBytes += size
	return nil
}

// encodedBytes is at least what the record takes up in an uncompressed batch.
func encodedBytes(record *kgo.Record) int {
	size := recordOverheadBytes + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += headerOverheadBytes + len(header.Key) + len(header.Value)
	}
	return size
}

// flush writes the queued records, even if ctx has been cancelled. They leave
// the queue whatever the result.
func (s *recordSender) flush(ctx context.Context) error {
	round := s.round
	s.round, s.roundBytes = nil, 0
	return s.deliver(context.WithoutCancel(ctx), round)
}

// deliver writes records, halving any that are refused together until the
// first that is refused alone has been found.
func (s *recordSender) deliver(ctx context.Context, records []numberedRecord) error {
	failed, err := s.attempt(ctx, records)
	if err != nil || len(failed) == 0 {
		return err
	}
	first := failed[0]
	if len(failed) == 1 || !blamesRecords(first.err) {
		return lineError{first.line, explainRefusal(first.Record, first.err)}
	}
	if errors.Is(first.err, kerr.MessageTooLarge) {
		refusedBytes := 0
		for _, record := range failed {
			refusedBytes += encodedBytes(record.Record)
		}
		s.limitBytes = min(s.limitBytes, refusedBytes/2)
	}
	half := len(failed) / 2
	if err := s.deliver(ctx, failed[:half]); err != nil {
		return err
	}
	return s.deliver(ctx, failed[half:])
}

// attempt sends records once and returns those that failed, in order. The
// client's own delivery time-out is of no use here: it counts from a record's
// timestamp, which may be years old.
func (s *recordSender) attempt(ctx context.Context, records []numberedRecord) ([]numberedRecord, error) {
	if len(records) == 0 {
		return nil, nil
	}
	s.retries.reset()
	s.gate.shut(records)
	var answers sync.WaitGroup
	answers.Add(len(records))
	for i := range records {
		s.client.Produce(ctx, records[i].Record, func(record *kgo.Record, err error) {
			s.gate.settle(record)
			records[i].err = err
			answers.Done()
		})
	}

	flushCtx, cancel := context.WithTimeout(ctx, s.cluster.timeout)
	defer cancel()
	if err := s.client.Flush(flushCtx); err != nil {
		return nil, s.timedOut(ctx, records[0].line, records[len(records)-1].line)
	}
	answers.Wait()

	var failed []numberedRecord
	for _, record := range records {
		if record.err != nil {
			// The client leaves its own state in a record, so each try needs a new one.
			record.Record = &kgo.Record{
				Topic: record.Topic, Key: record.Key, Value: record.Value, Headers: record.Headers,
				Timestamp: record.Timestamp, Partition: record.Partition,
			}
			failed = append(failed, record)
		}
	}
	return failed, nil
}

// timedOut finds the best available reason why the lines got no answer.
func (s *recordSender) timedOut(ctx context.Context, first, last int64) error {
	// The producer may have failed before it dialled any broker that it could name.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	cause := cmp.Or(s.cluster.checkAdvertised(ctx), s.cluster.dials.Failure())
	if code := s.retries.latest(); cause == nil && code != "" {
		cause = fmt.Errorf("the broker kept answering %s for %s", code, s.cluster.timeout)
	}
	cause = cmp.Or(cause, s.cluster.Explain(context.DeadlineExceeded))

	lines := "this line"
	if last > first {
		lines = fmt.Sprintf("lines %d to %d", first, last)
	}
	return lineError{first, unansweredError{cause, lines}}
}

// unansweredError is a write whose fate is unknown.
type unansweredError struct {
	cause error
	lines string
}

func (e unansweredError) Unwrap() error { return e.cause }

func (e unansweredError) Error() string {
	return fmt.Sprintf("%v; %s may or may not have been written", e.cause, e.lines)
}

// blamesRecords reports whether err means that a batch was left unwritten
// because of something in it.
func blamesRecords(err error) bool {
	for _, code := range []error{
		kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.CorruptMessage,
	} {
		if errors.Is(err, code) {
			return true
		}
	}
	return false
}

// explainRefusal supplies the likely cause, since the client library discards
// the message in a broker's answer to a write.
func explainRefusal(record *kgo.Record, err error) error {
	var message string
	switch {
	case errors.Is(err, kerr.MessageTooLarge):
		message = fmt.Sprintf("a record of %d bytes is over the topic's limit; raise max.message.bytes with 'klamm topic alter'",
			len(record.Key)+len(record.Value))
	case errors.Is(err, kerr.InvalidTimestamp):
		message = fmt.Sprintf("the timestamp %s is further from now than the topic's message.timestamp.before.max.ms or message.timestamp.after.max.ms allows",
			record.Timestamp.UTC().Format(timeLayout))
	case errors.Is(err, kerr.InvalidRecord) && record.Key == nil:
		message = "the record has no key, which a compacted topic requires; give one with --key, --key-separator or --json"
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		message = "the topic no longer exists"
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed): // The latter if no topic may be written.
		message = fmt.Sprintf("writing to topic %q needs an ACL, as from 'klamm acl add --producer'", record.Topic)
	}
	return fmt.Errorf("refused: %w", admin.WithMessage(err, message))
}
