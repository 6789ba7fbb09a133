package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/queue/deadletter/header"
)

// missingOriginalError is why a letter's record cannot be sent back, now or later.
type missingOriginalError struct{ error }

// restore returns the record that a letter stands for, or nil if it is not a letter of this queue.
func (r *redrive) restore(ctx context.Context, letter *kgo.Record) (*kgo.Record, error) {
	added := map[string]string{}
	var own []kgo.RecordHeader
	for _, h := range letter.Headers {
		if header.Added(h.Key) {
			added[h.Key] = string(h.Value) // The broker's come last, and so win.
		} else {
			own = append(own, h)
		}
	}
	if added[header.Group] != r.queue {
		return nil, ctx.Err()
	}
	partition, partitionErr := strconv.ParseInt(added[header.Partition], 10, 32)
	offset, offsetErr := strconv.ParseInt(added[header.Offset], 10, 64)
	tp := admin.TopicPartition{Topic: added[header.Topic], Partition: int32(partition)}
	if partitionErr != nil || offsetErr != nil || offset < 0 || tp.Topic == "" {
		return nil, missingOriginalError{errors.New("its headers do not say where it came from")}
	}
	topic, err := r.logs.topic(ctx, tp.Topic)
	if _, deleted := errors.AsType[admin.MissingTopicError](err); deleted {
		return nil, missingOriginalError{err}
	} else if err != nil {
		return nil, err
	}
	if err := admin.CheckPartition(tp, len(topic.Partitions)); err != nil {
		return nil, missingOriginalError{err}
	}
	record := &kgo.Record{Topic: tp.Topic, Partition: tp.Partition, Key: letter.Key, Value: letter.Value, Headers: own}
	// Kafka does not mark a letter without a copy, so any that is empty may be one.
	if _, omitted := added[header.Omitted]; omitted || letter.Key == nil && letter.Value == nil && len(own) == 0 {
		original, err := r.logs.record(ctx, tp, offset)
		if err != nil {
			return nil, err
		}
		record.Key, record.Value, record.Headers = original.Key, original.Value, original.Headers
	}
	return record, ctx.Err()
}

// logReader reads partitions at any offset, one fetch at a time.
type logReader struct {
	cluster *cluster
	topics  kadm.TopicDetails
	// The latest fetch for record, since dead letters tend to come from neighbours.
	held   []*kgo.Record
	heldOf admin.TopicPartition
}

func (l *logReader) topic(ctx context.Context, name string) (kadm.TopicDetail, error) {
	if _, known := l.topics[name]; !known {
		ctx, cancel := context.WithTimeout(ctx, l.cluster.timeout)
		defer cancel()
		details, err := l.cluster.Topics(ctx, name)
		if err != nil {
			return kadm.TopicDetail{}, err
		}
		l.topics[name] = details[name]
	}
	return l.topics[name], nil
}

// read returns the records from offset, and a higher offset to go on from.
func (l *logReader) read(ctx context.Context, tp admin.TopicPartition, offset int64, committed bool) (records []*kgo.Record, next int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.cluster.timeout)
	defer cancel()
	err = admin.Retry(ctx, func() error {
		topic, err := l.topic(ctx, tp.Topic)
		if err != nil {
			return err
		}
		records, next, err = l.cluster.FetchOnce(ctx, topic.Partitions[tp.Partition].Leader, topic.ID, tp, offset, committed)
		if err == nil && next <= offset {
			err = kerr.OffsetNotAvailable // A new leader's high watermark may be behind.
		}
		if err == nil {
			return nil
		}
		delete(l.topics, tp.Topic)
		if _, coded := errors.AsType[*kerr.Error](err); !coded && ctx.Err() == nil {
			return admin.LostCoordinatorError{Cause: l.cluster.Explain(err)} // As worth a retry: the partition gets another leader.
		}
		return l.cluster.Explain(err)
	})
	if err != nil {
		return nil, offset, fmt.Errorf("cannot read %s at offset %d: %w", tp, offset, err)
	}
	return slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Attrs.IsControl() }), next, nil
}

// record returns the record at just this offset.
func (l *logReader) record(ctx context.Context, tp admin.TopicPartition, offset int64) (*kgo.Record, error) {
	find := func() (int, bool) {
		return slices.BinarySearchFunc(l.held, offset, func(r *kgo.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	}
	if i, found := find(); found && l.heldOf == tp {
		return l.held[i], nil
	}
	var err error
	l.heldOf = tp
	if l.held, _, err = l.read(ctx, tp, offset, false); err != nil && !errors.Is(err, kerr.OffsetOutOfRange) {
		return nil, err
	}
	if i, found := find(); found {
		return l.held[i], nil
	}
	return nil, missingOriginalError{fmt.Errorf("it has no copy of its record, and offset %d of %s no longer exists", offset, tp)}
}
