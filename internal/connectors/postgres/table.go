package postgres

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"

	"github.com/klamm-io/klamm/connect"
)

// cell is a column's value as PostgreSQL writes it.
type cell struct {
	text string
	// unchanged marks a value that is stored out of line, which the log leaves out if an update did not touch it.
	null, unchanged bool
}

// table converts the rows of one shape of a table.
type table struct {
	relation
	options *options
	logger  *slog.Logger
	topic   string
	// fields has one for each column, and keyPlaces and valuePlaces index it.
	fields                 []field
	keyPlaces, valuePlaces []int
	// keySchema is nil if it has no key.
	keySchema, envelope *connect.Schema
	// source is the first fields of its records' source.
	source connect.Struct
}

type field struct {
	mapping
	name           string
	inKey, inValue bool
	warned         bool
}

var notInTopic = regexp.MustCompile(`[^\w.-]`)

func newTable(o *options, logger *slog.Logger, r relation) *table {
	t := &table{relation: r, options: o, logger: logger, source: sourceOf(o, r)}
	t.topic = notInTopic.ReplaceAllString(o.Config["topic.prefix"]+"."+r.schema+"."+r.name, "_")
	row := &connect.Schema{Type: connect.TypeStruct, Optional: true, Name: t.topic + ".Value"}
	for i, a := range r.columns {
		f := field{mapping: mapType(o, a.dataType), name: a.name, inKey: slices.Contains(r.key, a.name), inValue: o.columns.passes(r.schema + "." + r.name + "." + a.name)}
		// The stream does not say what was NOT NULL at the time, and an old row may have only its key.
		f.schema.Optional = !f.inKey
		if t.fields = append(t.fields, f); f.inValue {
			t.valuePlaces = append(t.valuePlaces, i)
			row.Fields = append(row.Fields, connect.Field{Name: a.name, Schema: f.schema})
		}
	}
	t.envelope = envelopeSchema(t.topic, row)
	if r.key == nil {
		logger.Warn("a table has no primary key, so its records have no key", "topic", t.topic)
		return t
	}
	t.keySchema = &connect.Schema{Type: connect.TypeStruct, Name: t.topic + ".Key"}
	for _, name := range r.key {
		i := slices.IndexFunc(t.fields, func(f field) bool { return f.name == name })
		t.keyPlaces = append(t.keyPlaces, i)
		t.keySchema.Fields = append(t.keySchema.Fields, connect.Field{Name: name, Schema: t.fields[i].schema})
	}
	return t
}

// convert returns some of a row's columns as a Struct, or nil for no row.
func (t *table) convert(row []cell, places []int) (connect.Value, error) {
	if row == nil {
		return nil, nil
	}
	if len(row) != len(t.fields) {
		return nil, fmt.Errorf("a row of %s.%s has %d columns instead of %d", t.schema, t.name, len(row), len(t.fields))
	}
	values := make(connect.Struct, len(places))
	for i, place := range places {
		var err error
		if values[i], err = t.value(&t.fields[place], row[place]); err != nil {
			return nil, fmt.Errorf("column %s.%s.%s: %w; to go on without it, put it in column.exclude.list", t.schema, t.name, t.fields[place].name, err)
		}
	}
	return values, nil
}

func (t *table) value(f *field, c cell) (connect.Value, error) {
	switch {
	case c.null:
		return nil, nil
	case c.unchanged && (f.placeholder == nil || f.inKey):
		return nil, errors.New("the log leaves out a large unchanged value, and no placeholder can stand for this one, so the table needs REPLICA IDENTITY FULL")
	case c.unchanged:
		return f.placeholder, nil
	}
	value, err := f.parse(c.text)
	if errors.Is(err, errNotFinite) && !f.inKey {
		if !f.warned {
			t.logger.Warn("a NaN or infinity became null: decimal.handling.mode=string or double keeps them", "topic", t.topic, "column", f.name)
		}
		f.warned, err = true, nil
	}
	return value, err
}

func (t *table) keyOf(row []cell) (connect.Data, error) {
	if t.keySchema == nil || row == nil {
		return connect.Data{}, nil
	}
	key, err := t.convert(row, t.keyPlaces)
	return connect.Data{Schema: t.keySchema, Value: key}, err
}
