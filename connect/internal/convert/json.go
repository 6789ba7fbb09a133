package convert

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/connect"
)

// maxCacheBytes bounds the text of the schemas in one cache.
const maxCacheBytes = 8 << 20

var jsonSettings = []connect.Setting{
	{Name: "schemas.enable", Kind: connect.KindBool, Default: "true", Doc: "Whether each record is an envelope of schema and payload."},
	{Name: "schemas.cache.size", Kind: connect.KindInt, Default: "1000", Doc: "How many schemas are kept."},
	{Name: "schema.content", Doc: "A schema for reading records that have no envelope, with schemas.enable=true."},
	{Name: "decimal.format", Default: "BASE64", Choices: []string{"BASE64", "NUMERIC"}, Doc: "How decimals are written. Both forms are read."},
	{Name: "replace.null.with.default", Kind: connect.KindBool, Default: "true", Doc: "Whether a null becomes its schema's default."},
}

// cache starts afresh when it is full.
type cache[K comparable, V any] struct {
	entries     map[K]V
	most, bytes int
}

func (c *cache[K, V]) put(key K, value V, size int) {
	if c.entries == nil || len(c.entries) >= c.most || c.bytes+size > maxCacheBytes {
		c.entries, c.bytes = map[K]V{}, 0
	}
	c.entries[key] = value
	c.bytes += size
}

type jsonConverter struct {
	encoder
	decoder  decoder
	envelope bool
	fixed    *connect.Schema
	written  cache[*connect.Schema, []byte]
	read     cache[string, *connect.Schema]
	scratch  []byte
}

func newJSON(cfg connect.Config) (Converter, error) {
	c := &jsonConverter{envelope: cfg.Bool("schemas.enable")}
	c.encoder = encoder{numeric: cfg["decimal.format"] == "NUMERIC", defaults: cfg.Bool("replace.null.with.default")}
	c.decoder.defaults = c.defaults
	c.written.most = int(cfg.Int("schemas.cache.size"))
	c.read.most = 2 * c.written.most
	if content := cfg["schema.content"]; content != "" {
		err := c.decoder.load([]byte(content))
		if err == nil {
			c.fixed, err = c.decoder.schema(0)
		}
		if err != nil {
			return nil, &connect.SettingError{Name: "schema.content", Err: err}
		}
	}
	return c, nil
}

func (c *jsonConverter) Encode(_ string, d connect.Data) (_ []byte, err error) {
	if d.Schema == nil && d.Value == nil {
		return nil, nil
	}
	b := c.scratch[:0]
	if c.envelope {
		text, found := c.written.entries[d.Schema]
		if !found {
			if text, err = c.schema(nil, d.Schema, 0); err != nil {
				return nil, err
			}
			c.written.put(d.Schema, text, len(text))
		}
		b = append(append(append(b, `{"schema":`...), text...), `,"payload":`...)
	}
	if b, err = c.value(b, d.Schema, d.Value, 0); err != nil {
		return nil, err
	}
	if c.envelope {
		b = append(b, '}')
	}
	c.scratch = b
	return bytes.Clone(b), nil
}

func (c *jsonConverter) Decode(_ string, b []byte) (d connect.Data, err error) {
	if b == nil || len(b) == 0 && !c.envelope {
		return d, nil
	}
	if err := c.decoder.load(b); err != nil {
		return d, err
	}
	payload := 0
	if c.envelope && c.fixed != nil {
		d.Schema = c.fixed
	} else if c.envelope {
		schema := c.decoder.member(0, "schema")
		if payload = c.decoder.member(0, "payload"); schema < 0 || payload < 0 || c.decoder.tokens[0].parts != 4 {
			return d, errors.New(`JsonConverter with schemas.enable=true needs an object of just "schema" and "payload"; for plain JSON, set the converter's schemas.enable to false`)
		}
		if d.Schema, err = c.readSchema(schema); err != nil {
			return connect.Data{}, fmt.Errorf("the envelope's schema: %w", err)
		}
	}
	if d.Value, err = c.decoder.value(d.Schema, payload); err != nil {
		return connect.Data{}, err
	}
	return d, nil
}

// readSchema also files a schema under the text that we would write, so that other spellings of it share the pointer.
func (c *jsonConverter) readSchema(at int) (*connect.Schema, error) {
	text := c.decoder.raw(at)
	if s, found := c.read.entries[string(text)]; found || c.decoder.kind(at) == 'n' {
		return s, nil
	}
	s, err := c.decoder.schema(at)
	if err != nil {
		return nil, err
	}
	canonical, err := encoder{}.schema(nil, s, 0)
	if err != nil {
		return nil, err
	}
	if known, found := c.read.entries[string(canonical)]; found {
		s = known
	} else {
		c.read.put(string(canonical), s, len(canonical))
	}
	c.read.put(string(text), s, len(text))
	return s, nil
}

// MarshalFields returns canonical JSON, with the keys sorted. Nil is null, as is a value that Fields may not hold.
func MarshalFields(fields connect.Fields) []byte {
	if fields == nil {
		return []byte("null")
	}
	b := []byte{'{'}
	for i, name := range slices.Sorted(maps.Keys(fields)) {
		value, err := encoder{}.value(nil, nil, fields[name], 0)
		if err != nil {
			value = []byte("null")
		}
		b = append(append(appendString(comma(b, i), name), ':'), value...)
	}
	return append(b, '}')
}

// UnmarshalFields reads a flat JSON object. No bytes, or null, give nil.
func UnmarshalFields(b []byte) (connect.Fields, error) {
	d, err := (&jsonConverter{}).Decode("", b)
	if err != nil || d.Value == nil {
		return nil, err
	}
	object, ok := d.Value.(connect.Map)
	if !ok {
		return nil, errors.New("a partition or offset must be a JSON object")
	}
	fields := make(connect.Fields, len(object))
	for _, e := range object {
		name, _ := e.Key.(connect.String)
		switch e.Value.(type) {
		case connect.Map, connect.Array:
			return nil, fmt.Errorf("%.100q must be a string, number, boolean or null", name)
		}
		fields[string(name)] = e.Value
	}
	return fields, nil
}
