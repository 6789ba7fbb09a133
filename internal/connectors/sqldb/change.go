package sqldb

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

type action string

const (
	insert action = "insert"
	upsert action = "upsert"
	update action = "update"
	remove action = "delete"
	// patch is an upsert that lacks some values. It cannot be one statement, since an INSERT is
	// checked for NOT NULL before it finds that the row exists.
	patch action = "patch"
)

// change is what a record asks of a table.
type change struct {
	action action
	table  tableName
	// fields has the key's first.
	fields []field
	keys   int
	// unavailable are the fields that keep their values.
	unavailable []field
}

func (c *sinkConfig) changeOf(r *connect.SinkRecord) (*change, error) {
	topic := r.Topic
	if c.underscores {
		topic = strings.ReplaceAll(topic, ".", "_")
	}
	ch := &change{action: c.write, table: tableName{
		strings.ReplaceAll(c.format.Schema, "${topic}", topic), strings.ReplaceAll(c.format.Name, "${topic}", topic)}}
	value, enveloped, err := unwrap(r.Value)
	if err != nil {
		return nil, err
	}
	var values []field
	if value.Value == nil {
		if ch.action = remove; !c.deletes {
			return nil, refuse("the record is a tombstone or a delete; set delete.enabled=true, or drop it with the Filter transform")
		}
	} else if values, err = fieldsOf(value); err != nil {
		return nil, err
	}
	if ch.fields, err = c.keyOf(r, values); err != nil {
		return nil, err
	}
	ch.keys, ch.fields = len(ch.fields), slices.Grow(ch.fields, len(values))
	for _, f := range values {
		switch {
		case indexOf(ch.fields[:ch.keys], f.name) >= 0, len(c.whitelist) > 0 && !slices.Contains(c.whitelist, f.name):
		case c.isPlaceholder(f.Data):
			ch.unavailable = append(ch.unavailable, f)
		default:
			if f.Value == nil && f.Schema != nil && c.defaults && !enveloped {
				f.Value = f.Schema.Default
			}
			ch.fields = append(ch.fields, f)
		}
	}
	if ch.action == upsert && len(ch.unavailable) > 0 {
		ch.action = patch
	}
	if len(ch.fields) == 0 {
		return nil, refuse("the record has no field to write")
	}
	return ch, nil
}

func indexOf(fields []field, name string) int {
	return slices.IndexFunc(fields, func(f field) bool { return f.name == name })
}

// unwrap returns the row in a Debezium envelope, which is null for a delete, or else the value as it is.
func unwrap(value connect.Data) (row connect.Data, enveloped bool, err error) {
	op, hasOp := value.Field("op")
	if !hasOp {
		return value, false, nil
	}
	source, _ := value.Field("source")
	after, hasAfter := value.Field("after")
	if _, hasBefore := value.Field("before"); !isObject(source) || !hasAfter && !hasBefore {
		return value, false, nil
	}
	switch code, _ := op.Value.(connect.String); {
	case code == "d":
		return connect.Data{}, true, nil
	case code != "c" && code != "r" && code != "u":
		return row, true, refuse("the change event's op is %.10q; only c, r, u and d can be written", code)
	case after.Value == nil:
		return row, true, refuse("the change event has no row after it")
	}
	return after, true, nil
}

func (c *sinkConfig) keyOf(r *connect.SinkRecord, from []field) (keys []field, err error) {
	switch c.keyMode {
	case keyNone:
		return nil, nil
	case keyKafka:
		for i, v := range []connect.Value{connect.String(r.Origin.Topic), connect.Int32(r.Origin.Partition), connect.Int64(r.Offset)} {
			keys = append(keys, field{c.keyFields[i], connect.Data{Schema: &connect.Schema{Type: v.Type()}, Value: v}})
		}
		return keys, nil
	case keyFromKey:
		switch {
		case r.Key.Value == nil:
			return nil, refuse("the record has no key, which pk.mode=record_key needs")
		case isObject(r.Key):
			if from, err = fieldsOf(r.Key); err != nil {
				return nil, err
			}
		case len(c.keyFields) != 1:
			return nil, refuse("the record's key has no fields, so pk.fields must name its one column")
		default:
			from = []field{{c.keyFields[0], r.Key}}
		}
	case keyFromValue:
	}
	if len(c.keyFields) == 0 {
		keys = slices.Clone(from)
	}
	for _, name := range c.keyFields {
		i := indexOf(from, name)
		if i < 0 {
			return nil, refuse("the record lacks the key field %q", name)
		}
		keys = append(keys, from[i])
	}
	if len(keys) == 0 || slices.ContainsFunc(keys, func(f field) bool { return f.Value == nil || c.isPlaceholder(f.Data) }) {
		return nil, refuse("the record's primary key is empty, or has a null or an unavailable value")
	}
	return keys, nil
}

// isPlaceholder knows the forms in which Debezium says that a large value did not change.
func (c *sinkConfig) isPlaceholder(d connect.Data) bool {
	if c.placeholder == "" {
		return false
	}
	is := func(v connect.Value) bool {
		switch v := v.(type) {
		case connect.String:
			return string(v) == c.placeholder || d.Schema == nil && len(v) == base64.StdEncoding.EncodedLen(len(c.placeholder)) &&
				string(v) == base64.StdEncoding.EncodeToString([]byte(c.placeholder))
		case connect.Bytes:
			return string(v) == c.placeholder
		}
		return false
	}
	switch v := d.Value.(type) {
	case connect.Map:
		return len(v) == 1 && is(v[0].Key)
	case connect.Array:
		return len(v) == 1 && is(v[0]) || len(v) == len(c.placeholder) && slices.EqualFunc(v, []byte(c.placeholder), func(item connect.Value, b byte) bool {
			return fmt.Sprint(item) == fmt.Sprint(b) // In whatever type the array has.
		})
	}
	return is(d.Value)
}
