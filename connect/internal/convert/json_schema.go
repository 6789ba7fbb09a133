package convert

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/klamm-io/klamm/connect"
)

var logicalTypes = map[string]connect.Type{
	connect.Date: connect.TypeInt32, connect.Time: connect.TypeInt32, connect.Timestamp: connect.TypeInt64, connect.Decimal: connect.TypeBytes,
}

// schema reads the schema of an envelope. The scanner has bounded its depth.
func (d *decoder) schema(at int) (s *connect.Schema, err error) {
	text := func(name string) string { return string(d.text(d.member(at, name))) }
	s = &connect.Schema{Type: connect.Type(text("type")), Name: text("name"), Doc: text("doc")}
	if t, logical := logicalTypes[s.Name]; logical && t != s.Type {
		return nil, fmt.Errorf("the type of %s must be %s", s.Name, t)
	}
	if err := d.schemaParts(s, at); err != nil {
		return nil, err
	}
	if optional := d.member(at, "optional"); optional >= 0 {
		s.Optional = string(d.raw(optional)) == "true"
	}
	if version := d.member(at, "version"); version >= 0 {
		s.Version, _ = strconv.Atoi(string(d.raw(version))) // Kafka too passes over one that is no number.
	}
	if parameters := d.member(at, "parameters"); d.kind(parameters) == '{' {
		s.Parameters = map[string]string{}
		for key := range d.items(parameters) {
			if d.kind(key+1) != '"' {
				return nil, errors.New("a schema's parameters must be strings")
			}
			s.Parameters[string(d.text(key))] = string(d.text(key + 1))
		}
	}
	if s.Name == connect.Decimal {
		if _, err := scaleOf(s); err != nil {
			return nil, err
		}
	}
	if byDefault := d.member(at, "default"); d.kind(byDefault) != 'n' {
		if s.Default, err = d.value(s, byDefault); err != nil {
			return nil, fmt.Errorf("the default: %w", err)
		}
	}
	return s, nil
}

func (d *decoder) schemaParts(s *connect.Schema, at int) (err error) {
	switch s.Type {
	case connect.TypeArray:
		s.Items, err = d.schema(d.member(at, "items"))
	case connect.TypeMap:
		if s.Keys, err = d.schema(d.member(at, "keys")); err == nil {
			s.Items, err = d.schema(d.member(at, "values"))
		}
	case connect.TypeStruct:
		s.Fields, err = d.schemaFields(d.member(at, "fields"))
	default:
		if plainSchemas[s.Type] == nil {
			err = fmt.Errorf("a schema needs a known type, not %.40q", s.Type)
		}
	}
	return err
}

func (d *decoder) schemaFields(at int) (fields []connect.Field, err error) {
	if d.kind(at) != '[' {
		return nil, errors.New(`a struct's schema needs the array "fields"`)
	}
	seen := map[string]bool{}
	for item := range d.items(at) {
		name := d.member(item, "field")
		f := connect.Field{Name: string(d.text(name))}
		if d.kind(name) != '"' || seen[f.Name] {
			return nil, errors.New(`each field of a struct needs a name of its own in "field"`)
		}
		if f.Schema, err = d.schema(item); err != nil {
			return nil, inField(f.Name, err)
		}
		seen[f.Name], fields = true, append(fields, f)
	}
	return fields, nil
}
