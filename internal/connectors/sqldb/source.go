package sqldb

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/connect"
)

const maxBatchBytes = 4 << 20

// source reads in a goroutine, since a query may outlast many polls. That is at most one batch ahead.
type source struct {
	*sourceConfig
	env     connect.SourceEnv
	readers []*reader
	results chan result
	stop    context.CancelFunc
	stopped chan struct{}

	// These belong to the goroutine.
	db    database
	batch []connect.SourceRecord
	bytes int
}

type result struct {
	records []connect.SourceRecord
	err     error
}

func openSource(ctx context.Context, env connect.SourceEnv, cfg connect.Config) (connect.Source, error) {
	c, err := newSourceConfig(cfg)
	if err != nil {
		return nil, err
	}
	names := []tableName{{}}
	if c.query == "" {
		if err := json.Unmarshal([]byte(cfg[taskTables]), &names); err != nil {
			return nil, fmt.Errorf("the task's config lacks its tables; restart the connector: %w", err)
		}
	}
	s := &source{sourceConfig: c, env: env, results: make(chan result), stopped: make(chan struct{})}
	for _, name := range names {
		candidates := partitions(c.target.database, name)
		r := &reader{sourceConfig: c, name: name, partition: candidates[0]}
		if r.done, err = storedMark(ctx, env, candidates); err != nil {
			return nil, err
		}
		s.readers = append(s.readers, r)
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	go s.run(ctx)
	return s, nil
}

func (s *source) run(ctx context.Context) {
	defer close(s.stopped)
	defer s.disconnect()
	for {
		for _, r := range s.readers {
			// The worker's pause after an error holds this back, as it does not take the next.
			for err := s.read(ctx, r); err != nil; err = s.read(ctx, r) {
				if s.deliver(ctx, result{err: err}) != nil || !isPassing(err) {
					return
				}
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.interval):
		}
	}
}

// read runs a reader's query, and delivers what it got even if it fails.
func (s *source) read(ctx context.Context, r *reader) (err error) {
	defer func() {
		// The worker cannot catch a panic in this goroutine.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if err := s.connect(ctx); err != nil {
		return err
	}
	err = r.read(ctx, s.db, func(record connect.SourceRecord, bytes int) error {
		if s.batch, s.bytes = append(s.batch, record), s.bytes+bytes; len(s.batch) < s.batchRows && s.bytes < maxBatchBytes {
			return nil
		}
		return s.flush(ctx)
	})
	if stopping := s.flush(ctx); err == nil {
		return stopping
	}
	s.disconnect()
	if r.inspected = (time.Time{}); r.query != "" {
		return fmt.Errorf("reading the query: %w", err)
	}
	if !isPassing(err) && s.connect(ctx) == nil {
		if t, unknown := describeColumns(ctx, s.db, r.name); unknown == nil && len(t.columns) == 0 {
			s.env.Logger.Warn("a table is gone", "table", r.name.String(), "cause", err)
			return nil // Refresh takes it from this task.
		}
	}
	return fmt.Errorf("reading table %q: %w", r.name, err)
}

func (s *source) connect(ctx context.Context) (err error) {
	if s.db == nil {
		s.db, err = s.target.open(ctx)
	}
	return err
}

func (s *source) disconnect() {
	if s.db != nil {
		s.db.close()
		s.db = nil
	}
}

func (s *source) flush(ctx context.Context) error {
	if len(s.batch) == 0 {
		return nil
	}
	batch := s.batch
	s.batch, s.bytes = nil, 0
	return s.deliver(ctx, result{records: batch})
}

func (s *source) deliver(ctx context.Context, r result) error {
	select {
	case s.results <- r:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *source) Poll(ctx context.Context) ([]connect.SourceRecord, error) {
	select {
	case r := <-s.results:
		return r.records, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(time.Second / 2):
		return nil, nil
	}
}

func (s *source) Close() error {
	s.stop()
	<-s.stopped
	return nil
}
