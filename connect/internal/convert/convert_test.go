package convert

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/klamm-io/klamm/connect"
)

const sample = `{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},` +
	`{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2"},"field":"price"},` +
	`{"type":"array","items":{"type":"double","optional":false},"optional":false,"field":"a"},` +
	`{"type":"map","keys":{"type":"int8","optional":false},"values":{"type":"boolean","optional":true},"optional":false,"field":"m"},` +
	`{"type":"string","optional":true,"default":"x","field":"s"}],"optional":false,"name":"row"},` +
	`"payload":{"id":9223372036854775807,"price":-0.05,"a":[1.0,1.5E10,1.0E-4,"NaN"],"m":[[1,true],[2,null]],"s":"é\n\u001F\uD83D\uDE00"}}`

func openJSON(t testing.TB) Converter {
	c, err := newJSON(connect.Config{"schemas.enable": "true", "schemas.cache.size": "10", "decimal.format": "NUMERIC"})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAnEnvelopeComesBackByteForByteWithOneSchema(t *testing.T) {
	c := openJSON(t)
	d, err := c.Decode("", []byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := c.Encode("", d); string(got) != sample {
		t.Errorf("got %s, %v", got, err)
	}
	if spaced, err := c.Decode("", []byte(strings.ReplaceAll(sample, ",", " , "))); spaced.Schema != d.Schema {
		t.Errorf("a second schema for one shape: %v", err)
	}
}

func TestWhatWouldChangeAValueIsRefused(t *testing.T) {
	for text, phrase := range map[string]string{
		strings.Replace(sample, "807", "808", 1):                "does not fit",
		strings.Replace(sample, "-0.05", "0.055", 1):            "after the point",
		strings.Replace(sample, "-0.05", "1e999999999", 1):      "limit",
		strings.Replace(sample, `"id":922`, `"other":922`, 1):   "not optional",
		strings.Replace(sample, `[1,true]`, `[1,"hunter2"]`, 1): "schema says boolean",
		strings.Repeat("[", 100000):                             "nested deeper",
		`{"id":1}`:                                              "schemas.enable",
	} {
		if _, err := openJSON(t).Decode("", []byte(text)); err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", phrase, err)
		}
	}
}

func TestDamagedJSONIsJudgedAsTheStandardLibraryDoes(t *testing.T) {
	random, c := rand.New(rand.NewPCG(1, 2)), openJSON(t)
	const alphabet = "{}[]\",:\\0-e. tn\x00\xff"
	for range 5000 {
		b := []byte(sample)
		for range 1 + random.IntN(2) {
			b[random.IntN(len(b))] = alphabet[random.IntN(len(alphabet))]
		}
		if err := new(scanner).scan(b); (err == nil) != (json.Valid(b) && utf8.Valid(b)) {
			t.Fatalf("%s: %v", b, err)
		}
		if d, err := c.Decode("", b); err == nil {
			if out, err := c.Encode("", d); err != nil || !json.Valid(out) {
				t.Fatalf("%s gave %s, %v", b, out, err)
			}
		}
	}
}

func TestHeadersKeepTheirBytes(t *testing.T) {
	for text, want := range map[string]connect.Type{"7": "int8", "007": "string", "1.5": "float", "true": "boolean", "2020-02-29": "int32", "": "string", "\xff": "string"} {
		d, _ := headerConverter{}.Decode("", []byte(text))
		if got, err := (headerConverter{}).Encode("", d); got == nil || string(got) != text || d.Value.Type() != want {
			t.Errorf("%q became %s %q, %v", text, d.Value.Type(), got, err)
		}
	}
}

func TestNumbersAndFields(t *testing.T) {
	c := fixedConverter{connect.TypeInt16, 2}
	b, _ := c.Encode("", connect.Data{Value: connect.Int16(-2)})
	if d, err := c.Decode("", b); string(b) != "\xff\xfe" || d.Value != connect.Int16(-2) {
		t.Errorf("%x gave %v, %v", b, d, err)
	}
	fields, err := UnmarshalFields([]byte(`{"b":9007199254740993,"a":2.0,"c":null}`))
	if got := string(MarshalFields(fields)); got != `{"a":2.0,"b":9007199254740993,"c":null}` {
		t.Error(got, err)
	}
}

func BenchmarkEnvelope(b *testing.B) {
	c, text := openJSON(b), []byte(sample)
	for b.Loop() {
		d, _ := c.Decode("", text)
		if _, err := c.Encode("", d); err != nil {
			b.Fatal(err)
		}
	}
}
