package sqldb

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// decoder makes a value of a cell that is not null.
type decoder func(cell []byte) (connect.Value, error)

// decoderFor returns a new schema for a column, and the way to read it.
func (c *sourceConfig) decoderFor(col column) (*connect.Schema, decoder) {
	plain := func(t connect.Type) *connect.Schema { return &connect.Schema{Type: t} }
	logical := func(t connect.Type, name string) *connect.Schema {
		return &connect.Schema{Type: t, Name: name, Version: 1}
	}
	switch k := c.mapped(col); {
	case k == kindBool:
		return plain(connect.TypeBool), func(cell []byte) (connect.Value, error) { return connect.Bool(string(cell) == "t"), nil }
	case k == kindInt8:
		return plain(connect.TypeInt8), decodeInteger(8, func(n int64) connect.Value { return connect.Int8(n) })
	case k == kindInt16:
		return plain(connect.TypeInt16), decodeInteger(16, func(n int64) connect.Value { return connect.Int16(n) })
	case k == kindInt32:
		return plain(connect.TypeInt32), decodeInteger(32, func(n int64) connect.Value { return connect.Int32(n) })
	case k == kindInt64:
		return plain(connect.TypeInt64), decodeInteger(64, func(n int64) connect.Value { return connect.Int64(n) })
	case k == kindUint64:
		return connect.DecimalSchema(0), decodeDecimal(0)
	case k == kindFloat32:
		return plain(connect.TypeFloat32), func(cell []byte) (connect.Value, error) {
			f, err := strconv.ParseFloat(string(cell), 32)
			return connect.Float32(f), err
		}
	case k == kindFloat64:
		return plain(connect.TypeFloat64), func(cell []byte) (connect.Value, error) {
			f, err := strconv.ParseFloat(string(cell), 64)
			return connect.Float64(f), err
		}
	case k == kindDecimal && col.scale != anyScale:
		return connect.DecimalSchema(max(col.scale, 0)), decodeDecimal(max(col.scale, 0))
	case k == kindBytes, k == kindBits && !c.target.postgres:
		return plain(connect.TypeBytes), func(cell []byte) (connect.Value, error) { return connect.Bytes(bytes.Clone(cell)), nil }
	case k == kindDate:
		return logical(connect.TypeInt32, connect.Date), func(cell []byte) (connect.Value, error) {
			day, err := time.Parse(time.DateOnly, string(cell))
			return connect.Int32(day.Unix() / (24 * 60 * 60)), err
		}
	case k == kindTime:
		return logical(connect.TypeInt32, connect.Time), decodeTime
	case k == kindTimestamp, k == kindInstant:
		return logical(connect.TypeInt64, connect.Timestamp), func(cell []byte) (connect.Value, error) {
			at, err := c.parseTimestamp(cell, k)
			return connect.Int64(at.UnixMilli()), err
		}
	}
	return plain(connect.TypeString), func(cell []byte) (connect.Value, error) { return connect.String(cell), nil }
}

// mapped applies numeric.mapping.
func (c *sourceConfig) mapped(col column) kind {
	if col.kind != kindDecimal || c.numericRules == "none" || col.scale == anyScale && c.numericRules != "best_fit_eager_double" {
		return col.kind
	}
	switch digits := col.precision - col.scale; {
	case col.scale > 0 && (c.numericRules == "best_fit_eager_double" || c.numericRules == "best_fit" && col.precision < 19):
		return kindFloat64
	case col.scale > 0 || digits > 18:
		return kindDecimal
	case digits > 9:
		return kindInt64
	case digits > 4:
		return kindInt32
	case digits > 2:
		return kindInt16
	}
	return kindInt8
}

func decodeInteger(bits int, wrap func(int64) connect.Value) decoder {
	return func(cell []byte) (connect.Value, error) {
		n, err := strconv.ParseInt(string(cell), 10, bits)
		return wrap(n), err
	}
}

func decodeDecimal(scale int) decoder {
	return func(cell []byte) (connect.Value, error) {
		whole, fraction, _ := strings.Cut(string(cell), ".")
		if len(fraction) <= scale && scale <= maxScale {
			if n, ok := new(big.Int).SetString(whole+fraction+strings.Repeat("0", scale-len(fraction)), 10); ok {
				return connect.NewDecimal(n), nil
			}
		}
		return nil, fmt.Errorf("%.40q is not a decimal of scale %d", cell, scale)
	}
}

func decodeTime(cell []byte) (connect.Value, error) {
	const day = 24 * time.Hour
	since, err := time.ParseDuration(strings.Replace(strings.Replace(string(cell), ":", "h", 1), ":", "m", 1) + "s")
	if err != nil || since < 0 || since > day {
		return nil, errors.New("it is not a time of day")
	}
	return connect.Int32(since.Milliseconds()), nil
}

// parseTimestamp relies on the session's zone being UTC.
func (c *sourceConfig) parseTimestamp(cell []byte, k kind) (time.Time, error) {
	if k == kindInstant {
		return time.Parse(time.DateTime, strings.TrimSuffix(string(cell), "+00"))
	}
	return time.ParseInLocation(time.DateTime, string(cell), c.target.zone)
}
