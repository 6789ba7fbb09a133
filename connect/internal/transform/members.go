package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/connect"
)

// maxSchemas bounds each cache of schemas.
const maxSchemas = 1000

// member is a field of a struct, or a key of an object that has no schema.
type member struct {
	name string
	connect.Data
}

func find(all []member, name string) int {
	return slices.IndexFunc(all, func(m member) bool { return m.name == name })
}

// members takes a struct or an object apart. A null struct has the fields of its schema, all null.
func members(d connect.Data, defaults bool) ([]member, error) {
	if object, ok := d.Value.(connect.Map); ok && d.Schema == nil {
		all := make([]member, len(object))
		for i, e := range object {
			name, ok := e.Key.(connect.String)
			if !ok {
				return nil, errors.New("needs an object whose keys are strings")
			}
			all[i] = member{string(name), connect.Data{Value: e.Value}}
		}
		return all, nil
	}
	values, _ := d.Value.(connect.Struct)
	if d.Schema == nil || d.Schema.Type != connect.TypeStruct || d.Value != nil && len(values) != len(d.Schema.Fields) {
		return nil, fmt.Errorf("needs a struct, or an object without a schema, but got %s", typeOf(d))
	}
	all := make([]member, len(d.Schema.Fields))
	for i, f := range d.Schema.Fields {
		if all[i] = (member{f.Name, connect.Data{Schema: f.Schema}}); d.Value != nil {
			if all[i].Value = values[i]; values[i] == nil && defaults {
				all[i].Value = f.Schema.Default
			}
		}
	}
	return all, nil
}

func typeOf(d connect.Data) connect.Type {
	if d.Value == nil {
		return "null"
	}
	return d.Value.Type()
}

// schemas remembers what one rule has made of each schema.
type schemas map[*connect.Schema]*connect.Schema

// derive returns a copy of from that edit has changed, or nil for nil.
func (c schemas) derive(from *connect.Schema, edit func(*connect.Schema) error) (*connect.Schema, error) {
	if s, found := c[from]; found || from == nil {
		return s, nil
	}
	s := *from
	if err := edit(&s); err != nil {
		return nil, err
	}
	if len(c) >= maxSchemas {
		clear(c)
	}
	c[from] = &s
	return &s, nil
}

// join undoes members. The names and schemas of all must depend on from's schema alone. With
// fresh, the new schema takes nothing else from it, and even a null gives a struct.
func (c schemas) join(from connect.Data, all []member, fresh bool) (d connect.Data, err error) {
	if from.Schema == nil {
		object, places := make(connect.Map, 0, len(all)), make(map[string]int, len(all))
		for _, m := range all {
			if at, twice := places[m.name]; twice {
				object[at].Value = m.Value
				continue
			}
			places[m.name], object = len(object), append(object, connect.Entry{Key: connect.String(m.name), Value: m.Value})
		}
		return connect.Data{Value: object}, nil
	}
	d.Schema, err = c.derive(from.Schema, func(s *connect.Schema) error {
		if s.Fields, s.Default = nil, nil; fresh {
			*s = connect.Schema{Type: connect.TypeStruct}
		}
		seen := map[string]bool{}
		for _, m := range all {
			if seen[m.name] {
				return fmt.Errorf("the result would have the field %.100q twice", m.name)
			}
			seen[m.name], s.Fields = true, append(s.Fields, connect.Field{Name: m.name, Schema: m.Schema})
		}
		return nil
	})
	if err == nil && (from.Value != nil || fresh) {
		values := make(connect.Struct, len(all))
		for i, m := range all {
			values[i] = m.Value
		}
		d.Value = values
	}
	return d, err
}

// editMembers makes a change of a function on members. A tombstone passes as it is.
func editMembers(cfg connect.Config, edit func(*connect.Record, []member) ([]member, error)) change {
	cache, defaults := schemas{}, cfg.Bool(nullSetting.Name)
	return func(r *connect.Record, d connect.Data) (connect.Data, error) {
		if d.Value == nil {
			return d, nil
		}
		all, err := members(d, defaults)
		if err == nil {
			all, err = edit(r, all)
		}
		if err != nil {
			return d, err
		}
		return cache.join(d, all, false)
	}
}

// editFields changes the members that have a function.
func editFields(cfg connect.Config, edits map[string]func(connect.Data) (connect.Data, error)) change {
	return editMembers(cfg, func(_ *connect.Record, all []member) (_ []member, err error) {
		for i, m := range all {
			if edit := edits[m.name]; edit != nil {
				if all[i].Data, err = edit(m.Data); err != nil {
					return nil, fmt.Errorf("field %q: %w", m.name, err)
				}
			}
		}
		return all, nil
	})
}

// retype makes a function that converts a value, and its schema with its default, to the type of to.
func retype(to *connect.Schema, conversion func(connect.Data) (connect.Value, error)) func(connect.Data) (connect.Data, error) {
	cache := schemas{}
	return func(d connect.Data) (out connect.Data, err error) {
		out.Schema, err = cache.derive(d.Schema, func(s *connect.Schema) (err error) {
			*s = *to
			if s.Optional = d.Schema.Optional; d.Schema.Default != nil {
				s.Default, err = conversion(connect.Data{Schema: d.Schema, Value: d.Schema.Default})
			}
			return err
		})
		if err == nil && d.Value != nil {
			out.Value, err = conversion(d)
		}
		return out, err
	}
}
