package sqldb

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
)

const (
	debeziumTime    = "io.debezium.time."
	variableDecimal = "io.debezium.data.VariableScaleDecimal"
	// These bound the work that a record can ask for; PostgreSQL's numeric holds no more.
	maxScale        = 16383
	maxDecimalBytes = 64 << 10
)

// binder makes arguments of values.
type binder struct {
	postgres bool
	zone     *time.Location
}

// bind returns nil, a string, an int64, a uint64 or bytes.
func (b binder) bind(d connect.Data, c *column) (any, error) {
	if d.Value == nil {
		return nil, nil
	}
	arg, err := b.convert(d, c)
	text, isText := arg.(string)
	if err != nil || !isText || !c.kind.integer() {
		return arg, err
	}
	// MySQL would round a fraction, and compare a word as 0.
	if whole, fraction, ok := strings.Cut(text, "."); ok && strings.Trim(fraction, "0") == "" {
		text = whole
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, nil
	}
	return nil, errors.New("its column takes whole numbers of up to 64 bits")
}

func (b binder) convert(d connect.Data, c *column) (any, error) {
	logical := logicalOf(d.Schema)
	if logical.kind == kindDecimal {
		return decimalText(d, c)
	}
	if n, ok := integerOf(d.Value); ok {
		return b.number(n, d.Schema, c)
	}
	switch v := d.Value.(type) {
	case connect.Bool:
		if c.kind == kindText || c.kind == kindJSON {
			return strconv.FormatBool(bool(v)), nil
		}
		if v {
			return int64(1), nil
		}
		return int64(0), nil
	case connect.Float32:
		if !b.postgres && c.kind == kindFloat32 {
			return floatText(float64(v), 64, c), nil // MySQL reads a double first, and the short form of the greatest float is too great.
		}
		return floatText(float64(v), 32, c), nil
	case connect.Float64:
		return floatText(float64(v), 64, c), nil
	case connect.String:
		return b.text(string(v), d.Schema, c)
	case connect.Bytes:
		if logical.kind == kindBits && c.kind == kindBits {
			return b.bits(v, d.Schema), nil
		}
		if c.kind != kindBytes && c.kind != kindBits {
			return string(v), nil
		}
		return append([]byte{}, v...), nil
	case connect.Array:
		if c.kind == kindArray {
			return b.arrayText(d, 0)
		}
	}
	text, err := b.appendJSON(nil, d, 0)
	return string(text), err
}

func floatText(f float64, bits int, c *column) string {
	if c.kind.integer() {
		return strconv.FormatFloat(f, 'f', -1, bits)
	}
	return strconv.FormatFloat(f, 'g', -1, bits)
}

func integerOf(v connect.Value) (int64, bool) {
	switch n := v.(type) {
	case connect.Int8:
		return int64(n), true
	case connect.Int16:
		return int64(n), true
	case connect.Int32:
		return int64(n), true
	case connect.Int64:
		return int64(n), true
	}
	return 0, false
}

func (b binder) number(n int64, s *connect.Schema, c *column) (any, error) {
	switch logical := logicalOf(s); {
	case c.kind.integer() || c.kind == kindBits:
		return n, nil
	// These are Debezium's numbers for PostgreSQL's infinities.
	case logical.kind == kindDate && n == math.MaxInt32, logical.kind == kindTimestamp && n >= 9223372036825200000:
		return "infinity", nil
	case logical.kind == kindDate && n == math.MinInt32, logical.kind == kindTimestamp && n <= -9223372036832400000:
		return "-infinity", nil
	case logical.kind == kindDate:
		return b.calendar(time.Unix(n*24*60*60, 0).UTC(), time.DateOnly), nil
	case logical.kind == kindTime, logical.kind == kindInterval && (c.kind == kindInterval || c.kind == kindTime):
		return clockText(n, logical.unit), nil
	case logical.kind == kindTimestamp:
		perSecond := int64(time.Second / logical.unit)
		if s.Name != connect.Timestamp {
			b.zone = time.UTC // Debezium's is a reading of a clock, not an instant.
		}
		return b.timestamp(time.Unix(n/perSecond, n%perSecond*int64(logical.unit)), c), nil
	case c.kind == kindInterval:
		return nil, errors.New("it is a number with no unit, and its column takes an interval; send it with its schema, or as text")
	case c.kind.temporal():
		return nil, errors.New("it is a number with no unit, and its column takes a date or time; convert it, such as with TimestampConverter")
	}
	return strconv.FormatInt(n, 10), nil // As a number, MySQL would compare it with a string as a double.
}

func (b binder) text(v string, s *connect.Schema, c *column) (any, error) {
	switch {
	case c.kind == kindTimestamp || c.kind == kindInstant:
		if at, err := time.Parse(time.RFC3339Nano, v); err == nil {
			return b.timestamp(at, c), nil
		}
	case c.kind == kindDecimal:
		return v, checkScale(v, c)
	case c.kind == kindBytes && s == nil:
		decoded, err := base64.StdEncoding.AppendDecode([]byte{}, []byte(v))
		if err != nil {
			return nil, errors.New("its column is binary, and without a schema takes base64")
		}
		return decoded, nil
	case c.kind == kindBytes:
		return append([]byte{}, v...), nil
	}
	return v, nil
}

// timestamp writes an instant for a column. The session's zone is UTC.
func (b binder) timestamp(at time.Time, c *column) string {
	if c == nil || c.kind == kindInstant {
		b.zone = time.UTC
	}
	return b.calendar(at.In(b.zone), "2006-01-02 15:04:05.999999")
}

func (binder) calendar(at time.Time, layout string) string {
	if at.Year() > 0 {
		return at.Format(layout)
	}
	return fmt.Sprintf("%04d%s BC", 1-at.Year(), at.Format(layout[len("2006"):]))
}

// clockText allows more than 24 hours and less than none, as MySQL's TIME and PostgreSQL's interval do.
func clockText(n int64, unit time.Duration) string {
	sign, size, perSecond := "", uint64(n), uint64(time.Second/unit)
	if n < 0 {
		sign, size = "-", -size
	}
	seconds := size / perSecond
	return fmt.Sprintf("%s%02d:%02d:%02d.%06d", sign, seconds/3600, seconds/60%60, seconds%60, size%perSecond*uint64(unit)/1000)
}

// bits takes Debezium's form, which has the lowest byte first.
func (b binder) bits(v []byte, s *connect.Schema) any {
	v = append([]byte{}, v...)
	if slices.Reverse(v); !b.postgres {
		return v
	}
	text := new(big.Int).SetBytes(v).Text(2)
	if length, err := strconv.Atoi(s.Parameters["length"]); err == nil && length > len(text) && length <= maxDecimalBytes {
		text = strings.Repeat("0", length-len(text)) + text
	}
	return text
}

func decimalText(d connect.Data, c *column) (string, error) {
	scale, err := strconv.ParseInt(d.Schema.Parameters["scale"], 10, 32)
	ok := err == nil
	if d.Schema.Name == variableDecimal {
		field, _ := d.Field("scale")
		scale, ok = integerOf(field.Value)
		d, _ = d.Field("value")
	}
	digits, isBytes := d.Value.(connect.Bytes)
	if !ok || !isBytes || scale > maxScale || scale < -maxScale || len(digits) > maxDecimalBytes {
		return "", fmt.Errorf("it is not a decimal of up to %d bytes with a scale of up to %d", maxDecimalBytes, maxScale)
	}
	unscaled, sign := digits.Unscaled(), ""
	if unscaled.Sign() < 0 {
		sign = "-"
	}
	text := unscaled.Abs(unscaled).String()
	if scale <= 0 {
		text += strings.Repeat("0", int(-scale))
	} else {
		text = strings.Repeat("0", max(0, int(scale)+1-len(text))) + text
		text = text[:len(text)-int(scale)] + "." + text[len(text)-int(scale):]
	}
	return sign + text, checkScale(text, c)
}

// checkScale refuses a decimal that its column would round. Text that is no plain decimal is left to the server.
func checkScale(text string, c *column) error {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(strings.TrimSpace(text), "+-"), ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if c.kind == kindDecimal && digits != "" && strings.Trim(digits, "0123456789") == "" && len(digits)-len(whole) > c.scale {
		return fmt.Errorf("its column keeps only %d digits after the point", c.scale)
	}
	return nil
}
