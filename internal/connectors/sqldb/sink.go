package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// tableMemory is how long what is known of a table is trusted, if no error casts doubt on it.
const tableMemory = time.Minute

type sink struct {
	*sinkConfig
	env connect.SinkEnv
	// db is nil until it is needed, and after an error.
	db        database
	traits    traits
	tables    map[tableName]*table
	described time.Time
}

// refusal is a record that cannot be written.
type refusal struct {
	record *connect.SinkRecord
	cause  error
}

// Put writes all its records in one transaction, so repeating it writes nothing twice unless the answer to COMMIT was lost.
func (s *sink) Put(ctx context.Context, records []connect.SinkRecord) (err error) {
	if len(records) == 0 {
		return nil
	}
	defer func() {
		if err != nil {
			_ = s.Close()
		}
	}()
	if s.db == nil {
		if s.db, err = s.target.open(ctx); err != nil {
			return err
		}
		s.traits, s.described = s.db.traits(), time.Time{}
	}
	if err = s.attempt(ctx, records, false); err == nil || isPassing(err) {
		return err
	}
	if _, err = s.db.exec(ctx, "ROLLBACK"); err != nil {
		return err
	}
	return s.attempt(ctx, records, true)
}

// attempt gives up at the first refusal, unless it is careful. Then it looks at the tables
// anew, writes the records in their order, and finds each one that is refused.
func (s *sink) attempt(ctx context.Context, records []connect.SinkRecord, careful bool) error {
	if careful || time.Since(s.described) > tableMemory {
		s.tables, s.described = map[tableName]*table{}, time.Now()
	}
	// Tables are changed before the transaction, since MySQL would commit it.
	rows, shapes := make([]*row, 0, len(records)), map[string]*shape{}
	var refused []refusal
	for i := range records {
		switch r, err := s.prepare(ctx, &records[i], shapes); {
		case careful && isRefused(err):
			refused = append(refused, refusal{&records[i], err})
		case err != nil:
			return err
		case r != nil:
			rows = append(rows, r)
		}
	}
	if _, err := s.db.exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if careful && s.target.postgres {
		if _, err := s.db.exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE"); err != nil {
			return err
		}
	}
	for _, st := range plan(rows, limits{s.batchSize, min(maxStatementBytes, s.traits.maxRowBytes/2)}, !careful) {
		var err error
		if careful {
			err = s.isolate(ctx, st.rows, &refused)
		} else {
			err = s.send(ctx, st.rows)
		}
		if err != nil {
			return err
		}
	}
	// Before the commit: if a refusal fails the task, its restart finds none of these rows written.
	slices.SortStableFunc(refused, func(a, b refusal) int { return cmp.Compare(a.record.Offset, b.record.Offset) })
	for _, r := range refused {
		if err := s.env.Reject(ctx, *r.record, r.cause); err != nil {
			return err
		}
	}
	_, err := s.db.exec(ctx, "COMMIT")
	return err
}

// isolate writes all the rows that the database takes, by halving those that it does not.
func (s *sink) isolate(ctx context.Context, rows []*row, refused *[]refusal) error {
	if _, err := s.db.exec(ctx, "SAVEPOINT part"); err != nil {
		return err
	}
	cause := s.send(ctx, rows)
	if cause != nil {
		if !isRefused(cause) {
			return cause
		}
		if _, err := s.db.exec(ctx, "ROLLBACK TO SAVEPOINT part"); err != nil {
			return err
		}
	}
	if _, err := s.db.exec(ctx, "RELEASE SAVEPOINT part"); err != nil || cause == nil {
		return err
	}
	if len(rows) == 1 {
		*refused = append(*refused, refusal{rows[0].record, cause})
		return nil
	}
	if err := s.isolate(ctx, rows[:len(rows)/2], refused); err != nil {
		return err
	}
	return s.isolate(ctx, rows[len(rows)/2:], refused)
}

func (s *sink) send(ctx context.Context, rows []*row) error {
	sh := rows[0].shape
	sql, args := render(s.db, sh.action, rows)
	matched, err := s.db.exec(ctx, sql, args...)
	if err == nil && matched == 0 && sh.action == patch {
		s.env.Logger.Warn("a new row lacks a value that its change event left out", "table", sh.table.name.String(), "offset", rows[0].record.Offset)
		sql, args = render(s.db, insert, rows)
		_, err = s.db.exec(ctx, sql, args...)
	}
	if err != nil {
		return fmt.Errorf("writing to table %q: %w", sh.table.name, err)
	}
	return nil
}

// Flush has nothing to do, since each Put commits.
func (s *sink) Flush(context.Context) error { return nil }

func (s *sink) Close() error {
	if s.db != nil {
		s.db.close()
		s.db = nil
	}
	return nil
}
