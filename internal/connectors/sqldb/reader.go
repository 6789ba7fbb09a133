package sqldb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

// reader reads one table, or the query if it has no name.
type reader struct {
	*sourceConfig
	name      tableName
	partition connect.Fields
	// done is the last place up to which all rows have been handed on.
	done mark

	// These are from the last result, and are kept while its columns stay the same.
	columns  []column
	schema   *connect.Schema
	decoders []decoder

	// These are set by inspect.
	from, timeSQL, idSQL string
	timeKind             kind
	table                *table
	inspected            time.Time
}

// inspect finds the columns that order the rows.
func (r *reader) inspect(ctx context.Context, db database) (err error) {
	r.from, r.table = "(\n"+r.query+"\n) t", &table{} // On lines of its own, in case it ends in a comment.
	if r.query == "" {
		r.from = r.name.quoted(db) + " t"
		if r.table, err = describeColumns(ctx, db, r.name); err != nil {
			return err
		}
	}
	nullable := func(name string) bool { c := r.table.column(name); return r.notNull && c != nil && c.nullable }
	const why = "allows NULL, and such rows would never be read; make it NOT NULL, or set validate.non.null=false"
	if r.byID {
		name, err := r.incrementingColumn(ctx, db)
		if err != nil {
			return err
		}
		if r.idSQL = "t." + db.quote(name); nullable(name) {
			return vet.Fault("incrementing.column.name", "%q %s", name, why)
		}
	}
	if !r.byTime {
		return nil
	}
	if !slices.ContainsFunc(r.timeColumns, func(name string) bool { return !nullable(name) }) {
		return vet.Fault("timestamp.column.name", "%q %s", r.timeColumns[0], why)
	}
	names := make([]string, len(r.timeColumns))
	for i, name := range r.timeColumns {
		names[i] = "t." + db.quote(name)
	}
	if r.timeSQL = strings.Join(names, ", "); len(names) > 1 {
		r.timeSQL = "COALESCE(" + r.timeSQL + ")"
	}
	r.timeKind = kindText
	err = db.query(ctx, "SELECT "+r.timeSQL+" FROM "+r.from+" LIMIT 0", nil, func(columns []column) {
		for _, c := range columns {
			r.timeKind = c.kind
		}
	}, func([][]byte) error { return nil })
	if err == nil && r.timeKind != kindTimestamp && r.timeKind != kindInstant {
		return vet.Fault("timestamp.column.name", "must name columns of a timestamp or datetime type")
	}
	return err
}

func (r *reader) incrementingColumn(ctx context.Context, db database) (string, error) {
	if r.idColumn != "" {
		return r.idColumn, nil
	}
	rows, err := texts(ctx, db, db.traits().serials, r.name.Schema, r.name.Name)
	if err != nil {
		return "", err
	}
	if len(rows) != 1 {
		return "", vet.Fault("incrementing.column.name", "is required, since the table has no single auto-increment column")
	}
	return rows[0][0], nil
}

// selection returns the query for the rows after r.done. The columns that order them come once more, at the end.
func (r *reader) selection(d dialect, now time.Time) (sql string, args []any) {
	if !r.byTime && !r.byID {
		return cmp.Or(r.query, "SELECT * FROM "+r.from), nil
	}
	bind := func(arg any) string {
		if args = append(args, arg); r.target.postgres {
			if _, isID := arg.(int64); isID {
				return d.placeholder(len(args), nil) + "::bigint" // An offset may be beyond the column's type.
			}
		}
		return d.placeholder(len(args), nil)
	}
	bindTime := func(at time.Time) string {
		return bind(binder{zone: r.target.zone}.timestamp(at, &column{kind: r.timeKind}))
	}
	var order, where []string
	if r.byTime {
		// Whole seconds, since a column that keeps no fraction can still get rows of this second.
		order, where = append(order, r.timeSQL), append(where, r.timeSQL+" < "+bindTime(now.Add(-r.delay).Truncate(time.Second)))
	}
	if r.byID {
		order, where = append(order, r.idSQL), append(where, r.idSQL+" IS NOT NULL")
	}
	switch m := r.done; {
	case r.byTime && m.hasAt && r.byID && m.hasID:
		where = append(where, r.timeSQL+" >= "+bindTime(m.at), "("+r.timeSQL+" > "+bindTime(m.at)+" OR "+r.idSQL+" > "+bind(m.id)+")")
	case r.byTime && m.hasAt && r.byID:
		where = append(where, r.timeSQL+" >= "+bindTime(m.at))
	case r.byTime && m.hasAt:
		where = append(where, r.timeSQL+" > "+bindTime(m.at))
	case !r.byTime && m.hasID:
		where = append(where, r.idSQL+" > "+bind(m.id))
	}
	keys := strings.Join(order, ", ")
	return "SELECT t.*, " + keys + " FROM " + r.from + " WHERE " + strings.Join(where, " AND ") + " ORDER BY " + keys, args
}

func databaseTime(ctx context.Context, db database) (time.Time, error) {
	rows, err := texts(ctx, db, db.traits().now)
	if err != nil {
		return time.Time{}, err
	}
	if len(rows) != 1 {
		return time.Time{}, errors.New("the server did not tell the time")
	}
	seconds, err := strconv.ParseFloat(rows[0][0], 64)
	return time.UnixMicro(int64(math.Floor(seconds * 1e6))), err
}

// read runs one query to its end. It hands on each row once it has seen the next, since only
// the last of the rows at one place may carry that place as its position.
func (r *reader) read(ctx context.Context, db database, emit func(connect.SourceRecord, int) error) (err error) {
	if time.Since(r.inspected) > tableMemory {
		if err := r.inspect(ctx, db); err != nil {
			return err
		}
		r.inspected = time.Now()
	}
	var now time.Time
	if r.byTime {
		if now, err = databaseTime(ctx, db); err != nil {
			return err
		}
		if err := r.begin(now, emit); err != nil {
			return err
		}
	}
	var held *connect.SourceRecord
	var heldAt mark
	var heldBytes int
	release := func(last bool) error {
		if held == nil {
			return nil
		}
		if last && (r.byTime || r.byID) {
			r.done, held.Position = heldAt, connect.Position{Partition: r.partition, Offset: heldAt.offset()}
		}
		return emit(*held, heldBytes)
	}
	sql, args := r.selection(db, now)
	err = db.query(ctx, sql, args, r.adopt, func(cells [][]byte) error {
		record, at, err := r.decode(cells)
		if err != nil {
			return err
		}
		if err := release(!at.equal(heldAt)); err != nil {
			return err
		}
		held, heldAt, heldBytes = record, at, 0
		for _, cell := range cells {
			heldBytes += len(cell) + 16
		}
		return nil
	})
	if err != nil {
		return err
	}
	return release(true)
}

// begin applies timestamp.initial. "Now" is stored at once, or a restart before the first row would move it.
func (r *reader) begin(now time.Time, emit func(connect.SourceRecord, int) error) error {
	if r.done.hasAt || r.initial == nil {
		return nil
	}
	if *r.initial >= 0 {
		r.done = mark{at: time.UnixMilli(*r.initial), hasAt: true}
		return nil
	}
	r.done = mark{at: now.Truncate(time.Second).Add(-time.Microsecond), hasAt: true}
	return emit(connect.SourceRecord{Position: connect.Position{Partition: r.partition, Offset: r.done.offset()}}, 0)
}

// adopt takes the columns of a result.
func (r *reader) adopt(columns []column) {
	for _, ordered := range []bool{r.byTime, r.byID} {
		if ordered && len(columns) > 0 {
			columns = columns[:len(columns)-1]
		}
	}
	columns = slices.Clone(columns)
	for i, c := range columns {
		if known := r.table.column(c.name); known != nil {
			columns[i].nullable = known.nullable
		}
	}
	if r.schema != nil && slices.Equal(columns, r.columns) {
		return
	}
	r.columns, r.decoders, r.schema = columns, nil, &connect.Schema{Type: connect.TypeStruct, Name: r.name.Name}
	for _, c := range columns {
		schema, decode := r.decoderFor(c)
		schema.Optional = c.nullable
		r.decoders, r.schema.Fields = append(r.decoders, decode), append(r.schema.Fields, connect.Field{Name: c.name, Schema: schema})
	}
}

func (r *reader) decode(cells [][]byte) (_ *connect.SourceRecord, at mark, err error) {
	values := make(connect.Struct, len(r.columns))
	for i, c := range r.columns {
		if cells[i] == nil {
			if !c.nullable {
				return nil, at, connect.Retry(fmt.Errorf("column %q no longer is NOT NULL", c.name))
			}
		} else if values[i], err = r.decoders[i](cells[i]); err != nil {
			return nil, at, fmt.Errorf("column %q has a value that its Kafka type cannot hold; change it, or cast it in a query: %w", c.name, err)
		}
	}
	if at.hasAt = r.byTime; at.hasAt {
		if at.at, err = r.parseTimestamp(cells[len(values)], r.timeKind); err != nil {
			return nil, at, vet.Fault("timestamp.column.name", "%w", err)
		}
	}
	if at.hasID = r.byID; at.hasID {
		if at.id, err = strconv.ParseInt(string(cells[len(cells)-1]), 10, 64); err != nil {
			return nil, at, vet.Fault("incrementing.column.name", "must name a column of integers of up to 64 bits")
		}
	}
	return &connect.SourceRecord{Record: connect.Record{Topic: r.prefix + r.name.Name, Value: connect.Data{Schema: r.schema, Value: values}}}, at, nil
}
