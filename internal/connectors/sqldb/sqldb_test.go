package sqldb

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/klamm-io/klamm/connect"
)

func TestURLs(t *testing.T) {
	for url, want := range map[string]tlsMode{
		"postgresql://h/d": tlsPrefer, "postgresql://[::1]:1/d?ssl=true": tlsVerifyFull, "postgresql://h/d?sslmode=require&sslrootcert=f": tlsVerifyCA,
		"mysql://h/d?useSSL=false": tlsDisable, "mysql://h/d?useSSL=true": tlsRequire, "mysql://h/d?sslMode=VERIFY_IDENTITY": tlsVerifyFull,
		"mariadb://h/d?useSsl=true": tlsVerifyFull, "mariadb://h/d?sslMode=trust&rewriteBatchedStatements=true": tlsRequire,
	} {
		if got, err := parseURL("jdbc:" + url); err != nil || got.tls != want {
			t.Errorf("%s: %+v, %v", url, got, err)
		}
	}
	for _, url := range []string{"oracle:thin:u/secret@h", "mysql://u:secret@h/d", "mysql://h", "mysql://a,b/d", "mysql:///d", "mysql://h:99999/d",
		"mysql://h/d?password=secret%", "mysql://h/d?password=secret#1", "mysql://h/d?allowLoadLocalInfile=true", "mysql://h/d?allowAllFiles=true",
		"postgresql://h/d?password=a&secret", "postgresql://h/d?passfile=secret", "postgresql://h/d?sslmode=secret"} {
		if _, err := parseURL("jdbc:" + url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestFaultsNameTheirSetting(t *testing.T) {
	sink, source := sinkConnector().Connector, sourceConnector().Connector
	for _, c := range []struct {
		connector      connect.Connector
		settings, want string
	}{
		{sink, "", ""}, {sink, "insert.mode=upsert primary.key.mode=record_key delete.enabled=true", ""},
		{sink, "connection.url=jdbc:mysql://h/d?serverTimezone=UTC", "connection.url"}, {source, "mode=bulk connection.url=jdbc:oracle:h", "connection.url"},
		{sink, "connection.user=", "connection.user"}, {sink, "delete.enabled=true", "delete.enabled"}, {sink, "insert.mode=upsert", "pk.mode"},
		{sink, "pk.mode=kafka pk.fields=a", "pk.fields"}, {sink, "table.name.format=${source.table}", "table.name.format"},
		{sink, "truncate.enabled=true", "truncate.enabled"}, {sink, "dialect.name=PostgreSqlDatabaseDialect", "dialect.name"},
		{source, "mode=incrementing", ""}, {source, "mode=timestamp", "timestamp.column.name"}, {source, "mode=bulk query=q", "topic.prefix"},
		{source, "mode=bulk topic.prefix=a/", "topic.prefix"}, {source, "mode=bulk topic.prefix=.", ""}, {source, "mode=bulk query=q topic.prefix=.", "topic.prefix"},
		{source, "mode=bulk query.suffix=x", "query.suffix"}, {source, "mode=bulk table.whitelist=a table.blacklist=b", "table.blacklist"},
	} {
		cfg := connect.Config{"connection.url": "jdbc:mysql://127.0.0.1/d", "connection.user": "u"}
		for _, s := range c.connector.Settings {
			if s.Default != "" {
				cfg[s.Name] = s.Default
			}
		}
		for pair := range strings.FieldsSeq(c.settings) {
			name, value, _ := strings.Cut(pair, "=")
			cfg[name] = value
		}
		err := c.connector.Validate(t.Context(), connect.Env{}, cfg)
		if got, ok := errors.AsType[*connect.SettingError](err); c.want == "" && err != nil || c.want != "" && (!ok || got.Name != c.want) {
			t.Errorf("%s: %v", c.settings, err)
		}
	}
}

func TestErrorClasses(t *testing.T) {
	pg := func(code string) error { return postgresError(&pgconn.PgError{Code: code}) }
	my := func(number uint16, state string) error {
		return mysqlError(&mysql.MySQLError{Number: number, SQLState: [5]byte([]byte(state))})
	}
	for _, err := range []error{pg("40P01"), pg("53100"), pg("57P01"), my(1213, "40001"), my(1114, "HY000"), my(1205, "HY000"), mysqlError(mysql.ErrInvalidConn)} {
		if !isPassing(err) || isRefused(err) {
			t.Errorf("%v should be retried", err)
		}
	}
	// Without a privilege every row would go to the dead letters.
	for _, err := range []error{pg("42501"), my(1142, "42000")} {
		if isPassing(err) || isRefused(err) {
			t.Errorf("%v should fail the task", err)
		}
	}
}

func TestPlanKeepsEachKeysOrder(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var shapes []*shape
		for _, movable := range []bool{true, true, false, false} {
			in := &table{}
			for _, act := range []action{upsert, upsert, remove, patch} {
				shapes = append(shapes, &shape{action: act, table: in, columns: []*column{{name: "k"}}, keys: 1, movable: movable})
			}
		}
		rows := make([]*row, 150)
		for i := range rows {
			rows[i] = &row{shape: shapes[random.IntN(len(shapes))], args: []any{int64(random.IntN(5)), i}, bytes: random.IntN(40)}
		}
		// Each shape writes a column of its own.
		outcome := func(rows []*row) (state map[rowKey]map[*shape]any, fixed []*row) {
			state = map[rowKey]map[*shape]any{}
			for _, r := range rows {
				if state[r.key()] == nil || r.shape.action == remove {
					state[r.key()] = map[*shape]any{}
				}
				if state[r.key()][r.shape] = r.args[1]; !r.shape.movable {
					fixed = append(fixed, r)
				}
			}
			return state, fixed
		}
		sent := func(reorder bool) (all []*row) {
			for _, s := range plan(rows, limits{4, 100}, reorder) {
				keys := map[rowKey]bool{}
				for _, r := range s.rows {
					keys[r.key()] = true
				}
				if len(keys) < len(s.rows) || len(s.rows) > 4 || s.bytes > 100 {
					t.Fatalf("seed %d: %d rows, %d keys, %d bytes", seed, len(s.rows), len(keys), s.bytes)
				}
				all = append(all, s.rows...)
			}
			return all
		}
		want, wantFixed := outcome(rows)
		got, gotFixed := outcome(sent(true))
		if !maps.EqualFunc(got, want, maps.Equal) || !slices.Equal(gotFixed, wantFixed) || !slices.Equal(sent(false), rows) {
			t.Fatalf("seed %d: the order changed", seed)
		}
	}
}

func TestBind(t *testing.T) {
	named := func(name string, v connect.Value) connect.Data {
		return connect.Data{Schema: &connect.Schema{Type: v.Type(), Name: name}, Value: v}
	}
	deep := connect.Array{}
	for range maxDepth + 1 {
		deep = connect.Array{deep}
	}
	for i, c := range []struct {
		data connect.Data
		kind kind
		want any // nil for an error
	}{
		{connect.Data{Schema: connect.DecimalSchema(3), Value: connect.Bytes{0xff}}, kindDecimal, "-0.001"},
		{connect.Data{Schema: connect.DecimalSchema(-2), Value: connect.Bytes{7}}, kindInt32, int64(700)},
		{connect.Data{Schema: connect.DecimalSchema(1 << 30), Value: connect.Bytes{1}}, kindDecimal, nil},
		{named(connect.Decimal, connect.String("1")), kindDecimal, nil},
		{named(variableDecimal, connect.Struct{}), kindDecimal, nil},
		{named(connect.Date, connect.Int32(-719163)), kindDate, "0001-12-31 BC"},
		{named(debeziumTime+"MicroTimestamp", connect.Int64(9223372036825200000)), kindTimestamp, "infinity"},
		{named(debeziumTime+"MicroTime", connect.Int64(86400e6)), kindTime, "24:00:00.000000"},
		{named(debeziumTime+"MicroDuration", connect.Int64(-1)), kindInterval, "-00:00:00.000001"},
		{named("io.debezium.data.Bits", connect.Bytes{2, 1}), kindBits, "100000010"},
		{connect.Data{Value: connect.Int64(0)}, kindText, "0"},
		{connect.Data{Value: connect.Int64(20200101)}, kindDate, nil},
		{connect.Data{Value: connect.Int64(1e6)}, kindInterval, nil},
		{connect.Data{Value: connect.String("word")}, kindInt32, nil},
		{connect.Data{Value: connect.String("AQ==")}, kindBytes, []byte{1}},
		{connect.Data{Value: connect.Struct{nil}}, kindJSON, nil},
		{connect.Data{Value: deep}, kindJSON, nil},
		{connect.Data{Value: deep}, kindArray, nil},
	} {
		got, err := binder{true, time.UTC}.bind(c.data, &column{kind: c.kind, scale: anyScale})
		if (err != nil) != (c.want == nil) || err == nil && fmt.Sprintf("%T%[1]v", got) != fmt.Sprintf("%T%[1]v", c.want) {
			t.Errorf("case %d: got %#v, %v", i, got, err)
		}
	}
}

func TestChooseTables(t *testing.T) {
	found := [][]string{{"public", "b", "TABLE"}, {"public", "a", "TABLE"}, {"old", "a", "TABLE"}, {"public", "v", "VIEW"}}
	for setting, want := range map[string]string{
		"table.whitelist=public.a,b,v": "[public.a public.b]", "table.blacklist=db.public.a": "[old.a public.b]", "schema.pattern=p_b%": "[public.a public.b]",
		"table.types=VIEW": "[public.v]", "table.whitelist=a": "would share a topic",
	} {
		cfg := connect.Config{"table.types": "TABLE"}
		name, value, _ := strings.Cut(setting, "=")
		cfg[name] = value
		if got := fmt.Sprint(chooseTables(cfg, "db", found)); !strings.Contains(got, want) {
			t.Errorf("%s: %s", setting, got)
		}
	}
}

func TestOffsets(t *testing.T) {
	before1970 := mark{at: time.Unix(-2, 1000), id: -3, hasAt: true, hasID: true}
	if got, err := markOf(before1970.offset()); err != nil || got != before1970 {
		t.Errorf("got %+v, %v", got, err)
	}
	orders := connect.Fields{"table": connect.String("orders")}
	for _, p := range []connect.Position{
		{Partition: orders, Offset: connect.Fields{"incrementing": connect.String("1")}},
		{Partition: orders, Offset: connect.Fields{"id": connect.Int64(1)}},
		{Partition: connect.Fields{"file": nil}, Offset: connect.Fields{"incrementing": connect.Int64(1)}},
	} {
		if checkOffset(nil, p) == nil {
			t.Errorf("accepted %v", p)
		}
	}
}
