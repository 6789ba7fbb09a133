package run

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/task"
)

const (
	// deadLetterHeader starts the names that KIP-1034 gives.
	deadLetterHeader = "__streams.errors."
	// maxReasonBytes keeps an error's text from making a dead letter too large.
	maxReasonBytes = 4 << 10
)

func (u *unit) onFault(f *task.FaultError) error {
	s, policy := u.s, u.s.cfg.OnProcessError
	if f.Decoding {
		policy = s.cfg.OnDecodeError
	}
	switch {
	case s.ctx.Err() != nil:
		return f // The record may have failed only because its context ended.
	case policy != DeadLetter:
		return s.skip(f, policy, &u.tally)
	}
	u.tally.deadLetters++
	letter, partitions := deadLetter(f, s.cfg.DeadLetterTopic), s.topics.Count(s.cfg.DeadLetterTopic)
	if u.task.Fits(task.SizeOf(letter.Key, letter.Value, letter.Headers)) != nil {
		// Its headers still say where the record is.
		letter.Key, letter.Value = nil, nil
		letter.Headers = append(letter.Headers[len(f.Record.Headers):], kgo.RecordHeader{Key: deadLetterHeader + "omitted", Value: []byte("true")})
	}
	if letter.Partition = u.id.Partition % partitions; letter.Key != nil {
		letter.Partition = task.PartitionOf(letter.Key, partitions)
	}
	return u.send(letter)
}

// skip goes on without a record, unless the policy is Fail.
func (s *session) skip(f *task.FaultError, policy Policy, count *tally) error {
	if policy == Fail {
		return f
	}
	count.skipped++
	s.cfg.Logger.Warn("skipping a record", "error", f)
	return nil
}

// deadLetter has the time of its writing, so that the topic's retention starts then.
func deadLetter(f *task.FaultError, topic string) *kgo.Record {
	r := f.Record
	letter := &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: slices.Clone(r.Headers)}
	add := func(name, value string) {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: deadLetterHeader + name, Value: []byte(value[:min(len(value), maxReasonBytes)])})
	}
	kind := "processing"
	if f.Decoding {
		kind = "decoding"
	}
	message, stack, panicked := strings.Cut(f.Err.Error(), "\ngoroutine ")
	add("exception", kind)
	add("message", message)
	if panicked {
		add("stacktrace", "goroutine "+stack)
	}
	if r.Topic != "" {
		add("topic", r.Topic)
		add("partition", fmt.Sprint(r.Partition))
		add("offset", strconv.FormatInt(r.Offset, 10))
	}
	return letter
}
