package postgres

import (
	"errors"
	"math/big"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

// maxDigits is what PostgreSQL allows before and after the point together.
const maxDigits = 131072 + 16383

var (
	errNotFinite = errors.New("a NaN or infinity needs decimal.handling.mode=string or double")
	notFinite    = map[string]connect.String{"NaN": "NAN", "Infinity": "POSITIVE_INFINITY", "-Infinity": "NEGATIVE_INFINITY"}
)

func mapNumeric(o *options, modifier int32) mapping {
	if modifier < 4 {
		return mapDecimal(o, mapping{
			schema: &connect.Schema{Type: connect.TypeStruct, Name: "io.debezium.data.VariableScaleDecimal", Version: 1, Fields: []connect.Field{
				{Name: "scale", Schema: named(connect.TypeInt32, "")}, {Name: "value", Schema: named(connect.TypeBytes, "")},
			}},
			parse: func(text string) (connect.Value, error) {
				unscaled, scale, err := parseDecimal(text)
				if err != nil {
					return nil, err
				}
				return connect.Struct{connect.Int32(scale), connect.NewDecimal(unscaled)}, nil
			},
		})
	}
	// The scale is the low 11 bits, with a sign.
	m := mapScaled(int((modifier-4)&0x7ff ^ 1024 - 1024))
	m.schema.Parameters["connect.decimal.precision"] = strconv.Itoa(int(modifier-4) >> 16)
	return mapDecimal(o, m)
}

func mapMoney(o *options) mapping {
	m, plain := mapDecimal(o, mapScaled(2)), strings.NewReplacer("$", "", ",", "")
	parse := m.parse
	m.parse = func(text string) (connect.Value, error) { return parse(plain.Replace(text)) }
	return m
}

// mapDecimal returns precise unless the config has another mode.
func mapDecimal(o *options, precise mapping) mapping {
	switch o.Config["decimal.handling.mode"] {
	case "double":
		return mapFloat[connect.Float64](64)
	case "string":
		m := mapText(o, "")
		m.parse = func(text string) (connect.Value, error) {
			if name, ok := notFinite[text]; ok {
				return name, nil
			}
			return connect.String(text), nil
		}
		return m
	}
	return precise
}

func mapScaled(scale int) mapping {
	// With a negative scale, the text has that many zeros at its end.
	zeros := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(-scale, 0))), nil)
	return mapping{schema: connect.DecimalSchema(scale), parse: func(text string) (connect.Value, error) {
		unscaled, written, err := parseDecimal(text)
		if err != nil {
			return nil, err
		}
		if written != max(scale, 0) {
			return nil, errSyntax
		}
		return connect.NewDecimal(unscaled.Quo(unscaled, zeros)), nil
	}}
}

func parseDecimal(text string) (unscaled *big.Int, scale int, err error) {
	if _, ok := notFinite[text]; ok {
		return nil, 0, errNotFinite
	}
	if len(text) > maxDigits+len("-.") {
		return nil, 0, errSyntax
	}
	whole, fraction, _ := strings.Cut(text, ".")
	unscaled, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		return nil, 0, errSyntax
	}
	return unscaled, len(fraction), nil
}
