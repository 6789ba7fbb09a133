package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/klamm-io/klamm/connect"
)

// maxColumns is PostgreSQL's limit, and above InnoDB's.
const maxColumns = 1600

// prepare readies a record and its table. It returns no row for a delete from a table that is yet to be created.
func (s *sink) prepare(ctx context.Context, r *connect.SinkRecord, shapes map[string]*shape) (*row, error) {
	ch, err := s.changeOf(r)
	if err != nil {
		return nil, err
	}
	if len(ch.fields)+len(ch.unavailable) > maxColumns {
		return nil, refuse("the record has more than %d fields", maxColumns)
	}
	signature := strconv.AppendInt([]byte(ch.action), int64(ch.keys), 10)
	add := func(name string) {
		signature = append(append(strconv.AppendInt(append(signature, ' '), int64(len(name)), 10), ' '), name...)
	}
	add(ch.table.Schema)
	add(ch.table.Name)
	for _, f := range ch.fields {
		add(f.name)
	}
	sh := shapes[string(signature)]
	if sh == nil {
		if sh, err = s.shapeOf(ctx, ch); sh == nil {
			return nil, err
		}
		shapes[string(signature)] = sh
	}
	out := &row{record: r, shape: sh, args: make([]any, len(ch.fields))}
	values := binder{s.target.postgres, s.target.zone}
	for i, f := range ch.fields {
		if out.args[i], err = values.bind(f.Data, sh.columns[i]); err != nil {
			return nil, refuse("field %q of table %q: %w", f.name, ch.table, err)
		}
		out.bytes += 32 // Its type, length and placeholder.
		switch arg := out.args[i].(type) {
		case string:
			out.bytes += len(arg)
		case []byte:
			out.bytes += len(arg)
		}
	}
	// The server would only hang up, which looks like a fault that passes.
	if out.bytes > s.traits.maxRowBytes {
		return nil, refuse("the row has %d bytes, and the server takes %d (max_allowed_packet in MySQL)", out.bytes, s.traits.maxRowBytes)
	}
	return out, nil
}

func (s *sink) shapeOf(ctx context.Context, ch *change) (*shape, error) {
	all := slices.Concat(ch.fields, ch.unavailable)
	names := []string{ch.table.Schema, ch.table.Name}
	for _, f := range all {
		names = append(names, f.name)
	}
	for i, name := range names {
		// PostgreSQL would cut a longer name short, so that two could become one.
		if name == "" && i > 0 || strings.ContainsRune(name, 0) || !utf8.ValidString(name) || s.target.postgres && len(name) > 63 {
			return nil, refuse("%.80q cannot name a table or column: it is empty, too long, or not text", name)
		}
	}
	t := s.tables[ch.table]
	if t == nil {
		t = &table{name: ch.table}
		if err := s.reread(ctx, t); err != nil {
			return nil, err
		}
		s.tables[ch.table] = t
	}
	if len(t.columns) == 0 && !s.create {
		return nil, fmt.Errorf("table %q does not exist; create it, or set auto.create=true", ch.table)
	}
	if len(t.columns) == 0 && ch.action == remove {
		if err := s.reread(ctx, t); err != nil || len(t.columns) == 0 {
			return nil, err
		}
	}
	if err := s.fit(ctx, t, all, ch.keys); err != nil {
		return nil, err
	}
	sh := &shape{action: ch.action, table: t, keys: ch.keys}
	for _, f := range ch.fields {
		sh.columns = append(sh.columns, t.column(f.name))
	}
	unique := t.isUnique(sh.columns[:sh.keys])
	if ch.action == upsert && !unique {
		return nil, refuse("table %q has no primary key or unique index on just the record's key, which an upsert needs", ch.table)
	}
	sh.movable = t.independent && (unique || s.keyMode == keyNone) && !slices.ContainsFunc(sh.columns[:sh.keys], hasSynonyms)
	return sh, nil
}

// hasSynonyms reports whether values that are sent as different text, such as 1.0 and 1.00, can be one key to the database.
func hasSynonyms(c *column) bool {
	return !c.kind.integer() && !slices.Contains([]kind{kindText, kindBool, kindBytes, kindDate, kindUUID}, c.kind)
}

// reread changes t in place, since rows are told apart by their table's address.
func (s *sink) reread(ctx context.Context, t *table) error {
	now, err := describe(ctx, s.db, t.name)
	if err == nil {
		*t = *now
	}
	return err
}

// fit creates a table, or adds to it, until it has all the fields.
func (s *sink) fit(ctx context.Context, t *table, fields []field, keys int) error {
	for {
		missing := slices.IndexFunc(fields, func(f field) bool { return t.column(f.name) == nil })
		if missing < 0 {
			return nil
		}
		var ddl string
		var err error
		switch f := fields[missing]; {
		case len(t.columns) == 0:
			ddl, err = s.createTable(t.name, fields, keys)
		case missing < keys:
			err = refuse("table %q lacks the key's column %q", t.name, f.name)
		case !s.evolve:
			err = refuse("table %q has no column %q; add it, set auto.evolve=true, or leave it out of fields.whitelist", t.name, f.name)
		default:
			ddl, err = s.define(f, 0)
			ddl = "ALTER TABLE " + t.name.quoted(s.db) + " ADD COLUMN " + ddl
		}
		if err != nil {
			return err
		}
		had := len(t.columns)
		if _, err = s.db.exec(ctx, ddl); isPassing(err) {
			return err
		}
		if err := s.reread(ctx, t); err != nil {
			return err
		}
		// An error means nothing if another task got there first.
		if len(t.columns) <= had {
			return fmt.Errorf("making column %q of table %q: %w", fields[missing].name, t.name, cmp.Or(err, errors.New("the user cannot see it")))
		}
	}
}

func (s *sink) createTable(name tableName, fields []field, keys int) (_ string, err error) {
	lines, key := make([]string, len(fields)), make([]string, keys)
	for i, f := range fields {
		parts := 0
		if i < keys {
			parts, key[i] = keys, s.db.quote(f.name)
		}
		if lines[i], err = s.define(f, parts); err != nil {
			return "", err
		}
	}
	if keys > 0 {
		lines = slices.Concat(lines, []string{"PRIMARY KEY (" + strings.Join(key, ", ") + ")"})
	}
	return "CREATE TABLE " + name.quoted(s.db) + " (" + strings.Join(lines, ", ") + ")" + s.traits.tableOptions, nil
}

func (s *sink) define(f field, keyParts int) (string, error) {
	if f.Schema == nil {
		return "", refuse("field %q has no column, and no schema to make one from; create the table and its columns yourself", f.name)
	}
	return s.db.quote(f.name) + " " + s.db.sqlType(columnFor(f.name, f.Schema), keyParts), nil
}
