package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

func hoistField() sided {
	return sided{"HoistField", []connect.Setting{required("field", connect.KindString, "The one field of the new struct.")}, func(cfg connect.Config) (change, error) {
		cache := schemas{}
		return func(_ *connect.Record, d connect.Data) (connect.Data, error) {
			return cache.join(d, []member{{cfg["field"], d}}, true)
		}, nil
	}}
}

func replaceField() sided {
	return sided{"ReplaceField", []connect.Setting{
		{Name: "exclude", Kind: connect.KindList, Doc: "The fields to drop."},
		{Name: "include", Kind: connect.KindList, Doc: "If set, the only fields to keep."},
		{Name: "renames", Kind: connect.KindList, Doc: "Pairs such as old:new."}, nullSetting,
	}, func(cfg connect.Config) (change, error) {
		for old, now := range map[string]string{"blacklist": "exclude", "whitelist": "include"} {
			if cfg[old] != "" {
				return nil, settings.Fault(old, "is called %s since Kafka 4", now)
			}
		}
		exclude, include, renames := cfg.List("exclude"), cfg.List("include"), map[string]string{}
		for _, pair := range cfg.List("renames") {
			old, now, _ := strings.Cut(pair, ":")
			if renames[old] = now; old == "" || now == "" || strings.Contains(now, ":") {
				return nil, settings.Fault("renames", "each item must be old:new")
			}
		}
		return editMembers(cfg, func(_ *connect.Record, all []member) ([]member, error) {
			all = slices.DeleteFunc(all, func(m member) bool {
				return slices.Contains(exclude, m.name) || len(include) > 0 && !slices.Contains(include, m.name)
			})
			for i, m := range all {
				if name, found := renames[m.name]; found {
					all[i].name = name
				}
			}
			return all, nil
		}), nil
	}}
}

// insertions are the fields that InsertField can add, in Kafka's order.
var insertions = []struct {
	key    string
	schema connect.Schema
	value  func(*connect.Record, connect.Config) connect.Value
}{
	{"topic.field", connect.Schema{Type: connect.TypeString}, func(r *connect.Record, _ connect.Config) connect.Value { return connect.String(r.Topic) }},
	{"partition.field", connect.Schema{Type: connect.TypeInt32}, func(r *connect.Record, _ connect.Config) connect.Value {
		if r.Partition == nil {
			return nil
		}
		return connect.Int32(*r.Partition)
	}},
	{"offset.field", connect.Schema{Type: connect.TypeInt64}, func(r *connect.Record, _ connect.Config) connect.Value { return connect.Int64(*r.ReadAt) }},
	{"timestamp.field", *convert.TimestampSchema, func(r *connect.Record, _ connect.Config) connect.Value {
		if r.Time.IsZero() {
			return nil
		}
		return connect.Int64(r.Time.UnixMilli())
	}},
	{"static.field", connect.Schema{Type: connect.TypeString}, func(_ *connect.Record, cfg connect.Config) connect.Value { return connect.String(cfg["static.value"]) }},
}

func insertField() sided {
	declared := []connect.Setting{{Name: "static.value", Doc: "The value of static.field."}, nullSetting}
	for _, in := range insertions {
		declared = append(declared, connect.Setting{Name: in.key, Doc: "The name of the field to add. With ! at its end it is required, and else optional."})
	}
	return sided{"InsertField", declared, func(cfg connect.Config) (change, error) {
		if _, set := cfg["static.value"]; !set && cfg["static.field"] != "" {
			return nil, settings.Fault("static.value", "static.field needs it")
		}
		added := map[int]member{}
		for i, in := range insertions {
			if name, must := strings.CutSuffix(cfg[in.key], "!"); name != "" {
				in.schema.Optional = !must
				added[i] = member{strings.TrimSuffix(name, "?"), connect.Data{Schema: &in.schema}}
			}
		}
		if len(added) == 0 {
			return nil, errors.New("InsertField needs a field to insert")
		}
		return editMembers(cfg, func(r *connect.Record, all []member) ([]member, error) {
			if r.ReadAt == nil && cfg["offset.field"] != "" {
				return nil, errors.New("offset.field is only for sinks")
			}
			for i, in := range insertions {
				if m, wanted := added[i]; wanted {
					m.Value = in.value(r, cfg)
					all = append(all, m)
				}
			}
			return all, nil
		}), nil
	}}
}

func flatten() sided {
	return sided{"Flatten", []connect.Setting{{Name: "delimiter", Default: ".", Doc: "What joins the names of nested fields."}}, func(cfg connect.Config) (change, error) {
		f := flattener{cfg["delimiter"], schemas{}}
		return editMembers(connect.Config{nullSetting.Name: "true"}, func(_ *connect.Record, all []member) ([]member, error) {
			return f.add(nil, all, "", false)
		}), nil
	}}
}

type flattener struct {
	delimiter string
	optional  schemas
}

// add makes the fields of an optional struct optional.
func (f flattener) add(flat, all []member, prefix string, optional bool) (_ []member, err error) {
	for _, m := range all {
		m.name = prefix + m.name
		if _, object := m.Value.(connect.Map); object || m.Schema != nil && (m.Schema.Type == connect.TypeStruct || m.Schema.Type == connect.TypeMap) {
			inner, err := members(m.Data, true)
			if err != nil {
				return nil, fmt.Errorf("field %.100q: %w", m.name, err)
			}
			if flat, err = f.add(flat, inner, m.name+f.delimiter, optional || m.Schema != nil && m.Schema.Optional); err != nil {
				return nil, err
			}
			continue
		}
		if optional {
			m.Schema, err = f.optional.derive(m.Schema, func(s *connect.Schema) error { s.Optional = true; return nil })
		}
		flat = append(flat, m)
	}
	return flat, err
}

func setSchemaMetadata() sided {
	return sided{"SetSchemaMetadata", []connect.Setting{
		{Name: "schema.name", Doc: "The schema's new name."}, {Name: "schema.version", Kind: connect.KindInt, Doc: "Its new version."}, nullSetting,
	}, func(cfg connect.Config) (change, error) {
		if cfg["schema.name"] == "" && cfg["schema.version"] == "" {
			return nil, settings.Fault("schema.name", "set it, schema.version or both")
		}
		cache, fill := schemas{}, editFields(cfg, nil)
		return func(r *connect.Record, d connect.Data) (out connect.Data, err error) {
			if d.Schema == nil && d.Value != nil {
				return d, errors.New("needs data with a schema")
			}
			if out = d; typeOf(d) == connect.TypeStruct {
				if out, err = fill(r, d); err != nil {
					return d, err
				}
			}
			out.Schema, err = cache.derive(d.Schema, func(s *connect.Schema) error {
				if cfg["schema.name"] != "" {
					s.Name = cfg["schema.name"]
				}
				if cfg["schema.version"] != "" {
					s.Version = int(cfg.Int("schema.version"))
				}
				return nil
			})
			return out, err
		}, nil
	}}
}
