package sqldb

import (
	"context"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/klamm-io/klamm/connect"
)

// postgres sends values as text of no stated type, so that the server reads each as its column's.
type postgres struct{ conn *pgconn.PgConn }

// neutralSettings overrides all that pgconn would take from PG* variables and the home directory.
const neutralSettings = "host=localhost port=5432 user=x password=x dbname=x connect_timeout=0 sslmode=disable sslcert='' sslkey='' sslrootcert='' " +
	"sslcertmode=allow sslnegotiation=postgres target_session_attrs=any channel_binding=prefer require_auth='' min_protocol_version=3.0 max_protocol_version=3.0"

func openPostgres(ctx context.Context, t *target, security *tls.Config) (database, error) {
	cfg, err := pgconn.ParseConfig(neutralSettings)
	if err != nil {
		return nil, fmt.Errorf("unset PGSERVICE in the worker's environment: %w", err)
	}
	cfg.Host, cfg.Port, cfg.Database, cfg.User, cfg.Password = t.host, t.port, t.database, t.user, t.password
	cfg.TLSConfig, cfg.Fallbacks, cfg.ConnectTimeout, cfg.DialFunc = security, nil, t.timeout, new(net.Dialer).DialContext
	if t.tls == tlsPrefer {
		cfg.Fallbacks = []*pgconn.FallbackConfig{{Host: t.host, Port: t.port}}
	}
	cfg.RuntimeParams = map[string]string{"application_name": t.application, "client_encoding": "UTF8", "DateStyle": "ISO", "TimeZone": "UTC"}
	if t.searchPath != "" {
		cfg.RuntimeParams["search_path"] = t.searchPath
	}
	conn, err := pgconn.ConnectConfig(ctx, cfg)
	if err != nil {
		return nil, postgresError(err)
	}
	db := &postgres{conn}
	if err := conn.Exec(ctx, "SET extra_float_digits = 3; SET bytea_output = hex").Close(); err != nil {
		db.close()
		return nil, postgresError(err)
	}
	return db, nil
}

func postgresError(err error) error {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return connectionError(err)
	}
	in := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(answer.Code, p) })
	}
	switch {
	case in("08", "40", "53", "57", "58", "55P03", "55006", "25006", "25P03"): // Connection, deadlock, resources, shutdown, I/O, locks, standby.
		return connect.Retry(err)
	case in("21", "22", "23", "44", "54", "P0001", "42804", "42883", "42701", "428C9"): // Data, constraints, limits, a trigger's RAISE, types.
		return &refusedError{err}
	}
	return err
}

func (p *postgres) send(ctx context.Context, sql string, args []any) *pgconn.ResultReader {
	values := make([][]byte, len(args))
	for i, arg := range args {
		if arg != nil {
			values[i] = append([]byte{}, postgresText(arg)...)
		}
	}
	return p.conn.ExecParams(ctx, sql, values, nil, nil, nil)
}

func postgresText(arg any) string {
	switch v := arg.(type) {
	case string:
		return v
	case int64:
		return strconv.FormatInt(v, 10)
	case []byte:
		return `\x` + hex.EncodeToString(v)
	}
	return fmt.Sprint(arg)
}

func (p *postgres) exec(ctx context.Context, sql string, args ...any) (int64, error) {
	tag, err := p.send(ctx, sql, args).Close()
	return tag.RowsAffected(), postgresError(err)
}

func (p *postgres) query(ctx context.Context, sql string, args []any, head func([]column), row func([][]byte) error) error {
	result := p.send(ctx, sql, args)
	columns := make([]column, len(result.FieldDescriptions()))
	for i, f := range result.FieldDescriptions() {
		columns[i] = column{name: f.Name, kind: postgresKinds[f.DataTypeOID], scale: anyScale, nullable: true}
		if modifier := int(f.TypeModifier) - 4; columns[i].kind == kindDecimal && modifier >= 0 {
			columns[i].precision, columns[i].scale = modifier>>16, (modifier&0x7ff^1024)-1024
		}
	}
	head(columns)
	for result.NextRow() {
		cells := result.Values()
		err := unescapeBytes(columns, cells)
		if err == nil {
			err = row(cells)
		}
		if err != nil {
			_ = p.conn.Conn().Close() // Or the rest of the result would be read first.
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	return postgresError(err)
}

func unescapeBytes(columns []column, cells [][]byte) (err error) {
	if len(cells) != len(columns) {
		return errors.New("the server sent a row of the wrong width")
	}
	for i, cell := range cells {
		if columns[i].kind == kindBytes && len(cell) >= 2 {
			if cells[i], err = hex.AppendDecode([]byte{}, cell[2:]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *postgres) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = p.conn.Close(ctx) // The server rolls back either way.
}

var postgresKinds = map[uint32]kind{
	pgtype.BoolOID: kindBool, pgtype.Int2OID: kindInt16, pgtype.Int4OID: kindInt32, pgtype.Int8OID: kindInt64,
	pgtype.Float4OID: kindFloat32, pgtype.Float8OID: kindFloat64, pgtype.NumericOID: kindDecimal, pgtype.ByteaOID: kindBytes,
	pgtype.BitOID: kindBits, pgtype.VarbitOID: kindBits, pgtype.DateOID: kindDate, pgtype.TimeOID: kindTime, pgtype.TimetzOID: kindZonedTime,
	pgtype.TimestampOID: kindTimestamp, pgtype.TimestamptzOID: kindInstant, pgtype.IntervalOID: kindInterval,
	pgtype.JSONOID: kindJSON, pgtype.JSONBOID: kindJSON, pgtype.UUIDOID: kindUUID,
}

const postgresTable = `to_regclass(concat_ws('.', quote_ident(nullif($1::text, '')), quote_ident($2::text)))`

func (*postgres) traits() traits {
	return traits{
		postgres: true, maxRowBytes: 500 << 20,
		columns: `SELECT attname, CASE WHEN typcategory = 'A' THEN 'array' ELSE coalesce(nullif(typbasetype, 0), t.oid)::text END,
			CASE WHEN 1700 IN (atttypid, typbasetype) AND greatest(atttypmod, typtypmod) >= 4 THEN (((greatest(atttypmod, typtypmod) - 4) & 2047) # 1024) - 1024 END,
			CASE WHEN attnotnull THEN 'NO' ELSE 'YES' END
			FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attnum > 0 AND NOT attisdropped AND attrelid = ` + postgresTable,
		uniques: `SELECT indexrelid, attname FROM pg_index LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
			WHERE (indisunique OR indisexclusion) AND indrelid = ` + postgresTable,
		serials: `SELECT attname FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
			WHERE NOT attisdropped AND (attidentity <> '' OR pg_get_expr(adbin, adrelid) LIKE 'nextval(%') AND attrelid = ` + postgresTable,
		// Foreign keys are triggers too.
		entangled: `SELECT 1 FROM pg_class c WHERE oid = ` + postgresTable + ` AND (relhastriggers OR relhasrules OR relkind <> 'r' OR EXISTS (
			SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_collation l ON l.oid = attcollation
			WHERE attrelid = c.oid AND (typname = 'citext' OR NOT collisdeterministic)))`,
		tables: `SELECT nspname, relname, CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'p' THEN 'PARTITIONED TABLE' ELSE 'TABLE' END
			FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm') AND nspname !~ '^pg_'
			AND nspname <> 'information_schema'`,
		now: `SELECT extract(epoch FROM now())`,
		typeOf: func(name string) kind {
			oid, err := strconv.ParseUint(name, 10, 32)
			if err != nil {
				return kindArray
			}
			return postgresKinds[uint32(oid)]
		},
	}
}

func (*postgres) quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (*postgres) placeholder(n int, _ *column) string { return "$" + strconv.Itoa(n) }

var postgresTypes = map[kind]string{
	kindText: "text", kindBool: "boolean", kindInt8: "smallint", kindInt16: "smallint", kindInt32: "integer", kindInt64: "bigint",
	kindFloat32: "real", kindFloat64: "double precision", kindDecimal: "numeric", kindBytes: "bytea", kindBits: "bit varying",
	kindDate: "date", kindTime: "time", kindZonedTime: "timetz", kindTimestamp: "timestamp", kindInstant: "timestamptz",
	kindInterval: "interval", kindJSON: "jsonb", kindUUID: "uuid",
}

func (*postgres) sqlType(c column, _ int) string {
	switch {
	case c.kind == kindArray:
		return postgresTypes[c.item] + "[]"
	case c.kind == kindDecimal && c.scale >= 0 && c.scale < 1000:
		return fmt.Sprintf("numeric(1000, %d)", c.scale)
	}
	return postgresTypes[c.kind]
}

func (*postgres) onConflict(_ *table, keys, others []string) string {
	clause := " ON CONFLICT (" + strings.Join(keys, ", ") + ") DO "
	if len(others) == 0 {
		return clause + "NOTHING"
	}
	sets := make([]string, len(others))
	for i, name := range others {
		sets[i] = name + " = EXCLUDED." + name
	}
	return clause + "UPDATE SET " + strings.Join(sets, ", ")
}
