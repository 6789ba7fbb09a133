package sqldb

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

const maxDepth = 100

var errTooDeep = fmt.Errorf("it is nested more than %d deep", maxDepth)

func itemOf(s *connect.Schema, v connect.Value) connect.Data {
	if s == nil {
		return connect.Data{Value: v}
	}
	return connect.Data{Schema: s.Items, Value: v}
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// arrayText writes PostgreSQL's form of an array, which is then bound as one value.
func (b binder) arrayText(d connect.Data, depth int) (string, error) {
	if depth > maxDepth {
		return "", errTooDeep
	}
	array, _ := d.Value.(connect.Array)
	items := make([]string, len(array))
	for i, v := range array {
		item, c := itemOf(d.Schema, v), column{}
		if item.Schema != nil {
			c = columnFor("", item.Schema)
		}
		var err error
		switch v.(type) {
		case nil:
			items[i] = "NULL"
		case connect.Array:
			items[i], err = b.arrayText(item, depth+1)
		default:
			var arg any
			arg, err = b.bind(item, &c)
			items[i] = `"` + arrayEscaper.Replace(postgresText(arg)) + `"`
		}
		if err != nil {
			return "", err
		}
	}
	return "{" + strings.Join(items, ",") + "}", nil
}

// appendJSON writes decimals as numbers, dates and times as text, and bytes as base64.
func (b binder) appendJSON(out []byte, d connect.Data, depth int) (_ []byte, err error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	var leaf any = d.Value
	logical := logicalOf(d.Schema)
	if d.Value != nil && logical.kind == kindDecimal {
		text, err := decimalText(d, &column{})
		return append(out, text...), err
	}
	switch v := d.Value.(type) {
	case connect.Array:
		out = append(out, '[')
		for i, item := range v {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = b.appendJSON(out, itemOf(d.Schema, item), depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case connect.Map, connect.Struct:
		return b.appendObject(out, d, depth)
	}
	if n, ok := integerOf(d.Value); ok && logical.kind.temporal() {
		if leaf, err = b.number(n, d.Schema, &column{kind: kindInstant}); err != nil {
			return nil, err
		}
	}
	text, err := json.Marshal(leaf)
	return append(out, text...), err
}

func (b binder) appendObject(out []byte, d connect.Data, depth int) ([]byte, error) {
	fields, err := fieldsOf(d)
	if err != nil {
		return nil, err
	}
	out = append(out, '{')
	for i, f := range fields {
		if i > 0 {
			out = append(out, ',')
		}
		name, _ := json.Marshal(f.name) // A string cannot fail.
		if out, err = b.appendJSON(append(append(out, name...), ':'), f.Data, depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

type field struct {
	name string
	connect.Data
}

func isObject(d connect.Data) bool {
	return d.Value != nil && (d.Value.Type() == connect.TypeStruct || d.Value.Type() == connect.TypeMap) && logicalOf(d.Schema).kind != kindDecimal
}

// fieldsOf returns the fields of a struct or map.
func fieldsOf(d connect.Data) ([]field, error) {
	switch v := d.Value.(type) {
	case connect.Struct:
		if d.Schema == nil || len(d.Schema.Fields) != len(v) {
			return nil, refuse("a struct does not fit its schema")
		}
		fields := make([]field, len(v))
		for i, f := range d.Schema.Fields {
			fields[i] = field{f.Name, connect.Data{Schema: f.Schema, Value: v[i]}}
		}
		return fields, nil
	case connect.Map:
		fields := make([]field, len(v))
		for i, e := range v {
			name, ok := e.Key.(connect.String)
			if n, isInteger := integerOf(e.Key); isInteger {
				name = connect.String(strconv.FormatInt(n, 10))
			} else if !ok {
				return nil, refuse("a map's keys must be strings or integers")
			}
			fields[i] = field{string(name), itemOf(d.Schema, e.Value)}
		}
		return fields, nil
	}
	return nil, refuse("the value must be a struct or a JSON object; check value.converter")
}
