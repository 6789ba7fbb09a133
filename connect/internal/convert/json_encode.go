package convert

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/klamm-io/klamm/connect"
)

var errRequired = errors.New("is null, but its schema is not optional and gives no default")

// encoder writes the bytes that Kafka's JsonConverter does.
type encoder struct{ numeric, defaults bool }

func comma(b []byte, index int) []byte {
	if index > 0 {
		return append(b, ',')
	}
	return b
}

func inField(name string, err error) error { return fmt.Errorf("field %.100q: %w", name, err) }

func (e encoder) value(b []byte, s *connect.Schema, v connect.Value, depth int) (_ []byte, err error) {
	if v == nil && s != nil && e.defaults {
		v = s.Default
	}
	switch {
	case depth > maxDepth:
		return nil, errDepth
	case v == nil && s != nil && !s.Optional:
		return nil, errRequired
	case s == nil:
		s = anything
	case v != nil && v.Type() != s.Type:
		return nil, fmt.Errorf("is %s, but its schema says %s", v.Type(), s.Type)
	}
	switch v := v.(type) {
	case connect.String:
		return appendString(b, string(v)), nil
	case connect.Bytes:
		if e.numeric && s.Name == connect.Decimal {
			return appendDecimal(b, s, v)
		}
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), v), '"'), nil
	case connect.Array:
		b = append(b, '[')
		for i := 0; i < len(v) && err == nil; i++ {
			b, err = e.value(comma(b, i), s.Items, v[i], depth+1)
		}
		return append(b, ']'), err
	case connect.Map:
		return e.entries(b, s, v, depth+1)
	case connect.Struct:
		return e.fields(b, s, v, depth+1)
	}
	start := len(b)
	b, err = appendScalar(b, anything, v)
	// JSON has no word for NaN and the infinities, so they go in quotes.
	if last := b[len(b)-1]; last == 'N' || last == 'y' {
		b = append(slices.Insert(b, start, '"'), '"')
	}
	return b, err
}

func (e encoder) fields(b []byte, s *connect.Schema, v connect.Struct, depth int) (_ []byte, err error) {
	if len(v) != len(s.Fields) {
		return nil, errStruct
	}
	b = append(b, '{')
	for i, f := range s.Fields {
		if b, err = e.value(append(appendString(comma(b, i), f.Name), ':'), f.Schema, v[i], depth); err != nil {
			return nil, inField(f.Name, err)
		}
	}
	return append(b, '}'), nil
}

// entries writes an object if the keys are strings, and else an array of pairs.
func (e encoder) entries(b []byte, s *connect.Schema, v connect.Map, depth int) (_ []byte, err error) {
	object := s.Keys == nil || s.Keys.Type == connect.TypeString
	for _, entry := range v {
		if _, ok := entry.Key.(connect.String); !ok && object {
			if object = false; s.Keys != nil {
				return nil, errors.New("a key of a map is not the string that its schema says")
			}
		}
	}
	open, before, between, after, end := "[", "[", ",", "]", "]"
	if object {
		open, before, between, after, end = "{", "", ":", "", "}"
	}
	b = append(b, open...)
	for i, entry := range v {
		if b, err = e.value(append(comma(b, i), before...), s.Keys, entry.Key, depth); err != nil {
			return nil, err
		}
		if b, err = e.value(append(b, between...), s.Items, entry.Value, depth); err != nil {
			return nil, err
		}
		b = append(b, after...)
	}
	return append(b, end...), nil
}

func (e encoder) schema(b []byte, s *connect.Schema, depth int) (_ []byte, err error) {
	switch {
	case s == nil && depth == 0:
		return append(b, "null"...), nil
	case s == nil:
		return nil, errors.New("a part of a schema has no schema")
	case depth > maxDepth:
		return nil, errDepth
	}
	if b, err = e.parts(appendString(append(b, `{"type":`...), string(s.Type)), s, depth+1); err != nil {
		return nil, err
	}
	b = strconv.AppendBool(append(b, `,"optional":`...), s.Optional)
	if s.Name != "" {
		b = appendString(append(b, `,"name":`...), s.Name)
	}
	if s.Version != 0 {
		b = strconv.AppendInt(append(b, `,"version":`...), int64(s.Version), 10)
	}
	if s.Doc != "" {
		b = appendString(append(b, `,"doc":`...), s.Doc)
	}
	if len(s.Parameters) > 0 {
		b = append(b, `,"parameters":{`...)
		// In Kafka a decimal's scale comes first.
		names := slices.Sorted(maps.Keys(s.Parameters))
		if at := slices.Index(names, "scale"); at > 0 {
			names = slices.Insert(slices.Delete(names, at, at+1), 0, "scale")
		}
		for i, name := range names {
			b = appendString(append(appendString(comma(b, i), name), ':'), s.Parameters[name])
		}
		b = append(b, '}')
	}
	if s.Default != nil {
		b, err = e.value(append(b, `,"default":`...), s, s.Default, depth)
	}
	return append(b, '}'), err
}

func (e encoder) parts(b []byte, s *connect.Schema, depth int) (_ []byte, err error) {
	switch s.Type {
	case connect.TypeArray:
		return e.schema(append(b, `,"items":`...), s.Items, depth)
	case connect.TypeMap:
		if b, err = e.schema(append(b, `,"keys":`...), s.Keys, depth); err != nil {
			return nil, err
		}
		return e.schema(append(b, `,"values":`...), s.Items, depth)
	case connect.TypeStruct:
		b = append(b, `,"fields":[`...)
		for i, f := range s.Fields {
			if b, err = e.schema(comma(b, i), f.Schema, depth); err != nil {
				return nil, inField(f.Name, err)
			}
			b = append(appendString(append(b[:len(b)-1], `,"field":`...), f.Name), '}')
		}
		return append(b, ']'), nil
	default:
		return b, nil
	}
}

var shortEscapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

// appendString escapes what Jackson does, which includes characters past U+FFFF.
func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	done := 0
	for i := 0; i < len(s); {
		if c := s[i]; c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		b = append(b, s[done:i]...)
		switch {
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			b = fmt.Appendf(b, `\u%04X\u%04X`, high, low)
		case r >= utf8.RuneSelf:
			b = utf8.AppendRune(b, r)
		case shortEscapes[r] != 0:
			b = append(b, '\\', shortEscapes[r])
		default:
			b = fmt.Appendf(b, `\u%04X`, r)
		}
		i += size
		done = i
	}
	return append(append(b, s[done:]...), '"')
}
