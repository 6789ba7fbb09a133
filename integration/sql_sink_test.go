//go:build integration

package integration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/big"
	"math/rand/v2"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/postgres"
)

var sqlUpserts = []string{"insert.mode=upsert", "pk.mode=record_key", "delete.enabled=true", "auto.create=true", "auto.evolve=true"}

func keyedRow(id int, pairs ...any) connect.Record {
	r := connect.Record{Key: sqlRow("id", connect.Int32(id))}
	if len(pairs) > 0 {
		r.Value = sqlRow(pairs...)
	}
	return r
}

func (s *sqlServer) testTypes(t *testing.T) {
	digits, _ := new(big.Int).SetString("-123456789012345678901234567890123", 10)
	full := sqlRow("i16", connect.Int16(math.MinInt16), "i32", connect.Int32(math.MaxInt32), "i64", connect.Int64(math.MinInt64),
		"f32", connect.Float32(math.MaxFloat32), "third", connect.Float32(1.0/3), "f64", connect.Float64(math.Pi),
		"text", connect.String("ž😀\\ "), "empty", connect.String(""), "bytes", connect.Bytes{0, 255, '\\'}, "none", connect.Bytes{},
		"decimal", connect.Data{Schema: connect.DecimalSchema(4), Value: connect.NewDecimal(digits)},
		"date", logicalData(connect.Date, connect.Int32(-1)), "time", logicalData(connect.Time, connect.Int32(86399999)),
		"at", logicalData(connect.Timestamp, connect.Int64(-1001)), "i8", connect.Int8(-128), "yes", connect.Bool(true))
	nulls := connect.Data{Schema: full.Schema, Value: make(connect.Struct, len(full.Schema.Fields))}
	s.sink(t, "auto.create=true").put(t, "types", []connect.Record{{Value: full}, {Value: nulls}})
	got := pollRows(t, s.source(t, nil, "mode=bulk", "table.whitelist=types"), 2)
	// PostgreSQL has no one-byte integer, and MySQL no boolean.
	if want := full.Value.(connect.Struct); s.postgres {
		want[14] = connect.Int16(-128)
	} else {
		want[15] = connect.Int8(1)
	}
	for i, want := range []connect.Data{full, nulls} {
		if !reflect.DeepEqual(got[i].Value.Value, want.Value) {
			t.Errorf("\n got %#v\nwant %#v", got[i].Value.Value, want.Value)
		}
	}
	for i, f := range got[0].Value.Schema.Fields {
		if want := full.Schema.Fields[i].Schema; f.Schema.Name != want.Name || f.Schema.Parameters["scale"] != want.Parameters["scale"] {
			t.Errorf("%s came back as %+v", f.Name, f.Schema)
		}
	}
}

func (s *sqlServer) testDebeziumTypes(t *testing.T) {
	const prefix, id = "io.debezium.time.", "0e37df36-f698-11e6-8dd4-cb9ced3df976"
	variable := sqlRow("scale", connect.Int32(3), "value", connect.NewDecimal(big.NewInt(-5)))
	variable.Schema.Name = "io.debezium.data.VariableScaleDecimal"
	list := connect.Data{Schema: &connect.Schema{Type: connect.TypeArray, Items: &connect.Schema{Type: connect.TypeString}},
		Value: connect.Array{connect.String(`a",\`), nil}}
	s.sink(t, "auto.create=true", "db.timezone=Asia/Tokyo").put(t, "logical", []connect.Record{{Value: sqlRow(
		"a", logicalData(prefix+"Date", connect.Int32(1)), "b", logicalData(prefix+"MicroTime", connect.Int64(3600000001)),
		"c", logicalData(prefix+"MicroTimestamp", connect.Int64(1000001)), "d", logicalData(prefix+"ZonedTimestamp", connect.String("2020-01-01T02:00:00.000001+02:00")),
		"e", logicalData(prefix+"MicroDuration", connect.Int64(90e9)), "f", logicalData("io.debezium.data.Uuid", connect.String(id)),
		"g", logicalData("io.debezium.data.Json", connect.String(`{"a": 1}`)), "h", variable, "i", list, "j", sqlRow("n", variable))}})
	s.expect(t, s.either("SET TIME ZONE 'UTC'; ", "")+"SELECT * FROM logical", "1970-01-02|01:00:00.000001|1970-01-01 00:00:01.000001|"+s.either(
		`2020-01-01 00:00:00.000001+00|25:00:00|`+id+`|{"a": 1}|-0.005|{"a\",\\",NULL}|{"n": -0.005}`,
		`2020-01-01 09:00:00.000001|90000000000|`+id+`|{"a": 1}|-0.005000000000000000000000000000|["a\",\\",null]|{"n":-0.005}`))
}

func (s *sqlServer) testEnvelopes(t *testing.T) {
	s.query(t, "CREATE TABLE cdc (id int PRIMARY KEY, n int, big text NOT NULL)")
	event := func(op string, id, n int, big string) connect.Record {
		after := sqlRow("id", connect.Int32(id), "n", connect.Int32(n), "big", connect.String(big))
		if op == "d" {
			after.Value = nil
		}
		return keyedRow(id, "after", after, "source", sqlRow("db", connect.String("x")), "op", connect.String(op))
	}
	s.sink(t, sqlUpserts...).put(t, "cdc", []connect.Record{event("r", 1, 1, "kept"), event("c", 2, 2, "two"), event("c", 3, 3, "three"),
		event("u", 1, 5, "__debezium_unavailable_value"), event("u", 1, 5, "__debezium_unavailable_value"), event("d", 2, 0, ""), keyedRow(2), event("u", 3, 4, "new")})
	s.expect(t, "SELECT * FROM cdc ORDER BY id", "1|5|kept", "3|4|new")
}

// TestSQLSinkTakesCapturedChanges copies a table through change capture, whose forms of types and placeholders the sink must know.
func TestSQLSinkTakesCapturedChanges(t *testing.T) {
	s := startSQLPostgres(t)
	s.query(t, `CREATE TABLE origin (id int PRIMARY KEY, a bool, b real, c numeric, d numeric(9, 3), e date, f time, g timetz, h timestamp, i timestamptz,
			j interval, k uuid, l jsonb, m bytea, n int[], o text[], p float8[], q text, r bit(3), s inet, u date[], v bytea[]);
		ALTER TABLE origin ALTER m SET STORAGE EXTERNAL, ALTER n SET STORAGE EXTERNAL, ALTER o SET STORAGE EXTERNAL, ALTER p SET STORAGE EXTERNAL, ALTER q SET STORAGE EXTERNAL;
		CREATE TABLE copy (LIKE origin INCLUDING ALL);
		INSERT INTO origin (id, b, e, h, i) VALUES (2, 'Infinity', 'infinity', '-infinity', 'infinity'), (3, 'NaN', '0044-03-15 BC', '12000-01-01', NULL);
		INSERT INTO origin VALUES (1, true, 0.1, -1.50, 2.125, '1969-12-31', '24:00', '01:02:03+00', '1900-01-01 00:00:00.000001', '2020-01-01 00:00+02', '1 hour',
			gen_random_uuid(), '{"a": [1]}', repeat('b', 9000)::bytea, array_fill(1, ARRAY[3000]), ARRAY[repeat('t', 9000), NULL, '"'], array_fill(0.5, ARRAY[2000]),
			repeat('q', 9000), '010', '127.0.0.1', '{2020-02-29}', ARRAY['\x005c'::bytea])`)
	connector := postgres.Plugins()[0].(connect.SourceConnector)
	address, err := url.Parse(strings.TrimPrefix(s.config["connection.url"], "jdbc:"))
	must(t, err)
	source, err := connector.Open(t.Context(), connect.SourceEnv{Env: connect.Env{Connector: "c", Logger: slog.New(slog.DiscardHandler)},
		Offset: func(context.Context, connect.Fields) (connect.Fields, error) { return nil, nil }},
		s.configure(connector.Settings, []string{"database.hostname=127.0.0.1", "database.port=" + address.Port(), "database.user=" + postgresUser,
			"database.password=" + postgresPassword, "database.dbname=" + postgresDatabase, "topic.prefix=p", "table.include.list=public.origin"}))
	must(t, err)
	defer func() { _ = source.Close() }()
	sink := s.sink(t, append([]string{"table.name.format=copy"}, sqlUpserts...)...)
	relay := func(changes int) {
		for changes > 0 {
			for _, r := range pollRows(t, source, 1) {
				if r.Topic == "p.public.origin" {
					sink.put(t, r.Topic, []connect.Record{r.Record})
					changes--
				}
			}
		}
		s.expect(t, "SELECT * FROM copy ORDER BY id", s.query(t, "SELECT * FROM origin ORDER BY id")...)
	}
	relay(3)
	s.query(t, "UPDATE origin SET a = false")
	relay(3)
}

func (s *sqlServer) testQuoting(t *testing.T) {
	const odd = "a\"b`c'd.e;f?$1\\ --x"
	var records []connect.Record
	for _, key := range []string{odd, "k", "K", "k ", "gone"} {
		records = append(records, connect.Record{Key: sqlRow("k"+odd, connect.String(key)), Value: sqlRow(odd, connect.String(key))})
	}
	s.sink(t, sqlUpserts...).put(t, odd, append(records, connect.Record{Key: records[4].Key}))
	quoted := strings.ReplaceAll(odd, `"`, `""`)
	s.expect(t, fmt.Sprintf(`SELECT "%[1]s" FROM "%[1]s" ORDER BY "k%[1]s"`, quoted), "K", odd, "k", "k ")
	if got := pollRows(t, s.source(t, nil, "mode=bulk", "table.whitelist="+odd), 4); got[0].Topic != odd || got[0].Value.Schema.Index(odd) != 1 {
		t.Fatalf("got %+v", got[0])
	}
}

func (s *sqlServer) testOrder(t *testing.T) {
	random, sink, model := rand.New(rand.NewPCG(1, 2)), s.sink(t, sqlUpserts...), map[int]int{}
	for range 4 {
		var records []connect.Record
		for n := range 1000 {
			id := random.IntN(200)
			r := connect.Record{Key: sqlRow("a", connect.Int32(id/10), "b", connect.String(fmt.Sprint(id%10)))}
			if delete(model, id); random.IntN(3) > 0 {
				r.Value, model[id] = sqlRow("n", connect.Int32(n)), n
			}
			records = append(records, r)
		}
		sink.put(t, "ordered", records)
		var want []string
		for id := range 200 {
			if n, ok := model[id]; ok {
				want = append(want, fmt.Sprintf("%d|%d|%d", id/10, id%10, n))
			}
		}
		s.expect(t, "SELECT * FROM ordered ORDER BY a, b", want...)
	}
}

func (s *sqlServer) testRefusals(t *testing.T) {
	s.query(t, "CREATE TABLE picky (id int PRIMARY KEY, v varchar(3) NOT NULL UNIQUE, n int CHECK (n > 0), d decimal(5, 2))")
	object := func(id int, v, n connect.Value, more ...connect.Entry) connect.Record {
		return connect.Record{Value: connect.Data{Value: append(connect.Map{
			{Key: connect.String("id"), Value: connect.Int64(id)}, {Key: connect.String("v"), Value: v}, {Key: connect.String("n"), Value: n}}, more...)}}
	}
	one := connect.Int64(1)
	s.sink(t, "insert.mode=upsert", "pk.mode=record_value", "pk.fields=id").put(t, "picky", []connect.Record{
		object(0, connect.String("a"), one), object(1, connect.String("long"), one), object(2, nil, one), object(3, connect.String("b"), connect.Int64(-1)),
		object(4, connect.String("c"), connect.Float64(1.5)), object(5, connect.String("a"), connect.Int64(9)), object(6, connect.String("d"), connect.Float64(2)),
		object(7, connect.String("e"), one, connect.Entry{Key: connect.String("extra"), Value: one}), {}, {Value: connect.Data{Value: one}},
		{Value: sqlRow("id", one, "v", connect.String("f"), "d", connect.Data{Schema: connect.DecimalSchema(3), Value: connect.Bytes{1}})},
		object(6, connect.String("d"), connect.Int64(3)), object(8, connect.String("g"), connect.Int64(1<<40)),
	}, 1, 2, 3, 4, 5, 7, 8, 9, 10, 12)
	s.expect(t, "SELECT id, v, n FROM picky ORDER BY id", "0|a|1", "6|d|3")
}

func (s *sqlServer) testNoRounding(t *testing.T) {
	s.query(t, s.either("CREATE DOMAIN cents AS numeric(6, 2); CREATE TABLE priced (price cents)", "CREATE TABLE priced (price decimal(6, 2))"))
	s.sink(t).put(t, "priced", []connect.Record{{Value: sqlRow("price", connect.String("1.230"))}, {Value: sqlRow("price", connect.String("1.239"))}}, 1)
	s.expect(t, "SELECT * FROM priced", "1.23")
}

func (s *sqlServer) testModes(t *testing.T) {
	sink := s.sink(t, "pk.mode=kafka", "auto.create=true", "auto.evolve=true", "table.name.format="+s.either("public", "test")+".k_${topic}", "fields.whitelist=a,b")
	sink.put(t, "x", []connect.Record{{Value: sqlRow("a", connect.Int32(1), "c", connect.Int32(2))}, {Value: sqlRow("b", connect.String("new"))}})
	s.expect(t, "SELECT * FROM k_x ORDER BY 3", "x|0|0|1|NULL", "x|0|1|NULL|new")
	// The table changes behind the sink's back.
	s.query(t, "DROP TABLE k_x")
	sink.put(t, "x", []connect.Record{{Value: sqlRow("a", connect.Int32(7))}})
	s.sink(t, "insert.mode=update", "pk.mode=record_key", "pk.fields=__connect_offset").put(t, "k_x", []connect.Record{
		{Key: connect.Data{Value: connect.Int64(0)}, Value: sqlRow("a", connect.Int32(8))}, {Key: connect.Data{Value: connect.Int64(5)}, Value: sqlRow("a", connect.Int32(9))}})
	s.expect(t, "SELECT * FROM k_x", "x|0|0|8")
}

func (s *sqlServer) testRelatedTables(t *testing.T) {
	s.query(t, "CREATE TABLE tree (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES tree (id) ON DELETE CASCADE"+s.either(" INITIALLY DEFERRED)", ")"))
	child := func(id, parent int) connect.Record { return keyedRow(id, "parent", connect.Int32(parent)) }
	sink := s.sink(t, sqlUpserts...)
	// If the last delete joined the first, row 2 would be refused.
	sink.put(t, "tree", []connect.Record{child(1, 1), keyedRow(9), child(2, 1), keyedRow(1), child(1, 1)})
	s.expect(t, "SELECT id FROM tree", "1")
	sink.put(t, "tree", []connect.Record{child(3, 1), child(4, 99), child(5, 3)}, 1)
	s.expect(t, "SELECT id FROM tree ORDER BY id", "1", "3", "5")
}

func (s *sqlServer) testRacingTasks(t *testing.T) {
	var tasks errgroup.Group
	for id := range 6 {
		sink := s.sink(t, sqlUpserts...)
		tasks.Go(func() error {
			// The two tables differ only in case.
			records := sinkRecords([]string{"race", "Race"}[id%2], []connect.Record{keyedRow(id, "a", connect.Int32(1)), keyedRow(id, "b", connect.Int32(2))})
			err := sink.Put(t.Context(), records)
			if _, passing := errors.AsType[*connect.RetryError](err); passing {
				err = sink.Put(t.Context(), records)
			}
			return errors.Join(err, sink.causes)
		})
	}
	must(t, tasks.Wait())
	s.expect(t, `SELECT * FROM "Race" ORDER BY id`, "1|1|2", "3|1|2", "5|1|2")
}

func (s *sqlServer) testLimits(t *testing.T) {
	var records []connect.Record
	for id := range 2500 {
		var pairs []any
		for i := range 30 {
			pairs = append(pairs, fmt.Sprint("c", i), connect.String("twenty characters..."))
		}
		records = append(records, keyedRow(id, pairs...))
	}
	records = append(records, keyedRow(2500, "c0", connect.String(strings.Repeat("x", 900<<10))), keyedRow(2501, "c0", connect.String(strings.Repeat("x", 2<<20))))
	if sink := s.sink(t, sqlUpserts...); s.postgres {
		sink.put(t, "wide", records)
	} else {
		sink.put(t, "wide", records, 2501)
	}
	s.expect(t, "SELECT count(*) FROM wide", s.either("2502", "2501"))
}

func (s *sqlServer) testWrongPassword(t *testing.T) {
	records := sinkRecords("never", []connect.Record{keyedRow(1, "n", connect.Int32(1))})
	err := s.sink(t, "auto.create=true", "connection.password=not-this").Put(t.Context(), records)
	if _, passing := errors.AsType[*connect.RetryError](err); err == nil || passing || strings.Contains(err.Error(), "not-this") {
		t.Fatalf("got %v", err)
	}
	if err := s.sink(t, "auto.create=true", "connection.url="+s.config["connection.url"]+"?sslmode=require").Put(t.Context(), records); err == nil {
		t.Fatal("wrote without TLS")
	}
}

func (s *sqlServer) testOutage(t *testing.T) {
	sink := s.sink(t, sqlUpserts...)
	sink.put(t, "outage", []connect.Record{keyedRow(1, "n", connect.Int32(1))})
	source := s.source(t, nil, "mode=incrementing", "incrementing.column.name=id", "table.whitelist=outage")
	pollRows(t, source, 1)
	s.kill(t)
	second := []connect.Record{keyedRow(2, "n", connect.Int32(2))}
	for range 2 {
		err := sink.Put(t.Context(), sinkRecords("outage", second))
		if _, passing := errors.AsType[*connect.RetryError](err); !passing {
			t.Fatalf("got %v", err)
		}
	}
	s.start(t)
	sink.put(t, "outage", second)
	expectIDs(t, pollRows(t, source, 1), 2)
}
