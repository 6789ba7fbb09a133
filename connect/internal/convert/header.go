package convert

import (
	"math"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// The schemas of Kafka's types of time.
var (
	DateSchema      = &connect.Schema{Type: connect.TypeInt32, Name: connect.Date, Version: 1}
	TimeSchema      = &connect.Schema{Type: connect.TypeInt32, Name: connect.Time, Version: 1}
	TimestampSchema = &connect.Schema{Type: connect.TypeInt64, Name: connect.Timestamp, Version: 1}
)

// maxScalarText is longer than the text of any number or time.
const maxScalarText = 32

// headerConverter is SimpleHeaderConverter.
type headerConverter struct{}

func (headerConverter) Encode(topic string, d connect.Data) ([]byte, error) {
	switch d.Value.(type) {
	case connect.Array, connect.Map, connect.Struct:
		return encoder{}.value(nil, d.Schema, d.Value, 0)
	}
	return stringConverter{}.Encode(topic, d)
}

func (headerConverter) Decode(_ string, b []byte) (connect.Data, error) {
	if b == nil {
		return connect.Data{}, nil
	}
	return Infer(string(b)), nil
}

// Infer returns the boolean, number or time that a text spells. Unless
// that would be written back as the very same text, it stays a string.
func Infer(text string) connect.Data {
	if len(text) <= maxScalarText {
		if d := guess(text); d.Value != nil {
			if d.Schema == nil {
				d.Schema = plainSchemas[d.Value.Type()]
			}
			if again, err := Text(d); err == nil && again == text {
				return d
			}
		}
	}
	return connect.Data{Schema: plainSchemas[connect.TypeString], Value: connect.String(text)}
}

func guess(text string) connect.Data {
	if text == "true" || text == "false" {
		return connect.Data{Value: connect.Bool(text == "true")}
	}
	if text == "" || text[0] > '9' {
		return connect.Data{}
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		for _, t := range []connect.Type{connect.TypeInt8, connect.TypeInt16, connect.TypeInt32, connect.TypeInt64} {
			if v, fits := Narrow(n, t); fits {
				return connect.Data{Value: v}
			}
		}
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(f, 0) {
		if string(appendFloat(nil, float64(float32(f)), 32)) == text {
			return connect.Data{Value: connect.Float32(f)}
		}
		return connect.Data{Value: connect.Float64(f)}
	}
	if t, err := time.Parse(timestampLayout, text); err == nil {
		return connect.Data{Schema: TimestampSchema, Value: connect.Int64(t.UnixMilli())}
	}
	if t, err := time.Parse(timestampLayout, "1970-01-01T"+text); err == nil {
		return connect.Data{Schema: TimeSchema, Value: connect.Int32(t.UnixMilli())} //nolint:gosec // Less than a day.
	}
	if t, err := time.Parse(dateLayout, text); err == nil {
		return connect.Data{Schema: DateSchema, Value: connect.Int32(t.UnixMilli() / millisPerDay)} //nolint:gosec // The year has four digits.
	}
	return connect.Data{}
}
