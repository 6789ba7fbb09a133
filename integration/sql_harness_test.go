//go:build integration

package integration

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/sqldb"
)

// sqlServer is either database, for tests that drive the SQL connectors without a worker.
type sqlServer struct {
	postgres bool
	config   connect.Config
	// query takes one statement with names in double quotes, and returns rows as postgresServer.query does.
	query       func(t *testing.T, statement string) []string
	kill, start func(*testing.T)
}

func startSQLPostgres(t *testing.T) *sqlServer {
	t.Helper()
	s := startPostgres(t)
	return &sqlServer{postgres: true, query: s.query, kill: s.kill, start: s.start, config: connect.Config{
		"connection.url":  fmt.Sprintf("jdbc:postgresql://127.0.0.1:%d/%s", s.port, postgresDatabase),
		"connection.user": postgresUser, "connection.password": postgresPassword}}
}

func startSQLMariaDB(t *testing.T) *sqlServer {
	t.Helper()
	// Not strict, and not in UTC: the connectors must not depend on either.
	m := startMariaDB(t, "--sql-mode=ANSI_QUOTES", "--default-time-zone=+03:00", "--max-allowed-packet=1M")
	return &sqlServer{query: m.query, kill: func(*testing.T) { m.kill() }, start: m.start,
		config: connect.Config{"connection.url": m.url(), "connection.user": mariadbUser, "connection.password": mariadbPassword}}
}

// query returns rows with | between the columns and NULL for a null.
func (m *mariadb) query(t *testing.T, statement string) (lines []string) {
	t.Helper()
	rows, err := m.db.QueryContext(t.Context(), statement)
	must(t, err)
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	must(t, err)
	for rows.Next() {
		cells, into, texts := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
		for i := range cells {
			into[i] = &cells[i]
		}
		must(t, rows.Scan(into...))
		for i, cell := range cells {
			if texts[i] = cell.String; !cell.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	must(t, rows.Err())
	return lines
}

func (s *sqlServer) either(postgres, mariadb string) string {
	if s.postgres {
		return postgres
	}
	return mariadb
}

func (s *sqlServer) expect(t *testing.T, statement string, want ...string) {
	t.Helper()
	if got := s.query(t, statement); !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", statement, got, want)
	}
}

// configure adds name=value pairs and defaults to the connection's settings.
func (s *sqlServer) configure(declared []connect.Setting, settings []string) connect.Config {
	cfg := maps.Clone(s.config)
	for _, setting := range declared {
		if setting.Default != "" {
			cfg[setting.Name] = setting.Default
		}
	}
	for _, pair := range settings {
		name, value, _ := strings.Cut(pair, "=")
		cfg[name] = value
	}
	return cfg
}

type sqlSink struct {
	connect.Sink
	// rejected has the offsets of the records that the last put handed back, and causes why.
	rejected []int64
	causes   error
}

func (s *sqlServer) sink(t *testing.T, settings ...string) *sqlSink {
	t.Helper()
	connector, sink := sqldb.Plugins()[0].(connect.SinkConnector), &sqlSink{}
	env := connect.SinkEnv{Env: connect.Env{Logger: slog.New(slog.DiscardHandler)}, Reject: func(_ context.Context, r connect.SinkRecord, cause error) error {
		sink.rejected, sink.causes = append(sink.rejected, r.Offset), errors.Join(sink.causes, cause)
		return nil
	}}
	var err error
	sink.Sink, err = connector.Open(t.Context(), env, s.configure(connector.Settings, settings))
	must(t, err)
	t.Cleanup(func() { _ = sink.Close() })
	return sink
}

// put writes records with offsets from 0, and expects just these offsets to be rejected.
func (s *sqlSink) put(t *testing.T, topic string, records []connect.Record, rejected ...int64) {
	t.Helper()
	s.rejected, s.causes = nil, nil
	must(t, s.Put(t.Context(), sinkRecords(topic, records)))
	if !slices.Equal(s.rejected, rejected) {
		t.Fatalf("rejected %v, want %v: %.2000v", s.rejected, rejected, s.causes)
	}
}

func sinkRecords(topic string, records []connect.Record) (batch []connect.SinkRecord) {
	for i, r := range records {
		r.Topic = topic
		batch = append(batch, connect.SinkRecord{Record: r, Origin: connect.TopicPartition{Topic: topic}, Offset: int64(i)})
	}
	return batch
}

// source opens the one task of a source, for which offset is stored.
func (s *sqlServer) source(t *testing.T, offset connect.Fields, settings ...string) connect.Source {
	t.Helper()
	connector := sqldb.Plugins()[1].(connect.SourceConnector)
	cfg := s.configure(connector.Settings, append([]string{"poll.interval.ms=20"}, settings...))
	env := connect.SourceEnv{Env: connect.Env{Logger: slog.New(slog.DiscardHandler)},
		Offset: func(context.Context, connect.Fields) (connect.Fields, error) { return offset, nil }}
	tasks, err := connector.Split(t.Context(), env.Env, cfg, 1)
	must(t, err)
	maps.Copy(cfg, tasks[0])
	source, err := connector.Open(t.Context(), env, cfg)
	must(t, err)
	t.Cleanup(func() { _ = source.Close() })
	return source
}

// pollRows polls, through errors that pass, until it has at least n records.
func pollRows(t *testing.T, source connect.Source, n int) (records []connect.SourceRecord) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for len(records) < n {
		batch, err := source.Poll(ctx)
		if _, passing := errors.AsType[*connect.RetryError](err); !passing || ctx.Err() != nil {
			must(t, err)
		}
		records = append(records, batch...)
	}
	return records
}

// sqlRow makes a struct of names and what follows each: a Data, or a Value of a plain type.
func sqlRow(pairs ...any) connect.Data {
	schema, values := &connect.Schema{Type: connect.TypeStruct}, connect.Struct{}
	for pair := range slices.Chunk(pairs, 2) {
		d, ok := pair[1].(connect.Data)
		if !ok {
			d.Value = pair[1].(connect.Value)
			d.Schema = &connect.Schema{Type: d.Value.Type(), Optional: true}
		}
		schema.Fields, values = append(schema.Fields, connect.Field{Name: pair[0].(string), Schema: d.Schema}), append(values, d.Value)
	}
	return connect.Data{Schema: schema, Value: values}
}

func logicalData(name string, v connect.Value) connect.Data {
	return connect.Data{Schema: &connect.Schema{Type: v.Type(), Name: name, Version: 1, Optional: true}, Value: v}
}

func TestSQLConnectors(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *sqlServer{"PostgreSQL": startSQLPostgres, "MariaDB": startSQLMariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			t.Run("types there and back", s.testTypes)
			t.Run("Debezium's types", s.testDebeziumTypes)
			t.Run("Debezium's envelopes", s.testEnvelopes)
			t.Run("names and values stay text", s.testQuoting)
			t.Run("order of changes", s.testOrder)
			t.Run("refused rows", s.testRefusals)
			t.Run("no decimal is rounded", s.testNoRounding)
			t.Run("modes and evolution", s.testModes)
			t.Run("size limits", s.testLimits)
			t.Run("equal timestamps", s.testEqualTimestamps)
			t.Run("incrementing", s.testIncrementing)
			t.Run("a result is streamed", s.testStreaming)
			t.Run("time zones", s.testZones)
			t.Run("related tables", s.testRelatedTables)
			t.Run("tasks that race to create", s.testRacingTasks)
			t.Run("wrong password", s.testWrongPassword)
			// Last, and not a subtest, with which the new process would end.
			s.testOutage(t)
		})
	}
}
