package sqldb

import (
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

const (
	// Both protocols count parameters in 16 bits.
	maxParameters     = 65000
	maxStatementBytes = 4 << 20
	// Both planners are slow with longer lists.
	maxDeletes = 500
)

// shape is what the rows of one statement share.
type shape struct {
	action action
	table  *table
	// columns has the key's first.
	columns []*column
	keys    int
	// movable says that its rows may pass those of other keys.
	movable bool
}

// row is a change that is ready to be sent.
type row struct {
	record *connect.SinkRecord
	shape  *shape
	args   []any
	bytes  int
}

type rowKey struct {
	table *table
	key   string
}

var uuidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "")

func (r *row) key() rowKey {
	// By name, since the fields of JSON objects come in any order.
	parts := make([]string, r.shape.keys)
	for i := range parts {
		c, text := r.shape.columns[i], postgresText(r.args[i])
		if c.kind == kindUUID {
			text = strings.ToLower(uuidPunctuation.Replace(text))
		}
		parts[i] = c.name + strconv.Quote(text)
	}
	slices.Sort(parts)
	return rowKey{r.shape.table, strings.Join(parts, "")}
}

// statement is rows of one shape.
type statement struct {
	rows  []*row
	bytes int
}

type limits struct{ rows, bytes int }

func (s *statement) takes(r *row, most limits) bool {
	switch r.shape.action {
	case update, patch:
		return false
	case remove:
		most.rows = min(most.rows, maxDeletes)
	case insert, upsert:
	}
	return s.rows[0].shape == r.shape && len(s.rows) < most.rows && (len(s.rows)+1)*len(r.args) <= maxParameters && s.bytes+r.bytes <= most.bytes
}

// plan packs rows into statements, which keep the order of each key's changes. With reorder, a row of an independent
// table may join an earlier statement, and an upsert replaces the one before it. All other rows keep their order.
func plan(rows []*row, most limits, reorder bool) []*statement {
	type place struct{ statement, row int }
	var statements []*statement
	placed, open, lastFixed := map[rowKey]place{}, map[*shape]int{}, -1
	for _, r := range rows {
		movable := reorder && r.shape.movable
		key := r.key()
		before, seen := placed[key]
		if seen = seen && r.shape.keys > 0; seen && movable && r.shape.action == upsert {
			s := statements[before.statement]
			if old := s.rows[before.row]; old.shape == r.shape && s.bytes-old.bytes+r.bytes <= most.bytes {
				s.rows[before.row], s.bytes = r, s.bytes-old.bytes+r.bytes
				continue
			}
		}
		at, found := open[r.shape]
		if !found || !movable && at != lastFixed || seen && at <= before.statement || !statements[at].takes(r, most) {
			at, statements = len(statements), append(statements, &statement{})
			open[r.shape] = at
		}
		if !movable {
			lastFixed = at
		}
		s := statements[at]
		placed[key] = place{at, len(s.rows)}
		s.rows, s.bytes = append(s.rows, r), s.bytes+r.bytes
	}
	return statements
}

// render writes an action on rows of one shape.
func render(d dialect, act action, rows []*row) (sql string, args []any) {
	sh := rows[0].shape
	names := make([]string, len(sh.columns))
	for i, c := range sh.columns {
		names[i] = d.quote(c.name)
	}
	var b strings.Builder
	// list binds some of a row's values, as in "a = ? AND b = ?" or "?, ?".
	list := func(r *row, from, to int, named bool, separator string) {
		for i := from; i < to; i++ {
			if i > from {
				b.WriteString(separator)
			}
			if named {
				b.WriteString(names[i] + " = ")
			}
			args = append(args, r.args[i])
			b.WriteString(d.placeholder(len(args), sh.columns[i]))
		}
	}
	each := func(separator string, named bool, inner string) {
		for i, r := range rows {
			if i > 0 {
				b.WriteString(separator)
			}
			b.WriteByte('(')
			list(r, 0, len(names), named, inner)
			b.WriteByte(')')
		}
	}
	switch name := sh.table.name.quoted(d); act {
	case remove:
		b.WriteString("DELETE FROM " + name + " WHERE ")
		each(" OR ", true, " AND ")
	case update, patch:
		b.WriteString("UPDATE " + name + " SET ")
		if sh.keys == len(names) {
			b.WriteString(names[0] + " = " + names[0])
		}
		list(rows[0], sh.keys, len(names), true, ", ")
		b.WriteString(" WHERE ")
		list(rows[0], 0, sh.keys, true, " AND ")
	case insert, upsert:
		b.WriteString("INSERT INTO " + name + " (" + strings.Join(names, ", ") + ") VALUES ")
		each(", ", false, ", ")
		if act == upsert {
			b.WriteString(d.onConflict(sh.table, names[:sh.keys], names[sh.keys:]))
		}
	}
	return b.String(), args
}
