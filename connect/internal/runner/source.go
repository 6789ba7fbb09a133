package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/topiclog"
)

// creation is how long a broker may take to create a topic by itself before the task's status tells of it.
const creation = 2 * time.Second

// source is one opening of a source task, which starts from the committed offsets and has its own producer.
type source struct {
	*task
	pipe     *pipe
	producer *producer
	offsets  *offsets
	plugin   connect.Source
	// exact says that records go in transactions, inTransaction that one is open, and who is the producer as last known.
	exact, inTransaction bool
	who                  *identity
	interval             time.Duration
	committedAt          time.Time
	// pending is in the order of the polls, and moved has the positions that come before it and are not stored.
	pending      []*outgoing
	pendingBytes int
	moved        map[string]connect.Position
	made         map[string]bool

	mu sync.Mutex
	// stored is what SourceEnv.Offset gives, by canonical partition.
	stored map[string][]byte
}

// outgoing has no record in its receipt if only its position counts.
type outgoing struct {
	from connect.SourceRecord
	receipt
}

func (t *task) runSource() error {
	pipe, err := t.newPipe()
	if err != nil {
		return err
	}
	defer pipe.tellSkipped()
	var b backoff
	for pause := time.Duration(0); ; {
		if err := t.rest(pause, nil); err != nil {
			return err
		}
		s := &source{task: t, pipe: pipe, exact: t.r.worker.ExactlyOnce, moved: map[string]connect.Position{}, made: map[string]bool{}}
		began := time.Now()
		err := s.session()
		if _, again := errors.AsType[doubtError](err); !again || t.stopping() {
			return err
		}
		if s.who != nil {
			if err := t.checkOwner(*s.who, err); err != nil {
				return err
			}
		}
		if time.Since(began) > time.Minute {
			b = backoff{}
		}
		pause = t.trouble(&b, fmt.Errorf("starting again from the committed offsets: %w", err))
	}
}

func (s *source) session() (err error) {
	var defaults, fixed []kgo.Opt
	s.interval = s.r.worker.OffsetFlushInterval
	if s.exact {
		s.interval = s.transactionInterval()
		if err := s.hook(s.r.hooks.BeforeSource); err != nil {
			return err
		}
		defaults = []kgo.Opt{kgo.TransactionTimeout(transactionTimeout + s.interval)}
		fixed = []kgo.Opt{kgo.TransactionalID(s.r.transactionalID(s.id))}
	}
	if s.producer, err = s.newProducer(defaults, fixed...); err != nil {
		return err
	}
	defer s.producer.Close()
	if s.exact {
		// This ends the last instance's transaction, and so comes before the offsets are read.
		if err := s.identify(s.wanted); err != nil {
			return err
		}
		if err := s.hook(s.r.hooks.AfterInit); err != nil {
			return err
		}
		defer func() { s.abort(err) }()
	}
	if s.offsets, err = s.r.openOffsets(s.wanted, s.id.Connector, s.bound.Config); err != nil {
		return err
	}
	defer s.offsets.close()
	s.stored = s.offsets.snapshot()
	env := connect.SourceEnv{Env: s.bound.Env(s.id.Task), Offset: s.offset}
	if err := s.open(func(ctx context.Context) (err error) {
		s.plugin, err = s.bound.Source.Open(ctx, env, s.bound.Config)
		return err
	}); err != nil {
		return err
	}
	defer s.release(s.plugin.Close)
	s.committedAt = time.Now()
	return s.loop()
}

// transactionInterval is 0 for a transaction in each poll.
func (s *source) transactionInterval() time.Duration {
	switch cfg := s.bound.Config; {
	case cfg["transaction.boundary"] != "interval":
		return 0
	case cfg["transaction.boundary.interval.ms"] != "":
		return cfg.Millis("transaction.boundary.interval.ms")
	}
	return s.r.worker.OffsetFlushInterval
}

func (s *source) hook(call func(context.Context, TaskID) error) error {
	if call == nil {
		return nil
	}
	return s.retry(nil, func() error { return retryIfPassing(call(s.wanted, s.id)) })
}

func retryIfPassing(err error) error {
	if topiclog.Passing(err) {
		return connect.Retry(err)
	}
	return err
}

func (s *source) offset(_ context.Context, partition connect.Fields) (connect.Fields, error) {
	key := string(convert.MarshalFields(partition))
	s.mu.Lock()
	defer s.mu.Unlock()
	return parseOffset(key, s.stored[key])
}

func (s *source) loop() error {
	var b backoff
	s.report(Running, "")
	for !s.stopping() {
		if s.paused.Load() {
			if err := s.settleAndRest(0); err != nil {
				return err
			}
			s.report(Running, "")
		}
		s.tidy(s.pipe)
		records, cause := s.plugin.Poll(s.wanted)
		if err := s.write(records); err != nil {
			return s.salvage(err)
		}
		var err error
		switch {
		case s.stopping():
		case isRetry(cause):
			err = s.settleAndRest(s.trouble(&b, cause))
		case cause != nil:
			err = s.salvage(cause)
		default:
			b = backoff{}
			s.report(Running, "")
			err = s.advance()
		}
		if err != nil {
			return err
		}
	}
	return s.settle()
}

func (s *source) settleAndRest(pause time.Duration) error {
	if err := s.settle(); err != nil {
		return err
	}
	return s.rest(pause, nil)
}

// salvage commits what came before a failure, so that a restart does not repeat it. A transaction is all or nothing.
func (s *source) salvage(cause error) error {
	if !s.exact {
		if err := s.settle(); err != nil {
			s.logger.Warn("storing the last offsets failed", "error", s.text(err))
		}
	}
	return cause
}

func (s *source) write(records []connect.SourceRecord) error {
	batch := make([]outgoing, len(records))
	for i := range records {
		o := &batch[i]
		o.from = records[i]
		r, err := s.pipe.encode(&o.from, s.producer.fits)
		if err != nil {
			return err
		}
		if r != nil {
			if err := s.prepare(r.Topic); err != nil {
				return err
			}
			s.pendingBytes += sizeOf(r)
			s.producer.send(s.alive, r, &o.receipt)
		}
		s.pending = append(s.pending, o)
	}
	return nil
}

// prepare comes before each record.
func (s *source) prepare(topic string) error {
	if !s.made[topic] {
		if spec, ok := s.bound.TopicCreation.For(topic); ok {
			if err := s.create(topiclog.Spec(spec)); err != nil {
				return err
			}
		} else if !s.exact {
			if err := s.awaitTopic(topic); err != nil {
				return err
			}
		}
		s.made[topic] = true
	}
	s.use(topic)
	return s.begin()
}

// awaitTopic holds the task up while a topic is missing. Otherwise its record would fail
// after later ones had reached their topics, and those would be repeated with each try.
func (s *source) awaitTopic(topic string) error {
	return s.retry(nil, func() error {
		ctx, cancel := context.WithTimeout(s.wanted, creation)
		defer cancel()
		if err := topiclog.Await(ctx, s.producer.Client, topic); err != nil && (ctx.Err() != nil || topiclog.Passing(err)) {
			return connect.Retry(fmt.Errorf("waiting for a topic, which you or topic.creation.* may have to create: %w", err))
		}
		return nil // The producer tells of any other refusal.
	})
}
