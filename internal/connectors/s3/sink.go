package s3

import (
	"context"
	"errors"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// entryBytes is about what an entry takes apart from its row and directory.
const entryBytes = 128

// entry is a record that is waiting for its cut.
type entry struct {
	row
	dir    string
	offset int64
	// timestamp is Kafka's, and extracted is timestamp.extractor's, in milliseconds.
	timestamp, extracted int64
}

func (e *entry) bytes() int64 { return int64(entryBytes + len(e.dir) + e.size) }

type partition struct {
	id     connect.TopicPartition
	ledger ledger
	queue  []entry
	bytes  int64
	// next is the offset after the last record taken, and newest the greatest timestamp.
	next, newest int64
	// explained is the offset up to which this task has cut, or has logged that another did.
	explained int64
	// scanned is how many of queue are known to belong to the next cut.
	scanned int
	// deadline is when the schedule next writes queue.
	deadline time.Time
}

type sink struct {
	env    connect.SinkEnv
	store  *store
	layout *layout
	format format
	now    func() time.Time

	flushSize, bufferBytes int64
	interval, schedule     time.Duration
	ignoreNulls            bool

	partitions map[connect.TopicPartition]*partition
}

func open(ctx context.Context, env connect.SinkEnv, cfg connect.Config) (connect.Sink, error) {
	if err := validate(ctx, env.Env, cfg); err != nil {
		return nil, err
	}
	for _, key := range []string{"s3.part.size", "s3.part.retries", "s3.retry.backoff.ms", "retry.backoff.ms"} {
		if _, set := cfg[key]; set {
			env.Logger.Warn("a setting has no effect, since objects are uploaded whole and the worker retries", "key", key)
		}
	}
	s := &sink{
		env: env, now: time.Now, partitions: map[connect.TopicPartition]*partition{},
		flushSize: cfg.Int("flush.size"), bufferBytes: cfg.Int("klamm.buffer.bytes"), ignoreNulls: cfg["behavior.on.null.values"] == "ignore",
		interval: cfg.Millis("rotate.interval.ms"), schedule: cfg.Millis("rotate.schedule.interval.ms"),
	}
	var layoutErr, formatErr, storeErr error
	s.layout, layoutErr = newLayout(cfg)
	s.format, formatErr = newFormat(cfg)
	s.store, storeErr = newStore(ctx, cfg)
	if err := errors.Join(layoutErr, formatErr, storeErr); err != nil {
		return nil, err
	}
	return s, nil
}

// Assigned leaves the offsets alone, so that each record that is skipped is first checked against the ledger.
func (s *sink) Assigned(_ context.Context, offsets map[connect.TopicPartition]int64) error {
	for id := range offsets {
		delete(s.partitions, id)
		s.partition(id)
	}
	return nil
}

func (s *sink) Revoked(ids []connect.TopicPartition) {
	for _, id := range ids {
		delete(s.partitions, id)
	}
}

func (s *sink) partition(id connect.TopicPartition) *partition {
	if s.partitions[id] == nil {
		s.partitions[id] = &partition{id: id, ledger: ledger{store: s.store, key: s.layout.ledgerKey(s.env.Connector, id)}}
	}
	return s.partitions[id]
}

func (s *sink) Put(ctx context.Context, records []connect.SinkRecord) error {
	now := s.now()
	for _, r := range records {
		p, timestamp := s.partition(r.Origin), r.Time.UnixMilli()
		if r.Offset < p.next {
			if timestamp > p.newest {
				return p.ledger.foreign(r.Offset)
			}
			continue // This call is a retry.
		}
		if err := s.take(p, r, now); err != nil {
			if err := s.env.Reject(ctx, r, err); err != nil {
				return err
			}
		}
		p.next, p.newest = r.Offset+1, max(p.newest, timestamp)
	}
	return s.Flush(ctx)
}

func (s *sink) take(p *partition, r connect.SinkRecord, now time.Time) (err error) {
	if r.Value.Value == nil {
		if s.ignoreNulls {
			return nil
		}
		return errors.New("the value is null: to skip such records, set behavior.on.null.values=ignore")
	}
	e := entry{offset: r.Offset, timestamp: r.Time.UnixMilli()}
	if s.interval > 0 || s.layout.pattern != nil {
		if e.extracted, err = s.layout.extract(r.Record, now); err != nil {
			return err
		}
	}
	if e.dir, err = s.layout.directory(r, e.extracted); err != nil {
		return err
	}
	if err = checkKey(s.layout.key(e.dir, p.id, e.offset)+s.format.extension(), s.layout.delim); err != nil {
		return err
	}
	if e.row, err = s.format.encode(r.Value); err != nil {
		return err
	}
	if len(p.queue) == 0 && s.schedule > 0 {
		p.deadline = nextOnSchedule(now.In(s.layout.zone), s.schedule)
	}
	p.queue, p.bytes = append(p.queue, e), p.bytes+e.bytes()
	return nil
}

func (s *sink) Held() map[connect.TopicPartition]int64 {
	held := map[connect.TopicPartition]int64{}
	for id, p := range s.partitions {
		if len(p.queue) > 0 {
			held[id] = p.queue[0].offset
		}
	}
	return held
}

func (s *sink) Close() error {
	clear(s.partitions)
	return nil
}
