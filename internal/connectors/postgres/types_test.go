package postgres

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTypes(t *testing.T) {
	plain := func(name string) dataType { return dataType{name: name, modifier: -1} }
	numeric := func(scale int32) dataType { return dataType{name: "numeric", modifier: 6<<16 | scale&0x7ff + 4} }
	array := func(of dataType) dataType { return dataType{element: &of, delimiter: ','} }
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		of                  dataType
		setting, text, want string
	}{
		{numeric(2), "", "-1.28", "[128]"},
		{numeric(-2), "", "1200", "[12]"},
		{numeric(2), "", "NaN", "decimal.handling.mode"},
		{numeric(2), "decimal.handling.mode=double", "-1.25", "-1.25"},
		{numeric(2), "decimal.handling.mode=string", "-Infinity", "NEGATIVE_INFINITY"},
		{plain("money"), "decimal.handling.mode=string", "-$1,000.05", "-1000.05"},
		{plain("int2"), "", "32768", "out of the range"},
		{plain("bytea"), "", `\x01ff`, "[1 255]"},
		{plain("date"), "", "10000-01-01", "2932897"},
		{plain("date"), "", "-infinity", "-2147483648"},
		{plain("time"), "time.precision.mode=connect", "00:00:01.0019", "1001"},
		{dataType{name: "time", modifier: 3}, "time.precision.mode=adaptive_time_microseconds", "00:00:01", "1000000"},
		{plain("timetz"), "", "23:00:00-02", "01:00:00Z"},
		{plain("timestamp"), "time.precision.mode=connect", "1969-12-31 23:59:59.9995", "-1"},
		{plain("timestamptz"), "", "0002-03-04 05:06:07+00 BC", "-0001-03-04T05:06:07.000000Z"},
		{plain("interval"), "", "P1YT-1M", "31557540000000"},
		{plain("interval"), "", "P178000000Y", "interval.handling.mode"},
		{plain("interval"), "interval.handling.mode=string", "P2MT-0.5S", "P0Y2M0DT0H0M-0.5S"},
		{array(plain("text")), "", `{"a\\",NULL,"{"}`, `[a\ <nil> {]`},
		{array(plain("int4")), "", "{{1},{2}}", "more than one dimension"},
	} {
		m := mapType(optionsWith(t, c.setting), c.of)
		value, err := m.parse(c.text)
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && (fmt.Sprint(value) != c.want || value.Type() != m.schema.Type) {
			t.Errorf("%s %q with %q is %v (%v), want %s", c.of.name, c.text, c.setting, value, err, c.want)
		}
		for range 200 {
			damaged := []byte(c.text)
			damaged[random.IntN(len(damaged))] = c.text[random.IntN(len(damaged))]
			damaged = damaged[:random.IntN(len(damaged)+1)]
			if value, err := m.parse(string(damaged)); err == nil && value.Type() != m.schema.Type {
				t.Fatalf("%s %q is a %s", c.of.name, damaged, value.Type())
			}
		}
	}
}

func TestUnchangedValueIsNeverNull(t *testing.T) {
	o := optionsWith(t, "unavailable.value.placeholder=hex:4142")
	for name, want := range map[string]string{"text": "[AB]", "bytea": "[[65 66]]", "int4": "[65 66]", "date": "REPLICA IDENTITY FULL"} {
		f := field{mapping: mapType(o, dataType{element: &dataType{name: name}})}
		if value, err := new(table).value(&f, cell{unchanged: true}); !strings.Contains(fmt.Sprint(value, err), want) {
			t.Errorf("an array of %s is %v (%v), want %s", name, value, err, want)
		}
	}
}
