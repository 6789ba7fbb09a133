package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/topiclog"
)

func (s *source) full() bool {
	return len(s.pending) > maxPendingRecords || s.pendingBytes > maxPendingBytes
}

// advance comes after each poll, and returns once there is room for another.
func (s *source) advance() error {
	due := time.Since(s.committedAt) >= s.interval
	if s.exact {
		if due || s.full() {
			return s.commitTransaction()
		}
		return nil
	}
	if err := s.collect(s.full); err != nil || due {
		// What came before a record that failed need not come again.
		return cmp.Or(err, s.storeOffsets())
	}
	return nil
}

// settle commits all that was polled.
func (s *source) settle() error {
	if s.exact {
		return s.commitTransaction()
	}
	err := s.collect(func() bool { return true })
	return cmp.Or(err, s.storeOffsets())
}

// collect takes acknowledged records off the head of the queue, and waits for them while it must.
func (s *source) collect(must func() bool) error {
	for len(s.pending) > 0 {
		if o := s.pending[0]; o.record != nil {
			if !o.done.Load() && !must() {
				break
			}
			if err := s.producer.await(s.alive, &o.receipt); err != nil {
				return doubt(err)
			}
		}
		s.note(s.pending)
		s.retire()
	}
	return nil
}

// note takes the position of the first of some records, unless the second is about to replace it. That saves making a key for most.
func (s *source) note(rest []*outgoing) {
	p := rest[0].from.Position
	if p.Partition == nil {
		return
	}
	if len(rest) > 1 {
		next := rest[1]
		written := next.record == nil || next.done.Load() && next.err == nil
		if written && next.from.Position.Partition != nil && maps.Equal(p.Partition, next.from.Position.Partition) {
			return
		}
	}
	s.moved[string(convert.MarshalFields(p.Partition))] = p
}

// retire takes the head off the queue, once it is in Kafka for good.
func (s *source) retire() {
	o := s.pending[0]
	s.pending[0], s.pending = nil, s.pending[1:]
	if r := o.record; r != nil {
		s.pendingBytes -= sizeOf(r)
		if tracker, ok := s.plugin.(connect.Tracker); ok {
			tracker.Written(o.from, connect.TopicPartition{Topic: r.Topic, Partition: r.Partition}, r.Offset)
		}
	}
}

func (s *source) storeOffsets() error {
	if s.committedAt = time.Now(); len(s.moved) == 0 {
		return nil
	}
	err := s.writeOffsets(s.offsets.own)
	switch {
	case err == nil:
		return s.announce()
	// Another task's context can end a write too, since they share the store's client.
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled), s.offsets.own.log != nil && topiclog.Passing(err):
		s.logger.Warn("storing offsets failed; the next commit has them too", "error", s.text(err))
		return nil
	}
	return err
}

func (s *source) writeOffsets(to *store) error {
	ctx, cancel := context.WithTimeout(s.alive, s.r.worker.OffsetFlushTimeout)
	defer cancel()
	return to.write(ctx, s.id.Connector, slices.Collect(maps.Values(s.moved)))
}

// announce follows the storing of what has moved.
func (s *source) announce() error {
	if len(s.moved) == 0 {
		return nil
	}
	if s.offsets.own != s.offsets.shared {
		// With this copy, a connector that gives up its own topic does not go back to the start.
		if err := s.writeOffsets(s.offsets.shared); err != nil {
			s.logger.Warn("copying offsets to the worker's store failed", "error", s.text(err))
		}
	}
	s.mu.Lock()
	for key, p := range s.moved {
		if delete(s.stored, key); p.Offset != nil {
			s.stored[key] = convert.MarshalFields(p.Offset)
		}
	}
	s.mu.Unlock()
	positions := slices.Collect(maps.Values(s.moved))
	clear(s.moved)
	committer, ok := s.plugin.(connect.Committer)
	if !ok {
		return nil
	}
	return s.retry(nil, func() error { return committer.Committed(s.alive, positions) })
}

func (s *source) identify(ctx context.Context) error {
	who, err := identityOf(ctx, s.producer.Client)
	if err != nil {
		return doubt(fmt.Errorf("starting the transactions of %s: %w", s.r.transactionalID(s.id), err))
	}
	s.who = &who
	return nil
}

func (s *source) begin() error {
	if !s.exact || s.inTransaction {
		return nil
	}
	s.inTransaction = true
	return doubt(s.producer.BeginTransaction())
}

func (s *source) commitTransaction() error {
	s.committedAt = time.Now()
	for i := range s.pending {
		s.note(s.pending[i:])
	}
	if len(s.moved) > 0 {
		if err := s.begin(); err != nil {
			return err
		}
	}
	if s.inTransaction {
		if err := s.endTransaction(); err != nil {
			return err
		}
	}
	for len(s.pending) > 0 {
		s.retire()
	}
	return s.announce()
}

func (s *source) endTransaction() error {
	records := s.offsets.own.records(s.id.Connector, slices.Collect(maps.Values(s.moved)))
	receipts := make([]*receipt, len(records), len(records)+len(s.pending))
	for i, r := range records {
		receipts[i] = new(receipt)
		s.producer.send(s.alive, r, receipts[i])
	}
	if err := s.producer.Flush(s.alive); err != nil {
		return err
	}
	for _, o := range s.pending {
		if o.record != nil {
			receipts = append(receipts, &o.receipt)
		}
	}
	// The offsets go last, since their error may only be a consequence.
	for _, sent := range slices.Concat(receipts[len(records):], receipts[:len(records)]) {
		if err := s.producer.await(s.alive, sent); err != nil {
			return doubt(err)
		}
	}
	// When a refusal shows that a partition was purged, franz-go takes a new epoch and sends the
	// batch again, and reports nothing. All that was written before is then aborted.
	was := *s.who
	if err := s.identify(s.alive); err != nil {
		return err
	} else if *s.who != was {
		return doubt(errors.New("the transaction was aborted"))
	}
	if err := s.producer.EndTransaction(s.alive, kgo.TryCommit); err != nil {
		return doubt(fmt.Errorf("committing the transaction: %w", err))
	}
	s.inTransaction = false
	return s.identify(s.alive)
}

// abort spares readers the wait for a time-out. After a doubt it leaves the epoch alone, for checkOwner to judge.
func (s *source) abort(cause error) {
	if _, again := errors.AsType[doubtError](cause); again || !s.inTransaction {
		return
	}
	ctx, cancel := context.WithTimeout(s.alive, farewell)
	defer cancel()
	if s.producer.AbortBufferedRecords(ctx) == nil {
		_ = s.producer.EndTransaction(ctx, kgo.TryAbort)
	}
}
