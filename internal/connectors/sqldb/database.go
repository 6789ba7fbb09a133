package sqldb

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

// database is one connection, and its server's dialect. An error from it is a
// *connect.RetryError if it may pass, and a *refusedError if the data caused it.
type database interface {
	dialect
	// exec returns the number of rows that matched.
	exec(ctx context.Context, sql string, args ...any) (int64, error)
	// query streams a result. A cell is text, or the bytes of a binary column, and is valid only during the call.
	query(ctx context.Context, sql string, args []any, head func([]column), row func(cells [][]byte) error) error
	close()
}

type dialect interface {
	traits() traits
	quote(name string) string
	// placeholder stands for the nth argument, from 1, which is meant for c.
	placeholder(n int, c *column) string
	// sqlType is for a new column. keyParts is 0, or for a key's column the number of columns in that key.
	sqlType(c column, keyParts int) string
	// onConflict turns an INSERT into an upsert. The names are quoted.
	onConflict(t *table, keys, others []string) string
}

// traits are the facts about a server.
type traits struct {
	postgres bool
	// maxRowBytes is the most that one statement can carry.
	maxRowBytes int
	// tableOptions end a CREATE TABLE.
	tableOptions string
	// These take a schema, which may be empty, and a table. columns gives name, type, scale and whether NULL is
	// allowed; uniques gives index and column; entangled gives a row if the table has triggers, foreign keys or loose keys;
	// serials gives the auto-increment columns.
	columns, uniques, entangled, serials string
	// tables gives the schema, name and type of each table and view.
	tables string
	// now gives the seconds since 1970.
	now    string
	typeOf func(name string) kind
}

func (t *target) open(ctx context.Context) (database, error) {
	security, err := t.tlsConfig()
	if err != nil {
		return nil, err
	}
	if t.postgres {
		return openPostgres(ctx, t, security)
	}
	return openMySQL(ctx, t, security)
}

// refusedError is the fault of a record, which would be refused again.
type refusedError struct{ error }

func (e *refusedError) Unwrap() error { return e.error }

func refuse(format string, args ...any) error { return &refusedError{fmt.Errorf(format, args...)} }

func isRefused(err error) bool {
	_, is := errors.AsType[*refusedError](err)
	return is
}

func isPassing(err error) bool {
	_, is := errors.AsType[*connect.RetryError](err)
	return is
}

// connectionError classes an error that is not a server's answer.
func connectionError(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return err
	}
	return connect.Retry(err)
}

// kind is a family of SQL types.
type kind int

const (
	kindText kind = iota // And all that is only read and written as text.
	kindBool
	kindInt8
	kindInt16
	kindInt32
	kindInt64
	kindUint64
	kindFloat32
	kindFloat64
	kindDecimal
	kindBytes
	kindBits
	kindDate
	kindTime
	kindZonedTime
	kindTimestamp
	kindInstant
	kindInterval
	kindJSON
	kindUUID
	kindArray
)

func (k kind) integer() bool  { return k >= kindInt8 && k <= kindUint64 }
func (k kind) temporal() bool { return k >= kindDate && k <= kindInstant }

// anyScale is the scale of a decimal that has no fixed one.
const anyScale = 1 << 20

type column struct {
	name string
	kind kind
	// item is the kind of an array's elements.
	item             kind
	precision, scale int
	nullable         bool
}

// tableName has no schema if the connection's is meant.
type tableName struct{ Schema, Name string }

func (n tableName) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

func (n tableName) quoted(d dialect) string {
	if n.Schema == "" {
		return d.quote(n.Name)
	}
	return d.quote(n.Schema) + "." + d.quote(n.Name)
}

type table struct {
	name    tableName
	columns map[string]*column
	// foldsCase says that the names of columns match in any case.
	foldsCase bool
	uniques   map[string][]string
	// independent says that changes to different keys have the same result in any order.
	independent bool
}

func (t *table) fold(name string) string {
	if t.foldsCase {
		return strings.ToLower(name)
	}
	return name
}

func (t *table) column(name string) *column { return t.columns[t.fold(name)] }

// isUnique reports whether a unique index has just these columns.
func (t *table) isUnique(keys []*column) bool {
	for _, index := range t.uniques {
		if len(index) == len(keys) && !slices.ContainsFunc(keys, func(c *column) bool { return !slices.Contains(index, c.name) }) {
			return true
		}
	}
	return false
}

// texts returns a small result whole.
func texts(ctx context.Context, db database, sql string, args ...any) (rows [][]string, err error) {
	width := 0
	err = db.query(ctx, sql, args, func(columns []column) { width = len(columns) }, func(cells [][]byte) error {
		row := make([]string, max(width, 4)) // So that a server's short answer cannot cause a panic.
		for i, cell := range cells {
			row[i] = string(cell)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// describeColumns returns a table with no columns if there is none of that name.
func describeColumns(ctx context.Context, db database, name tableName) (*table, error) {
	facts := db.traits()
	t := &table{name: name, columns: map[string]*column{}, uniques: map[string][]string{}, foldsCase: !facts.postgres}
	rows, err := texts(ctx, db, facts.columns, name.Schema, name.Name)
	for _, row := range rows {
		c := &column{name: row[0], kind: facts.typeOf(row[1]), nullable: row[3] == "YES"}
		if _, err := fmt.Sscan(row[2], &c.scale); err != nil {
			c.scale = anyScale
		}
		t.columns[t.fold(c.name)] = c
	}
	return t, err
}

// describe is describeColumns with the table's constraints.
func describe(ctx context.Context, db database, name tableName) (*table, error) {
	t, err := describeColumns(ctx, db, name)
	if err != nil || len(t.columns) == 0 {
		return t, err
	}
	rows, err := texts(ctx, db, db.traits().uniques, name.Schema, name.Name)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		t.uniques[row[0]] = append(t.uniques[row[0]], row[1])
	}
	rows, err = texts(ctx, db, db.traits().entangled, name.Schema, name.Name)
	t.independent = len(rows) == 0 && len(t.uniques) <= 1
	return t, err
}
