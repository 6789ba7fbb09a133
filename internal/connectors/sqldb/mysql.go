package sqldb

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/klamm-io/klamm/connect"
)

// mySQL is a connection to MySQL or MariaDB.
type mySQL struct {
	pool      *sql.DB
	conn      *sql.Conn
	maxPacket int
	// collation tells apart strings that differ only in case or trailing spaces.
	collation string
}

// mysqlMaxScale is the most digits after the point that both servers keep.
const mysqlMaxScale = 30

func openMySQL(ctx context.Context, t *target, security *tls.Config) (database, error) {
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.DBName = "tcp", net.JoinHostPort(t.host, strconv.Itoa(int(t.port))), t.database
	cfg.User, cfg.Passwd, cfg.TLS, cfg.AllowFallbackToPlaintext = t.user, t.password, security, t.tls == tlsPrefer
	cfg.ClientFoundRows, cfg.MaxAllowedPacket, cfg.Logger = true, 0, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	if t.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.timeout)
		defer cancel()
	}
	db := &mySQL{pool: sql.OpenDB(connector), collation: "utf8mb4_0900_bin"}
	if db.conn, err = db.pool.Conn(ctx); err == nil {
		// Whatever the server's defaults: nothing is cut to fit, a key of 0 stays 0, and a slow Kafka does not end a query.
		_, err = db.conn.ExecContext(ctx, "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, net_write_timeout = 3600, "+
			"sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'")
	}
	var version string
	if err == nil {
		err = db.conn.QueryRowContext(ctx, "SELECT @@max_allowed_packet, version()").Scan(&db.maxPacket, &version)
	}
	if err != nil {
		db.close()
		return nil, mysqlError(err)
	}
	if strings.Contains(version, "MariaDB") {
		db.collation = "utf8mb4_nopad_bin"
	}
	return db, nil
}

var (
	// Full disks, memory, connections, shutdown, locks, a read-only replica, and killed queries.
	mysqlPassing = []uint16{3, 1021, 1026, 1030, 1037, 1038, 1040, 1041, 1053, 1114, 1135, 1180, 1203, 1205, 1206, 1213, 1226, 1290, 1317,
		1412, 1461, 1615, 1792, 1836, 1927, 1969, 3024, 4031}
	// Faults of a row, or of its names, whose SQLSTATE does not say so.
	mysqlRefusing = []uint16{1059, 1060, 1102, 1103, 1110, 1117, 1118, 1166, 1265, 1267, 1270, 1300, 1364, 1366, 1644, 1906, 3105, 3819, 3854, 3988}
)

func mysqlError(err error) error {
	answer, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return connectionError(err)
	}
	switch class := string(answer.SQLState[:2]); {
	case class == "08" || class == "40" || slices.Contains(mysqlPassing, answer.Number):
		return connect.Retry(err)
	case answer.Number == 1242: // See onConflict.
		return refuse("the row clashes with another in a unique index (%w)", err)
	case class == "22" || class == "23" || slices.Contains(mysqlRefusing, answer.Number):
		return &refusedError{err}
	}
	return err
}

func (m *mySQL) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := m.conn.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, mysqlError(err)
	}
	return result.RowsAffected()
}

func (m *mySQL) query(ctx context.Context, statement string, args []any, head func([]column), row func([][]byte) error) error {
	// Prepared even with no arguments, since the text protocol rounds a FLOAT.
	prepared, err := m.conn.PrepareContext(ctx, statement)
	if err != nil {
		return mysqlError(err)
	}
	defer func() { _ = prepared.Close() }()
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	rows, err := prepared.QueryContext(ctx, args...)
	if err != nil {
		return mysqlError(err)
	}
	defer func() { _ = rows.Close() }()
	types, err := rows.ColumnTypes()
	if err != nil {
		return mysqlError(err)
	}
	columns, cells, into := make([]column, len(types)), make([][]byte, len(types)), make([]any, len(types))
	for i, t := range types {
		precision, scale, _ := t.DecimalSize()
		columns[i] = column{name: t.Name(), kind: mysqlKinds[t.DatabaseTypeName()], precision: int(precision), scale: int(scale), nullable: true}
		into[i] = &cells[i]
	}
	head(columns)
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return mysqlError(err)
		}
		if err := row(cells); err != nil {
			abandon() // Or the rest of the result would be read first.
			return err
		}
	}
	return mysqlError(rows.Err())
}

func (m *mySQL) close() {
	if m.conn != nil {
		_ = m.conn.Close() // The server rolls back either way.
	}
	_ = m.pool.Close()
}

var mysqlKinds = map[string]kind{
	"TINYINT": kindInt8, "SMALLINT": kindInt16, "MEDIUMINT": kindInt32, "INT": kindInt32, "BIGINT": kindInt64, "YEAR": kindInt32,
	"UNSIGNED TINYINT": kindInt16, "UNSIGNED SMALLINT": kindInt32, "UNSIGNED MEDIUMINT": kindInt32, "UNSIGNED INT": kindInt64, "UNSIGNED BIGINT": kindUint64,
	"FLOAT": kindFloat32, "DOUBLE": kindFloat64, "DECIMAL": kindDecimal, "BIT": kindBits, "JSON": kindJSON,
	"BINARY": kindBytes, "VARBINARY": kindBytes, "TINYBLOB": kindBytes, "BLOB": kindBytes, "MEDIUMBLOB": kindBytes, "LONGBLOB": kindBytes, "GEOMETRY": kindBytes,
	"DATE": kindDate, "TIME": kindTime, "DATETIME": kindTimestamp, "TIMESTAMP": kindInstant,
}

func (m *mySQL) traits() traits {
	const its = ` WHERE table_schema = coalesce(nullif(?, ''), database()) AND table_name = ?`
	return traits{
		maxRowBytes:  m.maxPacket - 1024,
		tableOptions: " ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE " + m.collation,
		columns:      `SELECT column_name, data_type, numeric_scale, is_nullable FROM information_schema.columns` + its,
		uniques:      `SELECT index_name, column_name FROM information_schema.statistics` + its + ` AND non_unique = 0`,
		serials:      `SELECT column_name FROM information_schema.columns` + its + ` AND extra LIKE '%auto_increment%'`,
		entangled: `SELECT 1 FROM (SELECT coalesce(nullif(?, ''), database()) AS s, ? AS t) n WHERE
			EXISTS (SELECT 1 FROM information_schema.triggers WHERE event_object_schema = database() AND event_object_table = t) OR
			EXISTS (SELECT 1 FROM information_schema.referential_constraints WHERE constraint_schema = database() AND t IN (table_name, referenced_table_name)) OR
			EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = database() AND table_name = t AND column_key <> ''
				AND collation_name <> '` + m.collation + `') OR s <> database()`,
		tables: `SELECT table_schema, table_name, IF(table_type = 'VIEW', 'VIEW', 'TABLE') FROM information_schema.tables
			WHERE table_schema = database() AND table_type <> 'SEQUENCE'`,
		now:    `SELECT unix_timestamp(now(6))`,
		typeOf: func(name string) kind { return mysqlKinds[strings.ToUpper(name)] },
	}
}

func (*mySQL) quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (*mySQL) placeholder(_ int, c *column) string {
	if c != nil && c.kind == kindDecimal && c.scale != anyScale {
		// MySQL compares a decimal and a string as doubles, so that one key would match its neighbours.
		return fmt.Sprintf("CAST(? AS DECIMAL(65, %d))", c.scale)
	}
	return "?"
}

var mysqlTypes = map[kind]string{
	kindText: "LONGTEXT", kindBool: "BOOLEAN", kindInt8: "TINYINT", kindInt16: "SMALLINT", kindInt32: "INT", kindInt64: "BIGINT",
	kindFloat32: "FLOAT", kindFloat64: "DOUBLE", kindBytes: "LONGBLOB", kindBits: "LONGBLOB", kindDate: "DATE", kindTime: "TIME(6)", kindZonedTime: "VARCHAR(32)",
	kindTimestamp: "DATETIME(6)", kindInstant: "DATETIME(6)", kindInterval: "BIGINT", kindJSON: "JSON", kindUUID: "VARCHAR(36)", kindArray: "JSON",
}

func (*mySQL) sqlType(c column, keyParts int) string {
	const keyCharacters = 768 // InnoDB's 3072 bytes.
	switch name := mysqlTypes[c.kind]; {
	case c.kind == kindDecimal:
		return fmt.Sprintf("DECIMAL(65, %d)", min(max(c.scale, 0), mysqlMaxScale))
	case keyParts > 0 && name == "LONGBLOB":
		return fmt.Sprintf("VARBINARY(%d)", keyCharacters/keyParts)
	case keyParts > 0 && (name == "LONGTEXT" || name == "JSON"):
		return fmt.Sprintf("VARCHAR(%d)", keyCharacters/keyParts)
	default:
		return name
	}
}

func (*mySQL) onConflict(t *table, keys, others []string) string {
	var sets []string
	if len(t.uniques) > 1 {
		// A clash in another unique index would overwrite the row of another key. A subquery of two rows makes that an error.
		for _, key := range keys {
			sets = append(sets, fmt.Sprintf("%[1]s = IF(%[1]s = VALUES(%[1]s), %[1]s, (SELECT NULL UNION ALL SELECT NULL))", key))
		}
	} else if len(others) == 0 {
		others = keys[:1]
	}
	for _, name := range others {
		sets = append(sets, name+" = VALUES("+name+")")
	}
	return " ON DUPLICATE KEY UPDATE " + strings.Join(sets, ", ")
}
