package postgres

import (
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

// errSyntax does not quote the value, which may be confidential.
var errSyntax = errors.New("a value is malformed, or out of the range of the type that it maps to")

// mapping is what a type of PostgreSQL's becomes.
type mapping struct {
	// schema is its own, so the caller may change it.
	schema *connect.Schema
	parse  func(text string) (connect.Value, error)
	// placeholder stands for an unchanged value, and is nil if the type has no room for it.
	placeholder connect.Value
}

func named(t connect.Type, name string) *connect.Schema {
	if name == "" {
		return &connect.Schema{Type: t}
	}
	return &connect.Schema{Type: t, Name: name, Version: 1}
}

func mapType(o *options, t dataType) mapping {
	switch {
	case t.element != nil:
		return mapArray(o, mapType(o, *t.element), t.delimiter)
	case t.enum:
		m := mapText(o, "io.debezium.data.Enum")
		m.schema.Parameters = map[string]string{"allowed": t.labels}
		return m
	case t.name == "bool" || t.name == "bit" && t.modifier == 1:
		return mapping{schema: named(connect.TypeBool, ""), parse: func(text string) (connect.Value, error) { return connect.Bool(text == "t" || text == "1"), nil }}
	}
	switch t.name {
	case "int2":
		return mapInteger[connect.Int16](16)
	case "int4":
		return mapInteger[connect.Int32](32)
	case "int8", "oid":
		return mapInteger[connect.Int64](64)
	case "float4":
		return mapFloat[connect.Float32](32)
	case "float8":
		return mapFloat[connect.Float64](64)
	case "numeric":
		return mapNumeric(o, t.modifier)
	case "money":
		return mapMoney(o)
	case "bytea":
		return mapping{named(connect.TypeBytes, ""), parseBytes, connect.Bytes(o.placeholder)}
	case "uuid":
		return mapText(o, "io.debezium.data.Uuid")
	case "json", "jsonb":
		return mapText(o, "io.debezium.data.Json")
	case "xml":
		return mapText(o, "io.debezium.data.Xml")
	case "date", "time", "timetz", "timestamp", "timestamptz":
		return mapTime(o, t)
	case "interval":
		return mapInterval(o)
	}
	return mapText(o, "")
}

func mapText(o *options, name string) mapping {
	return mapping{named(connect.TypeString, name), func(text string) (connect.Value, error) { return connect.String(text), nil }, connect.String(o.placeholder)}
}

func mapInteger[T interface {
	~int16 | ~int32 | ~int64
	connect.Value
}](bits int) mapping {
	return mapping{schema: named(T(0).Type(), ""), parse: func(text string) (connect.Value, error) {
		n, err := strconv.ParseInt(text, 10, bits)
		if err != nil {
			return nil, errSyntax
		}
		return T(n), nil
	}}
}

func mapFloat[T interface {
	~float32 | ~float64
	connect.Value
}](bits int) mapping {
	return mapping{schema: named(T(0).Type(), ""), parse: func(text string) (connect.Value, error) {
		// A numeric that is too large for a double becomes an infinity.
		f, err := strconv.ParseFloat(text, bits)
		if errors.Is(err, strconv.ErrSyntax) {
			return nil, errSyntax
		}
		return T(f), nil
	}}
}

func parseBytes(text string) (connect.Value, error) {
	digits, ok := strings.CutPrefix(text, `\x`)
	b, err := hex.DecodeString(digits)
	if !ok || err != nil {
		return nil, errSyntax
	}
	return connect.Bytes(b), nil
}
