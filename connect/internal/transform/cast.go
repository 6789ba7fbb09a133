package transform

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

var castTypes = map[string]connect.Type{
	"int8": connect.TypeInt8, "int16": connect.TypeInt16, "int32": connect.TypeInt32, "int64": connect.TypeInt64,
	"float32": connect.TypeFloat32, "float64": connect.TypeFloat64, "boolean": connect.TypeBool, "string": connect.TypeString,
}

func cast() sided {
	return sided{"Cast", []connect.Setting{required("spec", connect.KindList, "Pairs such as field:int32, or one type for the whole."), nullSetting}, func(cfg connect.Config) (change, error) {
		spec, edits := cfg.List("spec"), map[string]func(connect.Data) (connect.Data, error){}
		for _, item := range spec {
			at := strings.LastIndexByte(item, ':')
			to, known := castTypes[strings.ToLower(strings.TrimSpace(item[at+1:]))]
			if !known || at < 0 && len(spec) > 1 {
				return nil, settings.Fault("spec", "must be one type, or pairs of field:type; the types are int8, int16, int32, int64, float32, float64, boolean and string")
			}
			edit := retype(&connect.Schema{Type: to}, func(d connect.Data) (connect.Value, error) { return castValue(d, to) })
			if at < 0 {
				return func(_ *connect.Record, d connect.Data) (connect.Data, error) { return edit(d) }, nil
			}
			edits[strings.TrimSpace(item[:at])] = edit
		}
		return editFields(cfg, edits), nil
	}}
}

// castValue refuses a number that does not fit, which Java would wrap around.
func castValue(d connect.Data, to connect.Type) (connect.Value, error) {
	from := d.Value.Type()
	refusal := func() error { return fmt.Errorf("this %s cannot be cast to %s", from, to) }
	decimal := d.Schema != nil && d.Schema.Name == connect.Decimal
	if from == connect.TypeArray || from == connect.TypeMap || from == connect.TypeStruct || from == connect.TypeBytes && !decimal && to != connect.TypeString {
		return nil, refusal()
	}
	if to != connect.TypeString && !decimal {
		d.Schema = nil // A time counts as its number.
	}
	text, err := convert.Text(d)
	switch {
	case err != nil || to == connect.TypeString:
		return connect.String(text), err
	case to == connect.TypeBool && (from == connect.TypeString || from == connect.TypeBool):
		return connect.Bool(strings.EqualFold(text, "true")), nil
	case from == connect.TypeBool:
		text = map[string]string{"true": "1", "false": "0"}[text]
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case err != nil:
		return nil, refusal()
	case to == connect.TypeBool:
		return connect.Bool(math.Abs(f) >= 1), nil
	case to == connect.TypeFloat32:
		return connect.Float32(f), nil
	case to == connect.TypeFloat64:
		return connect.Float64(f), nil
	}
	if decimal && !strings.Contains(text, "E") {
		text, _, _ = strings.Cut(text, ".")
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil && from != connect.TypeString && math.Abs(f) < math.MaxInt64 {
		n, err = int64(f), nil
	}
	if v, fits := convert.Narrow(n, to); fits && err == nil {
		return v, nil
	}
	return nil, refusal()
}

var zeros = map[connect.Type]connect.Value{
	connect.TypeInt8: connect.Int8(0), connect.TypeInt16: connect.Int16(0), connect.TypeInt32: connect.Int32(0), connect.TypeInt64: connect.Int64(0),
	connect.TypeFloat32: connect.Float32(0), connect.TypeFloat64: connect.Float64(0), connect.TypeBool: connect.Bool(false),
	connect.TypeString: connect.String(""), connect.TypeArray: connect.Array{}, connect.TypeMap: connect.Map{},
}

func maskField() sided {
	return sided{"MaskField", []connect.Setting{
		required("fields", connect.KindList, "The fields to mask."), {Name: "replacement", Doc: "What a string or number becomes, if not empty or 0."}, nullSetting,
	}, func(cfg connect.Config) (change, error) {
		mask := func(d connect.Data) (_ connect.Data, err error) {
			t, replacement := typeOf(d), cfg["replacement"]
			switch {
			case d.Value == nil:
			case replacement != "" && (t == connect.TypeString || t == connect.TypeFloat32 || t == connect.TypeFloat64 || strings.HasPrefix(string(t), "int")):
				d.Value, err = castValue(connect.Data{Value: connect.String(replacement)}, t)
			case replacement == "" && zeros[t] != nil:
				d.Value = zeros[t]
			case replacement == "" && d.Schema != nil && d.Schema.Name == connect.Decimal:
				d.Value = connect.Bytes{0}
			default:
				err = fmt.Errorf("a value of type %s cannot be masked this way", t)
			}
			return d, err
		}
		edits := map[string]func(connect.Data) (connect.Data, error){}
		for _, name := range cfg.List("fields") {
			edits[name] = mask
		}
		return editFields(cfg, edits), nil
	}}
}
