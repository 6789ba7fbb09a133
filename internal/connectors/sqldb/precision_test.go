package sqldb

import (
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
)

func TestBestFitKeepsANumericWithoutAScale(t *testing.T) {
	const exact = "12345678901234567890.123456789"
	_, decode := (&sourceConfig{numericRules: "best_fit"}).decoderFor(column{kind: kindDecimal, scale: anyScale})
	if got, err := decode([]byte(exact)); err != nil || got != connect.String(exact) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestNoDecimalIsRounded(t *testing.T) {
	text := func(s string) connect.Data { return connect.Data{Value: connect.String(s)} }
	for _, c := range []struct {
		data  connect.Data
		scale int
		fits  bool
	}{
		{text("-1.239"), 2, false}, {text("1.230"), 2, true}, {text("0.000"), -2, true}, {text("1.5e3"), 0, true}, {text("1.239"), anyScale, true},
		{connect.Data{Schema: connect.DecimalSchema(0), Value: connect.Bytes{123}}, -1, false},
		{connect.Data{Schema: connect.DecimalSchema(1), Value: connect.Bytes{100}}, -1, true},
		{connect.Data{Schema: connect.DecimalSchema(3), Value: connect.Bytes{1}}, 2, false},
	} {
		if _, err := (binder{true, time.UTC}).bind(c.data, &column{kind: kindDecimal, scale: c.scale}); (err == nil) != c.fits {
			t.Errorf("%v at scale %d: %v", c.data.Value, c.scale, err)
		}
	}
}

func TestAKeyThatIsSpelledTwoWaysKeepsItsOrder(t *testing.T) {
	for k, keys := range map[kind][]connect.String{
		kindDecimal: {"2", "1.0", "1.00"},
		kindUUID:    {"00000000-0000-0000-0000-000000000002", "00000000-0000-0000-0000-00000000000a", "0000000000000000000000000000000A"},
	} {
		name := tableName{Name: "t"}
		s := &sink{
			sinkConfig: &sinkConfig{target: &target{postgres: true}, write: upsert, keyMode: keyFromKey, keyFields: []string{"k"}, deletes: true, format: name},
			traits:     traits{maxRowBytes: 1000},
			tables: map[tableName]*table{name: {
				columns: map[string]*column{"k": {name: "k", kind: k, scale: anyScale}}, uniques: map[string][]string{"key": {"k"}}, independent: true,
			}},
		}
		var rows, sent []*row
		shapes := map[string]*shape{}
		for i, value := range []connect.Value{connect.Map{}, nil, connect.Map{}} {
			r, err := s.prepare(t.Context(), &connect.SinkRecord{Record: connect.Record{Key: connect.Data{Value: keys[i]}, Value: connect.Data{Value: value}}}, shapes)
			if err != nil {
				t.Fatal(err)
			}
			rows = append(rows, r)
		}
		for _, st := range plan(rows, limits{10, 1000}, true) {
			sent = append(sent, st.rows...)
		}
		if !slices.Equal(sent, rows) {
			t.Errorf("the upsert of %s passed the delete of %s", keys[2], keys[1])
		}
	}
}
