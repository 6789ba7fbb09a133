package transform

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

// pathStep is a name in backticks, or one without dots.
var pathStep = regexp.MustCompile("^(?:`((?:.*?[^\\\\])?)`|([^.`][^.]*))(?:\\.|$)")

func parsePath(text string) (path []string, err error) {
	for text != "" {
		m := pathStep.FindStringSubmatch(text)
		if m == nil {
			return nil, settings.Fault("field", "has an empty name, or a backtick that is not closed")
		}
		path, text = append(path, strings.NewReplacer("\\`.", "`.", ".\\`", ".`").Replace(m[1])+m[2]), text[len(m[0]):]
	}
	return path, nil
}

// pick returns a field. One that is absent is null without a schema, and an error with one.
func pick(d connect.Data, name string, defaults bool) (connect.Data, error) {
	if d.Schema == nil && d.Value == nil {
		return d, nil
	}
	all, err := members(d, defaults)
	if at := find(all, name); at >= 0 {
		return all[at].Data, nil
	}
	if err == nil && d.Schema != nil {
		err = fmt.Errorf("there is no field %q", name)
	}
	return connect.Data{}, err
}

func extractField() sided {
	return sided{"ExtractField", []connect.Setting{
		required("field", connect.KindString, "The field that takes the place of the whole."), nullSetting,
		{Name: "field.syntax.version", Default: "V1", Choices: []string{"V1", "V2"}, Doc: "With V2, dots lead into nested fields, and backticks quote a name."},
	}, func(cfg connect.Config) (_ change, err error) {
		path, defaults := []string{cfg["field"]}, cfg.Bool(nullSetting.Name)
		if cfg["field.syntax.version"] == "V2" {
			path, err = parsePath(cfg["field"])
		}
		return func(_ *connect.Record, d connect.Data) (_ connect.Data, err error) {
			for i := 0; i < len(path) && err == nil; i++ {
				d, err = pick(d, path[i], defaults)
			}
			return d, err
		}, err
	}}
}

func valueToKey(cfg connect.Config) (apply, error) {
	cache, names, defaults := schemas{}, cfg.List("fields"), cfg.Bool(nullSetting.Name)
	return func(r *connect.Record) (_ bool, err error) {
		if r.Value.Value == nil {
			return false, fmt.Errorf("needs a value to take %s from; a predicate can leave tombstones out", cfg["fields"])
		}
		all := make([]member, len(names))
		for i, name := range names {
			all[i].name = name
			if all[i].Data, err = pick(r.Value, name, defaults); err != nil {
				return false, err
			}
		}
		r.Key, err = cache.join(r.Value, all, true)
		return true, err
	}, nil
}

func headerFrom() sided {
	return sided{"HeaderFrom", []connect.Setting{
		required("fields", connect.KindList, "The fields to put in headers."), required("headers", connect.KindList, "A header's name for each."), nullSetting,
		{Name: "operation", Required: true, Choices: []string{"move", "copy"}, Doc: "Whether the fields go or stay."},
	}, func(cfg connect.Config) (change, error) {
		fields, headers, defaults := cfg.List("fields"), cfg.List("headers"), cfg.Bool(nullSetting.Name)
		if len(fields) != len(headers) {
			return nil, settings.Fault("headers", "needs as many items as fields has")
		}
		remove := editMembers(cfg, func(_ *connect.Record, all []member) ([]member, error) {
			return slices.DeleteFunc(all, func(m member) bool { return slices.Contains(fields, m.name) }), nil
		})
		return func(r *connect.Record, d connect.Data) (connect.Data, error) {
			if d.Value == nil {
				return d, nil
			}
			for i, name := range fields {
				value, err := pick(d, name, defaults)
				if err != nil {
					return d, err
				}
				addHeader(r, headers[i], value)
			}
			if cfg["operation"] == "copy" {
				return d, nil
			}
			return remove(r, d)
		}, nil
	}}
}

func addHeader(r *connect.Record, name string, value connect.Data) {
	r.Headers = append(slices.Clip(r.Headers), connect.Header{Key: name, Value: value})
}
