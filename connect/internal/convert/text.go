package convert

import (
	"encoding/base64"
	"errors"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/connect"
)

const (
	dateLayout      = "2006-01-02"
	timeLayout      = "15:04:05.000Z"
	timestampLayout = "2006-01-02T15:04:05.000Z"
	millisPerDay    = 86_400_000
)

// Text returns what StringConverter writes: a struct as Struct{a=1}, bytes in base64, and times in ISO 8601.
func Text(d connect.Data) (string, error) {
	b, err := appendText(nil, d.Schema, d.Value, 0)
	return string(b), err
}

// anything stands in for no schema, so that its parts are no schemas too.
var anything = &connect.Schema{}

var errStruct = errors.New("a struct does not have the fields of its schema")

func appendText(b []byte, s *connect.Schema, v connect.Value, depth int) (_ []byte, err error) {
	if s == nil {
		s = anything
	}
	if depth > maxDepth {
		return nil, errDepth
	}
	// Each part ends in its separator, and the last one is cut off.
	part := func(s *connect.Schema, v connect.Value, after string) {
		if err == nil {
			b, err = appendText(b, s, v, depth+1)
			b = append(b, after...)
		}
	}
	end := func(parts int, separator string, closer byte) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		return append(b[:len(b)-min(parts, 1)*len(separator)], closer), nil
	}
	switch v := v.(type) {
	case connect.Array:
		b = append(b, '[')
		for _, item := range v {
			part(s.Items, item, ", ")
		}
		return end(len(v), ", ", ']')
	case connect.Map:
		b = append(b, '{')
		for _, e := range v {
			part(s.Keys, e.Key, "=")
			part(s.Items, e.Value, ", ")
		}
		return end(len(v), ", ", '}')
	case connect.Struct:
		if len(v) != len(s.Fields) {
			return nil, errStruct
		}
		b = append(b, "Struct{"...)
		start := len(b)
		for i, f := range s.Fields {
			if v[i] != nil {
				b = append(append(b, f.Name...), '=')
				part(f.Schema, v[i], ",")
			}
		}
		return end(len(b)-start, ",", '}')
	}
	return appendScalar(b, s, v)
}

func appendScalar(b []byte, s *connect.Schema, v connect.Value) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return append(b, "null"...), nil
	case connect.String:
		return append(b, v...), nil
	case connect.Bool:
		return strconv.AppendBool(b, bool(v)), nil
	case connect.Float32:
		return appendFloat(b, float64(v), 32), nil
	case connect.Float64:
		return appendFloat(b, float64(v), 64), nil
	case connect.Bytes:
		if s.Name == connect.Decimal {
			return appendDecimal(b, s, v)
		}
		return base64.StdEncoding.AppendEncode(b, v), nil
	}
	n, _ := Integer(v)
	switch s.Name {
	case connect.Date:
		return time.UnixMilli(n*millisPerDay).UTC().AppendFormat(b, dateLayout), nil
	case connect.Time:
		return time.UnixMilli(n).UTC().AppendFormat(b, timeLayout), nil
	case connect.Timestamp:
		return time.UnixMilli(n).UTC().AppendFormat(b, timestampLayout), nil
	}
	return strconv.AppendInt(b, n, 10), nil
}
