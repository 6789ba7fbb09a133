package cli

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func TestAnyRecordSurvivesItsJSONLine(t *testing.T) {
	t.Parallel()
	data := rapid.OneOf(
		rapid.SampledFrom([][]byte{nil, {}, []byte(`\ud800`), []byte("\U000e0001"), []byte(`{"base64":"AA=="}`)}),
		rapid.SliceOf(rapid.Byte()),
		rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		want := &kgo.Record{
			Key:       data.Draw(t, "key"),
			Value:     data.Draw(t, "value"),
			Partition: rapid.Int32Min(0).Draw(t, "partition"),
			Timestamp: time.UnixMilli(rapid.Int64Range(noTimestamp, maxTimestampMillis).Draw(t, "timestamp")),
		}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			want.Headers = append(want.Headers, kgo.RecordHeader{Key: string(data.Draw(t, "name")), Value: data.Draw(t, "header")})
		}
		line := appendRecordJSON(nil, want)
		if !json.Valid(line) || escape(string(line)) != string(line) {
			t.Fatalf("%q is not JSON that is safe on a terminal", line)
		}
		if got, err := parseRecordJSON(line); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s read as %+v, %v; want %+v", line, got, err, want)
		}
	})
}

func TestJSONLinesAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	line := ` { "timestamp": "2026-01-31T10:30:00.25+01:00", "value": "\ud83d\ude00", "key": {"base64": ""},` +
		` "headers": null, "partition": 2.0, "offset": {"ignored": []} } `
	want := &kgo.Record{Key: []byte{}, Value: []byte("😀"), Partition: 2, Timestamp: time.UnixMilli(1769851800250)}
	if got, err := parseRecordJSON([]byte(line)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestDoubtfulJSONLinesAreRefused(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		`hello`:                               "not valid JSON",
		`["a"]`:                               "expected an object",
		`{`:                                   "ends inside",
		`{"value":"a"`:                        "ends inside",
		`{"value":"a",}`:                      "not valid JSON",
		`{"value":"a"}{"value":"b"}`:          "text follows",
		`{"key":"a"}`:                         `"value" is missing`,
		`{"Value":"a"}`:                       "leave out --json",
		`{"value":"a","value":"b"}`:           "twice",
		`{"value":1}`:                         "inside a string",
		`{"value":{}}`:                        "inside a string",
		`{"value":{"id":"1"}}`:                "inside a string",
		`{"value":{"base64":"*"}}`:            "base64",
		`{"value":"\ud800"}`:                  "half of a character",
		`{"value":"\udc00\ud800"}`:            "half of a character",
		"{\"value\":\"\xe9\"}":                "UTF-8",
		`{"value":"","headers":{"a":"b"}}`:    "expected a list",
		`{"value":"","headers":[{}]}`:         "needs a key",
		`{"value":"","partition":-1}`:         "whole number",
		`{"value":"","partition":"1"}`:        "whole number",
		`{"value":"","timestamp":1.5}`:        "whole milliseconds",
		`{"value":"","timestamp":"1/2/26"}`:   "whole milliseconds",
		`{"value":"","timestamp":-2}`:         "outside the years",
		`{"timestamp":1769851800000000}`:      "outside the years",
		`{"timestamp":"2026-01-31T09:30:00"}`: "such as",
	} {
		if _, err := parseRecordJSON([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func FuzzParseRecordJSON(f *testing.F) {
	f.Add([]byte(`{"partition":1,"timestamp":5,"key":{"base64":"/w=="},"value":"\ud83d\ude00","headers":[{"key":"a","value":null}]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if _, err := parseRecordJSON(line); err == nil && !json.Valid(line) {
			t.Errorf("accepted %q, which is not JSON", line)
		}
	})
}
