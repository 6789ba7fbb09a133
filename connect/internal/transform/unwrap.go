package transform

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
)

var optionalString = &connect.Schema{Type: connect.TypeString, Optional: true}

func unwrapPlugin() connect.Plugin {
	const modeKey = "delete.tombstone.handling.mode"
	return connect.Transform{Info: connect.Info{Class: "io.debezium.transforms.ExtractNewRecordState", Settings: []connect.Setting{
		{Name: modeKey, Choices: []string{"tombstone", "drop", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone"}, Doc: "What becomes of deletes and their tombstones. The default is tombstone."},
		{Name: "delete.handling.mode", Choices: []string{"drop", "rewrite", "none"}, Doc: "The older setting for deletes."},
		{Name: "drop.tombstones", Kind: connect.KindBool, Doc: "The older setting for tombstones."},
		{Name: "add.fields", Kind: connect.KindList, Doc: "Fields of the envelope or its source to add to the row, each as name or name:new."},
		{Name: "add.fields.prefix", Default: "__", Doc: "What their names begin with."},
		{Name: "add.headers", Kind: connect.KindList, Doc: "The same, as headers."},
		{Name: "add.headers.prefix", Default: "__", Doc: "What their names begin with."},
		{Name: "route.by.field", Doc: "The field of the row that names the topic."},
		{Name: "drop.fields.header.name", Check: func(string) error { return errors.New("is not supported") }, Doc: "Not supported."},
		nullSetting,
	}}, New: func(cfg connect.Config) (apply, error) {
		u := &unwrap{cfg: cfg, rows: schemas{}, optional: schemas{}}
		if mode := cfg[modeKey]; mode == "" && cfg["delete.handling.mode"]+cfg["drop.tombstones"] != "" {
			u.deletes, u.tombstones = cmp.Or(cfg["delete.handling.mode"], "drop"), cfg["drop.tombstones"] != "" && !cfg.Bool("drop.tombstones")
		} else {
			u.deletes, u.tombstones = strings.TrimSuffix(mode, "-with-tombstone"), mode == "" || mode == "tombstone" || mode == "rewrite-with-tombstone"
		}
		return u.apply, nil
	}}
}

// unwrap is ExtractNewRecordState. Unless deletes is drop or rewrite, a delete becomes a tombstone.
type unwrap struct {
	cfg            connect.Config
	deletes        string
	tombstones     bool
	rows, optional schemas
}

func (u *unwrap) apply(r *connect.Record) (bool, error) {
	envelope := r.Value
	if envelope.Value == nil {
		return u.tombstones, nil
	}
	op, _ := envelope.Field("op")
	row, _ := envelope.Field("after")
	if _, found := envelope.Field("source"); !found || op.Value == nil || envelope.Schema != nil && !strings.HasSuffix(envelope.Schema.Name, ".Envelope") {
		return true, nil
	}
	deleted := op.Value == connect.String("d")
	if deleted {
		row, _ = envelope.Field("before")
	}
	if op.Value == connect.String("t") || op.Value == connect.String("m") || deleted && u.deletes == "drop" {
		return false, nil
	}
	headers, err := u.extras(envelope, "add.headers")
	if err != nil {
		return false, err
	}
	for _, h := range headers {
		addHeader(r, h.name, h.Data)
	}
	if topic, _ := row.Field(u.cfg["route.by.field"]); topic.Value != nil {
		if r.Topic, err = convert.Text(topic); err != nil || r.Topic == "" {
			return false, errors.New("the field of route.by.field names no topic")
		}
	}
	if r.Value = (connect.Data{}); row.Value != nil && (!deleted || u.deletes == "rewrite") {
		r.Value, err = u.extend(envelope, row, deleted)
	}
	return true, err
}

func (u *unwrap) extend(envelope, row connect.Data, deleted bool) (connect.Data, error) {
	all, err := members(row, u.cfg.Bool(nullSetting.Name))
	if err != nil {
		return row, err
	}
	if u.deletes == "rewrite" {
		all = append(all, member{"__deleted", connect.Data{Schema: optionalString, Value: connect.String(strconv.FormatBool(deleted))}})
	}
	extras, err := u.extras(envelope, "add.fields")
	if err != nil {
		return row, err
	}
	return u.rows.join(row, append(all, extras...), false)
}

// extras finds the fields that a setting lists. A bare name is the envelope's, or else its source's.
func (u *unwrap) extras(envelope connect.Data, key string) (all []member, err error) {
	for _, item := range u.cfg.List(key) {
		path, name, _ := strings.Cut(item, ":")
		d, found := envelope.Field(path)
		if !found {
			parent, field, nested := strings.Cut(path, ".")
			if !nested {
				parent, field = "source", path
			}
			d, _ = envelope.Field(parent)
			if d, err = pick(d, field, true); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
		d.Schema, err = u.optional.derive(d.Schema, func(s *connect.Schema) error { s.Optional = true; return nil })
		all = append(all, member{u.cfg[key+".prefix"] + cmp.Or(name, strings.ReplaceAll(path, ".", "_")), d})
	}
	return all, err
}
