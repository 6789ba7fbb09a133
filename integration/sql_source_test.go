//go:build integration

package integration

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// expectIDs compares the first column of records, in any order.
func expectIDs(t *testing.T, records []connect.SourceRecord, want ...connect.Int32) {
	t.Helper()
	var got []connect.Int32
	for _, r := range records {
		got = append(got, r.Value.Value.(connect.Struct)[0].(connect.Int32))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("got rows %v, want %v", got, want)
	}
}

func lastOffset(records []connect.SourceRecord) (offset connect.Fields) {
	for _, r := range records {
		if r.Position.Partition != nil {
			offset = r.Position.Offset
		}
	}
	return offset
}

func (s *sqlServer) testEqualTimestamps(t *testing.T) {
	s.query(t, "CREATE TABLE ties (id int PRIMARY KEY, at "+s.either("timestamp", "datetime(6)")+" NOT NULL)")
	s.query(t, `INSERT INTO ties VALUES (9, '2020-01-01 00:00:00.000001'), (2, '2020-01-01 00:00:00.000002'), (3, '2020-01-01 00:00:00.000002'),
		(4, '2020-01-01 00:00:00.000002'), (1, '2020-01-01 00:00:01'), (7, '2999-01-01 00:00:00')`)
	settings := []string{"mode=timestamp", "timestamp.column.name=at", "incrementing.column.name=id", "table.whitelist=ties", "batch.max.rows=2"}
	source := s.source(t, nil, settings...)
	first := pollRows(t, source, 2)
	expectIDs(t, slices.Concat(first, pollRows(t, source, 3)), 1, 2, 3, 4, 9)
	// The first batch ends among equal timestamps, so a restart reads them all again.
	expectIDs(t, pollRows(t, s.source(t, lastOffset(first), settings...), 4), 1, 2, 3, 4)

	settings = append(settings, "mode=timestamp+incrementing")
	offset := lastOffset(pollRows(t, s.source(t, nil, settings...), 2))
	if want := (connect.Fields{"incrementing": connect.Int64(2), "timestamp": connect.Int64(1577836800000), "timestamp_nanos": connect.Int64(2000)}); !maps.Equal(offset, want) {
		t.Fatalf("got offset %v", offset)
	}
	expectIDs(t, pollRows(t, s.source(t, offset, settings...), 3), 1, 3, 4)

	// Rows that come within the second that a column keeps.
	s.query(t, "CREATE TABLE coarse (id int, at timestamp(0) NOT NULL DEFAULT current_timestamp)")
	source = s.source(t, nil, "mode=timestamp", "timestamp.column.name=at", "table.whitelist=coarse", "timestamp.initial=-1")
	if start := pollRows(t, source, 1)[0]; start.Topic != "" || start.Position.Offset["timestamp"] == nil {
		t.Fatalf("the start was not stored: %+v", start)
	}
	for _, id := range []string{"1", "2", "3"} {
		s.query(t, "INSERT INTO coarse (id) VALUES ("+id+")")
		time.Sleep(50 * time.Millisecond) // So that queries fall between them.
	}
	expectIDs(t, pollRows(t, source, 3), 1, 2, 3)
}

func (s *sqlServer) testIncrementing(t *testing.T) {
	s.query(t, "CREATE TABLE counted (id "+s.either("serial", "int AUTO_INCREMENT")+" PRIMARY KEY, price decimal(6, 2), whole decimal(4))")
	s.query(t, "INSERT INTO counted (price, whole) VALUES (1.5, 7), (2.5, 8)")
	source := s.source(t, nil, "mode=incrementing", "table.whitelist=counted", "topic.prefix=db-", "numeric.mapping=best_fit")
	got := pollRows(t, source, 2)
	partition := connect.Fields{"protocol": connect.String("1"), "table": connect.String(s.either("public", "test") + ".counted")}
	if r := got[0]; r.Topic != "db-counted" || !maps.Equal(r.Position.Partition, partition) || r.Value.Schema.Fields[0].Schema.Optional ||
		!slices.Equal(r.Value.Value.(connect.Struct), connect.Struct{connect.Int32(1), connect.Float64(1.5), connect.Int16(7)}) {
		t.Fatalf("got %#v", r)
	}
	s.query(t, "ALTER TABLE counted ADD COLUMN note text")
	s.query(t, "INSERT INTO counted (note) VALUES ('new')")
	if note, _ := pollRows(t, source, 1)[0].Value.Field("note"); note.Value != connect.String("new") {
		t.Fatalf("got %+v", note)
	}
	expectIDs(t, pollRows(t, s.source(t, got[0].Position.Offset, "mode=incrementing", "incrementing.column.name=id", "topic.prefix=q",
		"query=SELECT id FROM counted WHERE id <> 2 -- not two"), 1), 3)

	nullable := s.source(t, nil, "mode=incrementing", "incrementing.column.name=whole", "table.whitelist=counted")
	eventually(t, func() error {
		if _, err := nullable.Poll(t.Context()); err == nil || !strings.Contains(err.Error(), "allows NULL") {
			return errors.Join(errors.New("a column with nulls was not refused"), err)
		}
		return nil
	})
}

func (s *sqlServer) testStreaming(t *testing.T) {
	// 100 terabytes, which could neither be held nor read to their end.
	source := s.source(t, nil, "mode=bulk", "topic.prefix=q", "batch.max.rows=1000",
		"query=SELECT repeat('x', 100000) AS x"+s.either(", generate_series(1, 1000000000)", " FROM seq_1_to_1000000000"))
	if got := len(pollRows(t, source, 1)); got != 42 {
		t.Errorf("a batch of 4 MiB has %d rows", got)
	}
	must(t, source.Close())
}

func (s *sqlServer) testZones(t *testing.T) {
	const midnight = connect.Int64(1577836800000)
	s.query(t, "CREATE TABLE zones (id int, wall "+s.either("timestamp", "datetime")+" NOT NULL, instant "+s.either("timestamptz", "timestamp")+" NOT NULL)")
	var records []connect.Record
	for i := range connect.Int64(2) {
		at := logicalData(connect.Timestamp, midnight+i*1000)
		records = append(records, connect.Record{Value: sqlRow("id", connect.Int32(i), "wall", at, "instant", at)})
	}
	s.sink(t, "db.timezone=Asia/Tokyo").put(t, "zones", records)
	s.expect(t, "SELECT wall, "+s.either("extract(epoch FROM instant)::int", "unix_timestamp(instant)")+" FROM zones WHERE id = 0", "2020-01-01 09:00:00|1577836800")
	for _, columns := range []string{"wall", "instant", "wall,wall"} {
		got := pollRows(t, s.source(t, connect.Fields{"timestamp": midnight}, "mode=timestamp", "timestamp.column.name="+columns, "table.whitelist=zones", "db.timezone=Asia/Tokyo"), 1)
		if !slices.Equal(got[0].Value.Value.(connect.Struct), connect.Struct{connect.Int32(1), midnight + 1000, midnight + 1000}) {
			t.Fatalf("by %s: got %v", columns, got[0].Value.Value)
		}
	}
}

// TestSQLThroughAWorker runs the two configs of docs/connectors/sql.md.
func TestSQLThroughAWorker(t *testing.T) {
	from, to := startSQLPostgres(t), startSQLMariaDB(t)
	from.query(t, `CREATE TABLE orders (id serial PRIMARY KEY, total numeric(10, 2), changed timestamp NOT NULL DEFAULT (now() AT TIME ZONE 'UTC'));
		INSERT INTO orders (total) SELECT n / 4.0 FROM generate_series(1, 1000) n`)
	worker := startStandalone(t, startNode(t), "")
	worker.run(t, "orders-in", 1, from.configure(nil, []string{"connector.class=io.confluent.connect.jdbc.JdbcSourceConnector", "table.whitelist=orders,later",
		"mode=timestamp+incrementing", "timestamp.column.name=changed", "timestamp.delay.interval.ms=1000", "topic.prefix=shop-",
		"poll.interval.ms=100", "table.poll.interval.ms=200", "tasks.max=2"}))
	worker.run(t, "orders-out", 1, to.configure(nil, []string{"connector.class=io.confluent.connect.jdbc.JdbcSinkConnector", "topics=shop-orders",
		"insert.mode=upsert", "pk.mode=record_value", "pk.fields=id", "auto.create=true", "auto.evolve=true"}))
	await := func(statement, want string) {
		t.Helper()
		worker.await(t, func() error {
			if got := to.query(t, statement); !slices.Equal(got, []string{want}) {
				return fmt.Errorf("%s: got %q, want %q", statement, got, want)
			}
			return nil
		})
	}
	await("SHOW TABLES", "shop-orders")
	await(`SELECT count(*), sum(total) FROM "shop-orders"`, "1000|125125.00")
	from.query(t, "CREATE TABLE later (id serial, changed timestamp NOT NULL)")
	worker.awaitTasks(t, "orders-in", 2, "RUNNING")
	from.query(t, "UPDATE orders SET total = 0, changed = DEFAULT WHERE id = 1000")
	await(`SELECT count(*), sum(total) FROM "shop-orders"`, "1000|124875.00")
}
