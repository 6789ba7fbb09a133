//go:build integration

package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/connect"
)

func TestCaptureTask(t *testing.T) {
	// None of these defaults may change a value.
	s := startPostgres(t, "max_replication_slots=30", "timezone=Asia/Kolkata", "datestyle=German", "bytea_output=escape", "logical_decoding_work_mem=64kB")
	for name, test := range map[string]func(*testing.T){
		"types": s.capturesTypes, "changes": s.capturesChanges, "toast": s.capturesToast, "partitions": s.capturesPartitions,
		"resume": s.resumesInTransaction, "snapshot": s.repeatsSnapshot, "slot": s.guardsSlot, "publication": s.guardsPublication,
		"role": s.followsPublication,
	} {
		t.Run(name, test)
	}
	// These upset the whole server.
	t.Run("reconnect", s.reconnects)
	t.Run("invalidated", s.failsOnInvalidatedSlot)
}

func (s *postgresServer) capturesTypes(t *testing.T) {
	cases := []struct{ column, literal, want string }{
		{"int2", "-32768", "-32768"}, {"int8", "9223372036854775807", "9223372036854775807"}, {"bool", "true", "true"}, {"bit", "0", "false"},
		{"float4", "0.1", "0.1"}, {"float8", "NaN", "NaN"}, {"float8", "-Infinity", "-Inf"},
		{"numeric(6,2)", "-1.5", "[255 106]"}, {"numeric", "1.50", "[2 [0 150]]"}, {"numeric(6,2)", "NaN", "<nil>"}, {"money", "-1000", "[254 121 96]"},
		{"text", "", ""}, {"char(3)", "é", "é  "}, {"bytea", `\x00ff`, "[0 255]"}, {"jsonb", `{"a":1}`, `{"a": 1}`}, {"inet", "10.0.0.1", "10.0.0.1"},
		{"uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"date", "1969-12-31", "-1"}, {"date", "0001-01-01 BC", "-719528"}, {"time", "24:00", "86400000000"}, {"time(3)", "00:00:01.5", "1500"},
		{"timetz", "01:00:00.25+05:30", "19:30:00.25Z"}, {"timestamp", "1969-12-31 23:59:59.999999", "-1"}, {"timestamp(0)", "1970-01-02", "86400000"},
		{"timestamp", "infinity", "9223372036825200000"}, {"timestamptz", "2020-01-01 00:00:00.5+01", "2019-12-31T23:00:00.500000Z"},
		{"interval", "1 month -1 day -0.5 seconds", "2543399500000"}, {"types.mood", "sad", "sad"}, {"types.price", "2.5", "[25]"},
		{"int4[]", "[2:4]={1,NULL,3}", "[1 <nil> 3]"}, {"text[]", `{"a,\"b","NULL",""}`, `[a,"b NULL ]`}, {"types.mood[]", "{}", "[]"}, {"types.price[]", "{0.1}", "[[1]]"},
		{"box[]", "{(1,1),(0,0);(2,2),(0,0)}", "[(1,1),(0,0) (2,2),(0,0)]"}, {"int4range", "[1,2]", "[1,3)"},
	}
	var columns, literals string
	for i, c := range cases {
		columns, literals = columns+fmt.Sprintf("c%d %s, ", i, c.column), literals+"'"+c.literal+"', "
	}
	insert := "INSERT INTO types.t VALUES (" + literals + "DEFAULT)"
	s.query(t, `CREATE SCHEMA types; CREATE TYPE types.mood AS ENUM ('glad', 'sad'); CREATE DOMAIN types.price AS numeric(4,1);
		CREATE TABLE types.t (`+columns+"id serial PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);"+insert)
	task := s.capture(t, "types", nil)
	records := task.take(t, 1)
	s.query(t, insert)
	for _, r := range append(records, task.take(t, 1)...) {
		after, _ := r.Value.Field("after")
		row := after.Value.(connect.Struct)
		if len(row) != len(cases)+1 {
			t.Fatalf("got %d columns, want all but the generated one", len(row))
		}
		for i, c := range cases {
			if got := fmt.Sprint(row[i]); got != c.want || row[i] != nil && row[i].Type() != after.Schema.Fields[i].Schema.Type {
				t.Errorf("%s %q is the %T %s, want %s", c.column, c.literal, row[i], got, c.want)
			}
		}
	}
}

func (s *postgresServer) capturesChanges(t *testing.T) {
	s.query(t, `CREATE SCHEMA changes; CREATE TABLE changes."a'""b" (a int, b int, secret text, PRIMARY KEY (b, a)); INSERT INTO changes."a'""b" VALUES (1, 2, 'x')`)
	task := s.capture(t, "changes", nil, "skipped.operations=none", `column.exclude.list=.*\.secret`, `publication.name=It's "mine"`)
	task.expect(t, "a__b r [2 1] - [1 2]")
	s.query(t, strings.ReplaceAll(`ALTER TABLE @ ADD c text; UPDATE @ SET c = 'new'; UPDATE @ SET a = 5; ALTER TABLE @ DROP c;
		DELETE FROM @; TRUNCATE @`, "@", `changes."a'""b"`))
	task.expect(t, "a__b u [2 1] - [1 2 new]", "a__b d [2 1] [1 2 -] -", "a__b tombstone [2 1]", "a__b c [2 5] - [5 2 new]",
		"a__b d [2 5] [5 2] -", "a__b tombstone [2 5]", "a__b t - - -")
}

func (s *postgresServer) capturesToast(t *testing.T) {
	large := strings.Repeat("x", 5000)
	s.query(t, `CREATE SCHEMA toast; CREATE TABLE toast.t (id int PRIMARY KEY, n int, body text);
		ALTER TABLE toast.t ALTER body SET STORAGE EXTERNAL; INSERT INTO toast.t VALUES (1, 0, repeat('x', 5000))`)
	task := s.capture(t, "toast", nil, "snapshot.mode=no_data").streaming(t)
	s.query(t, "UPDATE toast.t SET n = 1; ALTER TABLE toast.t REPLICA IDENTITY FULL; UPDATE toast.t SET n = 2")
	task.expect(t, "t u [1] - [1 1 __debezium_unavailable_value]", "t u [1] [1 1 "+large+"] [1 2 "+large+"]")
}

func (s *postgresServer) capturesPartitions(t *testing.T) {
	s.query(t, `CREATE SCHEMA parts; CREATE TABLE parts.t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE parts.low PARTITION OF parts.t FOR VALUES FROM (0) TO (10);
		CREATE TABLE parts.high PARTITION OF parts.t DEFAULT; INSERT INTO parts.t VALUES (1)`)
	s.capture(t, "parts", nil, "table.include.list=parts.t").fails(t, "publish.via.partition.root=true")
	root := s.capture(t, "parts", nil, "table.include.list=parts.t", "publish.via.partition.root=true", "tombstones.on.delete=false")
	root.expect(t, "t r [1] - [1]")
	leaves := s.capture(t, "parts", nil, "slot.name=leaves", "publication.name=leaves")
	leaves.expect(t, "low r [1] - [1]")
	s.query(t, "UPDATE parts.t SET id = 11")
	root.expect(t, "t d [1] [1] -", "t c [11] - [11]")
	leaves.expect(t, "low d [1] [1] -", "low tombstone [1]", "high c [11] - [11]")
}

func createdRows(from, to int) (rows []string) {
	for id := from; id <= to; id++ {
		rows = append(rows, fmt.Sprintf("t c [%d] - [%[1]d]", id))
	}
	return rows
}

func (s *postgresServer) resumesInTransaction(t *testing.T) {
	s.query(t, "CREATE SCHEMA resume; CREATE TABLE resume.t (id int PRIMARY KEY)")
	task := s.capture(t, "resume", nil).streaming(t)
	// COPY puts many rows at one LSN.
	command{args: []string{postgresProgram(t, "psql"), "-X", s.url(), "-c", "COPY resume.t FROM STDIN"}, input: "1\n2\n3\n"}.run(t)
	s.query(t, "INSERT INTO resume.t SELECT generate_series(4, 9000)")
	s.query(t, "INSERT INTO resume.t VALUES (9001)")
	next := 1
	for _, last := range []int{2, 3, 5000, 9000, 9001} {
		task.expect(t, createdRows(next, last)...)
		must(t, task.Source.(connect.Committer).Committed(t.Context(), []connect.Position{task.at}))
		must(t, task.Close())
		task, next = s.capture(t, "resume", task.at.Offset), last+1
	}
}

func (s *postgresServer) repeatsSnapshot(t *testing.T) {
	s.query(t, "CREATE SCHEMA again; CREATE TABLE again.t (id int PRIMARY KEY); INSERT INTO again.t VALUES (1), (2), (3)")
	task := s.capture(t, "again", nil)
	task.expect(t, "t r [1] - [1]", "t r [2] - [2]")
	must(t, task.Close())
	s.query(t, "DELETE FROM again.t WHERE id = 1")
	// With the position stored, and with none.
	for _, offset := range []connect.Fields{task.at.Offset, nil} {
		must(t, task.Close())
		task = s.capture(t, "again", offset)
		task.expect(t, "t d [1] [1] -", "t tombstone [1]", "t r [2] - [2]", "t r [3] - [3]")
	}
	s.query(t, "INSERT INTO again.t VALUES (4)")
	task.expect(t, "t c [4] - [4]")
}

func (s *postgresServer) guardsSlot(t *testing.T) {
	s.query(t, "CREATE SCHEMA guard; CREATE TABLE guard.t (id int PRIMARY KEY); CREATE TABLE elsewhere (n int)")
	task := s.capture(t, "guard", nil).streaming(t)
	first := task.at
	confirmed := func() string {
		return s.query(t, "SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = 'guard'")[0]
	}
	s.query(t, "INSERT INTO elsewhere VALUES (1)")
	must(t, task.until(t, func(r connect.SourceRecord) bool { return r.Position.Offset["lsn"] != first.Offset["lsn"] }))
	if _, err := task.Poll(t.Context()); err != nil || confirmed() != fmt.Sprint(first.Offset["lsn"]) {
		t.Fatalf("with nothing committed the slot is at %s, want %v (%v)", confirmed(), first.Offset, err)
	}
	if _, err := s.capture(t, "guard", first.Offset).Poll(t.Context()); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("a second task got %v", err)
	}
	must(t, task.Source.(connect.Committer).Committed(t.Context(), []connect.Position{task.at}))
	eventually(t, func() error {
		if got := confirmed(); got != fmt.Sprint(task.at.Offset["lsn"]) {
			return fmt.Errorf("the slot is at %s, want %v", got, task.at.Offset)
		}
		return nil
	})
	must(t, task.Close())
	task = s.capture(t, "guard", task.at.Offset, "heartbeat.interval.ms=1000")
	if beat := task.take(t, 1)[0]; beat.Topic != "__debezium-heartbeat.shop" {
		t.Fatalf("got %v, want a heartbeat", beat)
	}
	must(t, task.Close())
	s.capture(t, "guard", first.Offset).fails(t, "ahead of the stored position")
	s.capture(t, "guard", connect.Fields{"lsn": connect.Int64(1 << 50)}).fails(t, "past the end")
	s.capture(t, "guard", first.Offset, "slot.name=gone").fails(t, "does not exist")
	s.capture(t, "guard", nil, "database.password=wrong").fails(t, "password authentication failed")
}

func (s *postgresServer) guardsPublication(t *testing.T) {
	s.query(t, "CREATE SCHEMA pub; CREATE TABLE pub.loose (n int); CREATE TABLE pub.t (id int PRIMARY KEY); INSERT INTO pub.t VALUES (1)")
	s.capture(t, "pub", nil, "publication.autocreate.mode=all_tables").fails(t, "pub.loose")
	s.capture(t, "pub", nil).fails(t, "pub.loose")
	s.capture(t, "pub", nil, "publication.autocreate.mode=disabled").fails(t, "does not exist")
	task := s.capture(t, "pub", nil, "table.exclude.list=pub.loose")
	task.expect(t, "t r [1] - [1]")
	must(t, task.Close())
	s.query(t, "UPDATE pub.loose SET n = 1; ALTER TABLE pub.loose REPLICA IDENTITY FULL")
	task = s.capture(t, "pub", task.at.Offset).streaming(t)
	s.query(t, "INSERT INTO pub.loose VALUES (7); DELETE FROM pub.loose")
	task.expect(t, "loose c - - [7]", "loose d - [7] -")
}

func (s *postgresServer) reconnects(t *testing.T) {
	s.query(t, "CREATE SCHEMA back; CREATE TABLE back.t (id int PRIMARY KEY)")
	task := s.capture(t, "back", nil).streaming(t)
	s.query(t, "INSERT INTO back.t SELECT generate_series(1, 120000)")
	task.expect(t, createdRows(1, 10)...)
	s.kill(t)
	s.start(t)
	s.query(t, "INSERT INTO back.t VALUES (120001)")
	task.expect(t, createdRows(11, 120001)...)
}

// followsPublication captures as a role that can read only what is published, and that the server soon hangs up on.
func (s *postgresServer) followsPublication(t *testing.T) {
	if s.query(t, "SELECT current_setting('server_version_num')::int >= 150000")[0] != "t" {
		t.Skip("column lists and row filters need PostgreSQL 15")
	}
	s.query(t, `CREATE SCHEMA narrow; CREATE TABLE narrow.t (id int PRIMARY KEY, secret text, n int); INSERT INTO narrow.t VALUES (1, 'x', 1), (2, 'x', 2);
		CREATE PUBLICATION narrow FOR TABLE narrow.t (id, n) WHERE (id > 1); CREATE ROLE reader LOGIN REPLICATION PASSWORD 'it''s';
		GRANT USAGE ON SCHEMA narrow TO reader; GRANT SELECT (id, n) ON narrow.t TO reader; ALTER ROLE reader SET wal_sender_timeout = '1500ms'`)
	task := s.capture(t, "narrow", nil, "database.user=reader", "database.password=it's")
	task.expect(t, "t r [2] - [2 2]")
	for id := 3; id <= 4; id++ {
		s.query(t, fmt.Sprintf("INSERT INTO narrow.t VALUES (-%d, 'x', 0), (%[1]d, 'x', 0)", id))
		task.expect(t, fmt.Sprintf("t c [%d] - [%[1]d 0]", id))
		eventually(t, func() error {
			if s.query(t, "SELECT active FROM pg_replication_slots WHERE slot_name = 'narrow'")[0] == "t" {
				return errors.New("the server has not hung up")
			}
			return nil
		})
	}
}

func (s *postgresServer) failsOnInvalidatedSlot(t *testing.T) {
	s.query(t, "CREATE SCHEMA lost; CREATE TABLE lost.t (id serial PRIMARY KEY)")
	task := s.capture(t, "lost", nil).streaming(t)
	must(t, task.Close())
	s.query(t, "ALTER SYSTEM SET max_slot_wal_keep_size = 0")
	eventually(t, func() error {
		if status := s.query(t, `SELECT pg_reload_conf(); INSERT INTO lost.t DEFAULT VALUES; SELECT pg_switch_wal(); CHECKPOINT;
			SELECT wal_status FROM pg_replication_slots WHERE slot_name = 'lost'`)[0]; status != "lost" {
			return fmt.Errorf("the slot is %s", status)
		}
		return nil
	})
	s.capture(t, "lost", task.at.Offset).fails(t, "invalidated")
}
