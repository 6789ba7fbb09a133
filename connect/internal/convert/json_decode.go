package convert

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

// maxAbsent bounds the fields that one record's structs leave out, since each costs memory and no input.
const maxAbsent = 1 << 20

// decoder makes values of tokens.
type decoder struct {
	scanner
	defaults bool
	absent   int
}

var kindNames = map[byte]string{'{': "an object", '[': "an array", '"': "a string", 't': "a boolean", '0': "a number"}

func (d *decoder) load(data []byte) error {
	d.absent = 0
	return d.scan(data)
}

func (d *decoder) value(s *connect.Schema, at int) (connect.Value, error) {
	kind := d.kind(at)
	if kind == 'n' {
		if s != nil && d.defaults && s.Default != nil {
			return s.Default, nil
		}
		if s != nil && !s.Optional {
			return nil, errRequired
		}
		return nil, nil
	}
	if s == nil {
		s = anything
	}
	is := func(t connect.Type) bool { return s == anything || s.Type == t }
	switch {
	case kind == '0':
		return number(s, string(d.raw(at)))
	case kind == '"' && is(connect.TypeString):
		return connect.String(d.text(at)), nil
	case kind == '"':
		return d.spelled(s, at)
	case kind == 't' && is(connect.TypeBool):
		return connect.Bool(d.raw(at)[0] == 't'), nil
	case kind == '[' && is(connect.TypeArray):
		return d.array(s, at)
	case kind == '[' && is(connect.TypeMap):
		return d.pairs(s, at)
	case kind == '{' && is(connect.TypeMap) && (s.Keys == nil || s.Keys.Type == connect.TypeString):
		return d.object(s, at)
	case kind == '{' && is(connect.TypeStruct):
		return d.fields(s, at)
	}
	return nil, mismatch(kind, s)
}

func mismatch(kind byte, s *connect.Schema) error {
	return fmt.Errorf("is %s, but its schema says %s", kindNames[kind], s.Type)
}

// spelled reads what is no string, but is written as one.
func (d *decoder) spelled(s *connect.Schema, at int) (connect.Value, error) {
	text := d.text(at)
	if s.Type == connect.TypeBytes {
		b, err := base64.StdEncoding.AppendDecode([]byte{}, text)
		if err != nil {
			return nil, errors.New("bytes are not in base64")
		}
		return connect.Bytes(b), nil
	}
	if word := string(text); (s.Type == connect.TypeFloat32 || s.Type == connect.TypeFloat64) && (word == "NaN" || word == "Infinity" || word == "-Infinity") {
		return number(s, word)
	}
	return nil, mismatch('"', s)
}

func number(s *connect.Schema, text string) (connect.Value, error) {
	t := s.Type
	if s == anything {
		if t = connect.TypeInt64; strings.ContainsAny(text, ".eE") {
			t = connect.TypeFloat64
		}
	}
	switch t {
	case connect.TypeFloat32:
		if f, err := strconv.ParseFloat(text, 32); err == nil {
			return connect.Float32(f), nil
		}
	case connect.TypeFloat64:
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return connect.Float64(f), nil
		}
	case connect.TypeInt8, connect.TypeInt16, connect.TypeInt32, connect.TypeInt64:
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			whole, err := unscale(text, 0)
			if err != nil || !whole.IsInt64() {
				break
			}
			n = whole.Int64()
		}
		if v, fits := Narrow(n, t); fits {
			return v, nil
		}
	default:
		return decimal(s, text)
	}
	return nil, fmt.Errorf("a number does not fit %s", t)
}

func decimal(s *connect.Schema, text string) (connect.Value, error) {
	if s.Name != connect.Decimal || s.Type != connect.TypeBytes {
		return nil, mismatch('0', s)
	}
	scale, err := scaleOf(s)
	if err != nil {
		return nil, err
	}
	unscaled, err := unscale(text, scale)
	if err != nil {
		return nil, err
	}
	return connect.NewDecimal(unscaled), nil
}

func (d *decoder) array(s *connect.Schema, at int) (connect.Value, error) {
	out := make(connect.Array, 0, d.tokens[at].parts)
	for item := range d.items(at) {
		v, err := d.value(s.Items, item)
		if err != nil {
			return nil, err
		}
		out = append(out, v)
	}
	return out, nil
}

func (d *decoder) pairs(s *connect.Schema, at int) (connect.Value, error) {
	out := make(connect.Map, 0, d.tokens[at].parts)
	for pair := range d.items(at) {
		if d.kind(pair) != '[' || d.tokens[pair].parts != 2 {
			return nil, errors.New("an entry of a map must be an array of its key and its value")
		}
		key, keyErr := d.value(s.Keys, pair+1)
		value, err := d.value(s.Items, int(d.tokens[pair+1].next))
		if err := errors.Join(keyErr, err); err != nil {
			return nil, err
		}
		out = append(out, connect.Entry{Key: key, Value: value})
	}
	return out, nil
}

// object keeps the last value of a key that comes twice.
func (d *decoder) object(s *connect.Schema, at int) (connect.Value, error) {
	out := make(connect.Map, 0, d.tokens[at].parts/2)
	places := map[string]int{}
	for key := range d.items(at) {
		name := string(d.text(key))
		v, err := d.value(s.Items, key+1)
		if err != nil {
			return nil, inField(name, err)
		}
		if i, twice := places[name]; twice {
			out[i].Value = v
			continue
		}
		places[name] = len(out)
		out = append(out, connect.Entry{Key: connect.String(name), Value: v})
	}
	return out, nil
}

func (d *decoder) fields(s *connect.Schema, at int) (_ connect.Value, err error) {
	count := int(d.tokens[at].parts / 2)
	if d.absent += max(len(s.Fields)-count, 0); d.absent > maxAbsent {
		return nil, fmt.Errorf("the record leaves out more than the limit of %d fields", maxAbsent)
	}
	// Nearly always the keys are the schema's fields in their order, and no index is needed.
	var index map[string]int
	out, key := make(connect.Struct, len(s.Fields)), at+1
	for i, f := range s.Fields {
		if index == nil && (count != len(s.Fields) || string(d.text(key)) != f.Name) {
			index = make(map[string]int, count)
			for key := range d.items(at) {
				index[string(d.text(key))] = key + 1
			}
		}
		place := key + 1
		if index == nil {
			key = int(d.tokens[place].next)
		} else if place = index[f.Name]; place == 0 {
			place = -1
		}
		if out[i], err = d.value(f.Schema, place); err != nil {
			return nil, inField(f.Name, err)
		}
	}
	return out, nil
}
