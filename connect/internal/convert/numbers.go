package convert

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

// maxDigits bounds a decimal's scale, exponent and text. PostgreSQL's largest scale fits.
const maxDigits = 20000

var errDigits = fmt.Errorf("a number is over the limit of %d digits", maxDigits)

// Integer returns the value of any of the four integer types.
func Integer(v connect.Value) (n int64, ok bool) {
	switch v := v.(type) {
	case connect.Int8:
		return int64(v), true
	case connect.Int16:
		return int64(v), true
	case connect.Int32:
		return int64(v), true
	case connect.Int64:
		return int64(v), true
	}
	return 0, false
}

// Narrow returns n as an integer type, if it fits.
//
//nolint:gosec // Each conversion is checked.
func Narrow(n int64, t connect.Type) (_ connect.Value, fits bool) {
	switch t {
	case connect.TypeInt8:
		return connect.Int8(n), n == int64(int8(n))
	case connect.TypeInt16:
		return connect.Int16(n), n == int64(int16(n))
	case connect.TypeInt32:
		return connect.Int32(n), n == int64(int32(n))
	default:
		return connect.Int64(n), t == connect.TypeInt64
	}
}

// appendFloat writes as Java does: always with a point, and with an exponent outside 0.001 to 10 million.
func appendFloat(b []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(b, "NaN"...)
	case math.IsInf(f, 1):
		return append(b, "Infinity"...)
	case math.IsInf(f, -1):
		return append(b, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		if b = strconv.AppendFloat(b, f, 'f', -1, bits); f == math.Trunc(f) {
			b = append(b, ".0"...)
		}
		return b
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, bits), "e")
	if b = append(b, digits...); !strings.Contains(digits, ".") {
		b = append(b, ".0"...)
	}
	n, _ := strconv.ParseInt(exponent, 10, 64)
	return strconv.AppendInt(append(b, 'E'), n, 10)
}

func scaleOf(s *connect.Schema) (int, error) {
	scale, err := strconv.Atoi(s.Parameters["scale"])
	if err != nil || scale > maxDigits || scale < -maxDigits {
		return 0, fmt.Errorf("a decimal's schema needs the parameter scale, of %d at most", maxDigits)
	}
	return scale, nil
}

// appendDecimal writes as Java's BigDecimal does.
func appendDecimal(b []byte, s *connect.Schema, v connect.Bytes) ([]byte, error) {
	scale, err := scaleOf(s)
	if err != nil {
		return nil, err
	}
	if len(v) > maxDigits/2 {
		return nil, errDigits
	}
	digits, negative := strings.CutPrefix(v.Unscaled().String(), "-")
	if negative {
		b = append(b, '-')
	}
	switch whole := len(digits) - scale; {
	case scale == 0:
		return append(b, digits...), nil
	case scale < 0 || whole < -5:
		if b = append(b, digits[0]); len(digits) > 1 {
			b = append(append(b, '.'), digits[1:]...)
		}
		return fmt.Appendf(b, "E%+d", whole-1), nil
	case whole > 0:
		return append(b, digits[:whole]+"."+digits[whole:]...), nil
	default:
		return append(b, "0."+strings.Repeat("0", -whole)+digits...), nil
	}
}

// unscale returns a JSON number times ten to the power of scale, which must be whole.
func unscale(text string, scale int) (*big.Int, error) {
	if len(text) > maxDigits {
		return nil, errDigits
	}
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		exponent, err := strconv.Atoi(text[at+1:])
		if err != nil || exponent > maxDigits || exponent < -maxDigits {
			return nil, errDigits
		}
		text, scale = text[:at], scale+exponent
	}
	r, ok := new(big.Rat).SetString(text + "e" + strconv.Itoa(scale))
	if !ok || !r.IsInt() {
		return nil, errors.New("a number has more digits after the point than its schema allows")
	}
	return r.Num(), nil
}
