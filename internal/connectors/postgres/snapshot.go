package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/klamm-io/klamm/connect"
)

// snapshot reads the captured tables as they were at one point in the log, a row at a time.
type snapshot struct {
	session *session
	lsn     pglogrepl.LSN
	time    time.Time
	// scans are those still to do, and running is whether the first one's query has been sent.
	scans   []scan
	running bool
	// held is the latest row, which waits to learn whether it is the last.
	held      []cell
	heldTable *table
	rows      int64
}

type scan struct {
	table *table
	query string
}

func openSnapshot(ctx context.Context, o *options, logger *slog.Logger, exported string, lsn pglogrepl.LSN) (*snapshot, error) {
	db, err := dial(ctx, o, false)
	if err != nil {
		return nil, err
	}
	s := &snapshot{session: db, lsn: lsn, time: time.Now()}
	if err := s.plan(ctx, o, logger, exported); err != nil {
		db.close()
		return nil, fmt.Errorf("starting the snapshot: %w", err)
	}
	return s, nil
}

func (s *snapshot) plan(ctx context.Context, o *options, logger *slog.Logger, exported string) error {
	if err := s.session.exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT "+literal(exported)); err != nil {
		return err
	}
	// Through JSON, since column lists and row filters came with PostgreSQL 15.
	published, err := s.session.query(ctx, `
SELECT c.oid, p.schemaname, p.tablename, c.relkind, c.relreplident, to_jsonb(p)->'attnames' AS columns, to_jsonb(p)->>'rowfilter' AS filter
FROM pg_publication_tables p JOIN pg_namespace n ON n.nspname = p.schemaname JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = p.tablename
WHERE p.pubname = $1 ORDER BY 2, 3`, o.Config["publication.name"])
	if err != nil {
		return err
	}
	for _, p := range published {
		if !o.captures(p["schemaname"], p["tablename"]) {
			continue
		}
		r, err := s.relation(ctx, p)
		if err != nil {
			return err
		}
		t := newTable(o, logger, r)
		names := make([]string, len(t.fields))
		for i, f := range t.fields {
			// The role may have no right to read a column that is left out.
			if names[i] = "NULL"; f.inKey || f.inValue {
				names[i] = identifier(f.name)
			}
		}
		from := identifier(r.schema, r.name)
		if p["relkind"] != "p" {
			from = "ONLY " + from
		}
		query := "SELECT " + strings.Join(names, ", ") + " FROM " + from
		if p["filter"] != "" {
			query += " WHERE " + p["filter"]
		}
		if err := s.lock(ctx, r, query); err != nil {
			return err
		}
		s.scans = append(s.scans, scan{t, query})
	}
	return nil
}

// relation describes a published table with the columns that the stream has of it.
func (s *snapshot) relation(ctx context.Context, published map[string]string) (relation, error) {
	oid, err := strconv.ParseUint(published["oid"], 10, 32)
	if err != nil {
		return relation{}, err
	}
	r := relation{oid: uint32(oid), schema: published["schemaname"], name: published["tablename"], full: published["relreplident"] == "f"}
	columns, err := s.session.query(ctx, `
SELECT attname, atttypid, atttypmod FROM pg_attribute
WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND coalesce(nullif(nullif($2, ''), 'null')::jsonb ? attname, true)
  AND (attgenerated = '' OR current_setting('server_version_num')::int >= 180000) ORDER BY attnum`, published["oid"], published["columns"])
	if err != nil {
		return r, err
	}
	for _, c := range columns {
		a := attribute{name: c["attname"]}
		if _, err := fmt.Sscan(c["atttypid"]+" "+c["atttypmod"], &a.typeOID, &a.modifier); err != nil {
			return r, err
		}
		r.columns = append(r.columns, a)
	}
	return describe(ctx, s.session, r)
}

// lock keeps ALTER TABLE and TRUNCATE off a table until the snapshot ends. One that rewrote
// the table just before would make it look empty to the snapshot, which then starts again.
func (s *snapshot) lock(ctx context.Context, r relation, query string) error {
	// LOCK TABLE would need the right to read every column, and only a plan that reads partitions locks them.
	if err := s.session.exec(ctx, query+" LIMIT 0"); err != nil {
		return fmt.Errorf("reading %s.%s: %w", r.schema, r.name, err)
	}
	rewritten, err := s.session.query(ctx, `
SELECT oid FROM pg_class WHERE oid IN (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))
  AND (relkind = 'r' AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid) OR to_regclass($2) IS DISTINCT FROM $1::oid)`,
		fmt.Sprint(r.oid), identifier(r.schema, r.name))
	if err == nil && len(rewritten) > 0 {
		err = connect.Retry(fmt.Errorf("%s.%s was rewritten meanwhile", r.schema, r.name))
	}
	return err
}

// step takes in one message. It returns false at the deadline, and at the end, when the position owes no snapshot any more.
func (s *snapshot) step(deadline time.Time, out *batch) (bool, error) {
	if len(s.scans) == 0 {
		err := s.release("last", out)
		out.at.snapshot = err != nil
		return false, err
	}
	current := s.scans[0]
	if !s.running {
		s.session.Frontend().SendQuery(&pgproto3.Query{String: current.query})
		if err := s.session.Frontend().Flush(); err != nil {
			return false, classify(err)
		}
		s.running = true
	}
	message, err := s.session.receive(deadline)
	if err != nil {
		return false, fmt.Errorf("reading %s.%s: %w", current.table.schema, current.table.name, err)
	}
	switch m := message.(type) {
	case *pgproto3.ReadyForQuery:
		s.scans, s.running = s.scans[1:], false
	case *pgproto3.DataRow:
		err = s.release("true", out)
		s.held, s.heldTable = make([]cell, len(m.Values)), current.table
		for i, value := range m.Values {
			s.held[i] = cell{text: string(value), null: value == nil}
			out.bytes += len(value) + 4
		}
	}
	return message != nil, err
}

func (s *snapshot) release(mark string, out *batch) error {
	if s.heldTable == nil {
		return nil
	}
	r, err := s.heldTable.record(opRead, nil, s.held, origin{lsn: s.lsn, time: s.time, snapshot: mark})
	if err == nil {
		out.add(r)
		s.rows++
	}
	return err
}

// close may be called on nil.
func (s *snapshot) close() {
	if s != nil {
		s.session.close()
	}
}
