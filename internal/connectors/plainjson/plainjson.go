// Package plainjson writes a value on one line as JsonConverter does without schemas, for sinks.
// Bytes and decimals are base64, dates and times are numbers, and a map whose keys are not strings is an array of pairs.
package plainjson

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/klamm-io/klamm/connect"
)

const maxDepth = 200

// Append appends d to b. It refuses what JSON cannot hold unchanged.
func Append(b []byte, d connect.Data) ([]byte, error) {
	w := writer{b: b}
	w.value(d.Schema, d.Value, 0)
	return w.b, w.err
}

type writer struct {
	b   []byte
	err error
}

func (w *writer) value(s *connect.Schema, value connect.Value, depth int) {
	if depth > maxDepth {
		w.err = fmt.Errorf("the value is nested more than %d deep", maxDepth)
		return
	}
	if s == nil {
		s = &connect.Schema{}
	}
	switch v := value.(type) {
	case nil:
		w.b = append(w.b, "null"...)
	case connect.Int8, connect.Int16, connect.Int32, connect.Int64, connect.Bool:
		w.b = fmt.Append(w.b, v)
	case connect.Float32:
		w.float(float64(v), 32)
	case connect.Float64:
		w.float(float64(v), 64)
	case connect.String:
		w.text(string(v))
	case connect.Bytes:
		w.b = append(base64.StdEncoding.AppendEncode(append(w.b, '"'), v), '"')
	case connect.Array:
		w.list("[]", len(v), func(i int) { w.value(s.Items, v[i], depth+1) })
	case connect.Map:
		w.entries(s, v, depth+1)
	case connect.Struct:
		if len(v) != len(s.Fields) {
			w.err = errors.New("a struct does not have the fields of its schema")
			return
		}
		w.list("{}", len(v), func(i int) {
			w.text(s.Fields[i].Name)
			w.b = append(w.b, ':')
			w.value(s.Fields[i].Schema, v[i], depth+1)
		})
	}
}

func (w *writer) entries(s *connect.Schema, m connect.Map, depth int) {
	notText := func(e connect.Entry) bool { return e.Key == nil || e.Key.Type() != connect.TypeString }
	if s.Keys != nil && s.Keys.Type != connect.TypeString || slices.ContainsFunc(m, notText) {
		w.list("[]", len(m), func(i int) {
			w.b = append(w.b, '[')
			w.value(s.Keys, m[i].Key, depth)
			w.b = append(w.b, ',')
			w.value(s.Items, m[i].Value, depth)
			w.b = append(w.b, ']')
		})
		return
	}
	w.list("{}", len(m), func(i int) {
		w.value(s.Keys, m[i].Key, depth)
		w.b = append(w.b, ':')
		w.value(s.Items, m[i].Value, depth)
	})
}

func (w *writer) list(brackets string, n int, item func(int)) {
	w.b = append(w.b, brackets[0])
	for i := 0; i < n && w.err == nil; i++ {
		if i > 0 {
			w.b = append(w.b, ',')
		}
		item(i)
	}
	w.b = append(w.b, brackets[1])
}

func (w *writer) float(f float64, bits int) {
	switch {
	case math.IsNaN(f):
		w.text("NaN")
	case math.IsInf(f, 1):
		w.text("Infinity")
	case math.IsInf(f, -1):
		w.text("-Infinity")
	case f == math.Trunc(f) && math.Abs(f) < 1e15:
		// With its point, a reader that infers types does not take it for an integer.
		w.b = strconv.AppendFloat(w.b, f, 'f', 1, bits)
	default:
		w.b = strconv.AppendFloat(w.b, f, 'g', -1, bits)
	}
}

func (w *writer) text(s string) {
	if !utf8.ValidString(s) {
		w.err = errors.New("a string is not UTF-8, which JSON cannot hold")
		return
	}
	w.b = append(w.b, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			w.b = append(w.b, '\\', c)
		case c < ' ':
			// Only these go through encoding/json, which would also escape <, > and &.
			quoted, _ := json.Marshal(s[i : i+1])
			w.b = append(w.b, quoted[1:len(quoted)-1]...)
		default:
			w.b = append(w.b, c)
		}
	}
	w.b = append(w.b, '"')
}
