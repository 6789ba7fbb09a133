package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/klamm-io/klamm/connect"
)

const (
	connectTimeout = 10 * time.Second
	// maxMessage is PostgreSQL's own limit on a row.
	maxMessage = 1 << 30
)

// session is one connection. Its errors are marked for a retry where that may help.
type session struct{ *pgconn.PgConn }

func dial(ctx context.Context, o *options, replication bool) (*session, error) {
	// Each is given even if it is empty, or the worker's PG* variables and home directory would fill it in.
	var keywords strings.Builder
	for keyword, setting := range map[string]string{
		"host": "hostname", "port": "port", "user": "user", "dbname": "dbname",
		"sslmode": "sslmode", "sslrootcert": "sslrootcert", "sslcert": "sslcert", "sslkey": "sslkey",
	} {
		fmt.Fprintf(&keywords, "%s='%s' ", keyword, strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(o.Config["database."+setting]))
	}
	cfg, err := pgconn.ParseConfigWithOptions(keywords.String(), pgconn.ParseConfigOptions{
		GetSSLPassword: func(context.Context) string { return o.Config["database.sslpassword"] },
	})
	if err != nil {
		return nil, fmt.Errorf("the database.* settings: %w", err)
	}
	cfg.Password, cfg.ConnectTimeout = o.Config["database.password"], connectTimeout
	cfg.RuntimeParams = map[string]string{
		"application_name": "klamm-connect",
		// Values come as text, which must be the same from snapshot and stream whatever the server's defaults.
		"client_encoding": "UTF8", "DateStyle": "ISO", "TimeZone": "UTC", "IntervalStyle": "iso_8601",
		"bytea_output": "hex", "extra_float_digits": "3", "lc_monetary": "C",
		"search_path": "pg_catalog", "standard_conforming_strings": "on",
		// A snapshot takes as long as Kafka does.
		"statement_timeout": "0", "idle_in_transaction_session_timeout": "0",
		// A policy that would hide rows from the snapshot is then an error.
		"row_security": "off",
	}
	if replication {
		cfg.RuntimeParams["replication"] = "database"
	}
	conn, err := pgconn.ConnectConfig(ctx, cfg)
	if err != nil {
		return nil, classify(err)
	}
	conn.Frontend().SetMaxBodyLen(maxMessage)
	return &session{conn}, nil
}

// classify marks the errors of the network, and those of the server that pass.
func classify(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return err
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return connect.Retry(err)
	}
	// Connections, deadlocks, resources, shutdowns, a slot in use, and a lock not to be had.
	passing := []string{"08", "40", "53", "57", "55006", "55P03"}
	if slices.ContainsFunc(passing, func(code string) bool { return strings.HasPrefix(refusal.Code, code) }) {
		return connect.Retry(err)
	}
	if refusal.Detail != "" {
		return fmt.Errorf("%w: %s", err, refusal.Detail)
	}
	return err
}

// query returns rows as text by the names of their columns, with "" for a null.
func (s *session) query(ctx context.Context, sql string, args ...string) ([]map[string]string, error) {
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = []byte(arg)
	}
	result := s.ExecParams(ctx, sql, params, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, classify(result.Err)
	}
	rows := make([]map[string]string, len(result.Rows))
	for i, values := range result.Rows {
		rows[i] = map[string]string{}
		for j := range min(len(values), len(result.FieldDescriptions)) {
			rows[i][result.FieldDescriptions[j].Name] = string(values[j])
		}
	}
	return rows, nil
}

func (s *session) exec(ctx context.Context, sql string) error {
	return classify(s.Exec(ctx, sql).Close())
}

// receive returns the next message, which is good until the next call, or nil at the deadline.
// A deadline on the socket costs far less than a context for each message.
func (s *session) receive(deadline time.Time) (pgproto3.BackendMessage, error) {
	if err := s.Conn().SetReadDeadline(deadline); err != nil {
		return nil, classify(err)
	}
	message, err := s.ReceiveMessage(context.Background())
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && !time.Now().Before(deadline) {
		return nil, nil
	}
	if refusal, ok := message.(*pgproto3.ErrorResponse); ok {
		err = pgconn.ErrorResponseToPgError(refusal)
	}
	if err != nil {
		return nil, classify(err)
	}
	return message, nil
}

// close may be called on nil.
func (s *session) close() {
	if s == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.Close(ctx) // The socket is closed whatever the error.
}

// identifier quotes the parts of a name.
func identifier(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// literal quotes text for the commands that take no parameters.
func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
