package cli

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/partitioner"
)

const (
	// noTimestamp is how the protocol says that a record has none.
	noTimestamp = -1
	// maxTimestampMillis, in the year 2262, is the latest time that the client
	// library can carry: it counts in nanoseconds.
	maxTimestampMillis = math.MaxInt64 / int64(time.Millisecond)
)

// parseRecordJSON reads one JSON line. Wherever decoding into a struct would
// guess (a misspelt or repeated field, text that is not Unicode), it fails.
func parseRecordJSON(line []byte) (*kgo.Record, error) {
	if !utf8.Valid(line) {
		return nil, errors.New(`not valid UTF-8; convert the text, or write binary data as {"base64":"..."}`)
	}
	if err := checkSurrogates(line); err != nil {
		return nil, err
	}
	p := recordParser{json.NewDecoder(bytes.NewReader(line))}
	p.decoder.UseNumber()
	record, err := p.record()
	if err != nil {
		return nil, err
	}
	if _, err := p.decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON object; put each record on a line of its own")
	}
	return record, nil
}

// checkSurrogates refuses a \u escape that is half of a pair, which
// encoding/json would turn into U+FFFD.
func checkSurrogates(line []byte) error {
	const escapeLen = len(`\uD800`)
	unitAt := func(i int) rune {
		if i+escapeLen > len(line) || line[i] != '\\' || line[i+1] != 'u' {
			return 0
		}
		unit, _ := strconv.ParseUint(string(line[i+2:i+escapeLen]), 16, 16) // The decoder reports bad digits.
		return rune(unit)
	}
	for i := 0; i < len(line); i++ {
		if line[i] != '\\' {
			continue
		}
		if unit := unitAt(i); utf16.IsSurrogate(unit) {
			if utf16.DecodeRune(unit, unitAt(i+escapeLen)) == unicode.ReplacementChar {
				return fmt.Errorf(`%s is half of a character; write binary data as {"base64":"..."}`, line[i:i+escapeLen])
			}
			i += escapeLen
		}
		i++ // What a backslash escapes starts no escape of its own.
	}
	return nil
}

type recordParser struct{ decoder *json.Decoder }

func (p recordParser) record() (*kgo.Record, error) {
	record := &kgo.Record{Partition: partitioner.Any}
	hasValue := false
	err := p.object(func(name string) (err error) {
		switch name {
		case "key":
			record.Key, err = p.bytes()
		case "value":
			record.Value, err = p.bytes()
			hasValue = true
		case "headers":
			record.Headers, err = p.headers()
		case "timestamp":
			record.Timestamp, err = p.timestamp()
		case "partition":
			record.Partition, err = p.partition()
		case "topic", "offset": // They say where the record was, not what it is.
			err = syntaxError(p.decoder.Decode(new(json.RawMessage)))
		default:
			err = errors.New("a record has only key, value, headers, timestamp, partition, topic and offset; " +
				"to send whole lines as values, leave out --json")
		}
		return err
	})
	if err == nil && !hasValue {
		// A null value deletes a key from a compacted topic, so it is never implied.
		err = errors.New(`"value" is missing; write "value":null for a tombstone`)
	}
	return record, err
}

func (p recordParser) token() (json.Token, error) {
	token, err := p.decoder.Token()
	return token, syntaxError(err)
}

func syntaxError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the line ends inside the JSON object; put each record on one line, as 'jq -c' does")
	default:
		return fmt.Errorf("not valid JSON: %w", err)
	}
}

// object reads an object, calling field to read the value of each field.
func (p recordParser) object(field func(name string) error) error {
	token, err := p.token()
	if err != nil {
		return err
	}
	if token != json.Delim('{') {
		return errors.New(`expected an object such as {"key":"k","value":"v"}`)
	}
	return p.fields(field)
}

// fields reads the rest of an object whose opening brace has been read.
func (p recordParser) fields(field func(name string) error) error {
	var seen []string
	for p.decoder.More() {
		token, err := p.token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		if slices.Contains(seen, name) {
			return fmt.Errorf("field %q appears twice", name)
		}
		seen = append(seen, name)
		if err := field(name); err != nil {
			return fmt.Errorf("field %.80q: %w", name, err)
		}
	}
	_, err := p.token()
	return err
}

// bytes reads what appendBytesJSON writes. Only null gives nil.
func (p recordParser) bytes() ([]byte, error) {
	const forms = `expected a string, null or {"base64":"..."}; a number or JSON document goes inside a string`
	token, err := p.token()
	if err != nil || token == nil {
		return nil, err
	}
	if text, ok := token.(string); ok {
		return []byte(text), nil
	}
	if token != json.Delim('{') {
		return nil, errors.New(forms)
	}
	var data []byte
	err = p.fields(func(name string) error {
		token, err := p.token()
		if err != nil {
			return err
		}
		text, ok := token.(string)
		if !ok || name != "base64" {
			return errors.New(forms)
		}
		data, err = base64.StdEncoding.DecodeString(text)
		return err
	})
	if err == nil && data == nil {
		err = errors.New(forms)
	}
	return data, err
}

func (p recordParser) headers() ([]kgo.RecordHeader, error) {
	token, err := p.token()
	if err != nil || token == nil {
		return nil, err
	}
	if token != json.Delim('[') {
		return nil, errors.New(`expected a list such as [{"key":"k","value":"v"}]`)
	}
	var headers []kgo.RecordHeader
	for p.decoder.More() {
		var key, value []byte
		err := p.object(func(name string) (err error) {
			switch name {
			case "key":
				key, err = p.bytes()
			case "value":
				value, err = p.bytes()
			default:
				err = errors.New("a header has only key and value")
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if key == nil {
			return nil, errors.New("a header needs a key")
		}
		headers = append(headers, kgo.RecordHeader{Key: string(key), Value: value})
	}
	_, err = p.token()
	return headers, err
}

// timestamp returns the zero time for null, which has the client stamp the record.
func (p recordParser) timestamp() (time.Time, error) {
	token, err := p.token()
	if err != nil || token == nil {
		return time.Time{}, err
	}
	var millis int64
	switch value := token.(type) {
	case json.Number:
		millis, err = wholeNumber(value)
	case string:
		var t time.Time
		t, err = admin.ParseTime(value)
		millis = t.UnixMilli()
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return time.Time{}, fmt.Errorf(`expected whole milliseconds since 1970 or a time such as "2026-01-31T09:30:00Z", not %.80q`, fmt.Sprint(token))
	}
	if millis < noTimestamp || millis > maxTimestampMillis {
		return time.Time{}, fmt.Errorf("%v is outside the years 1970 to 2262; a number counts milliseconds", token)
	}
	return time.UnixMilli(millis), nil
}

// wholeNumber also accepts 7.0, as written by tools that know only floats.
func wholeNumber(number json.Number) (int64, error) {
	return strconv.ParseInt(strings.TrimSuffix(number.String(), ".0"), 10, 64)
}

func (p recordParser) partition() (int32, error) {
	token, err := p.token()
	if err != nil || token == nil {
		return partitioner.Any, err
	}
	number, _ := token.(json.Number)
	partition, err := wholeNumber(number)
	if err != nil || partition < 0 || partition > math.MaxInt32 {
		return partitioner.Any, errors.New("expected a whole number from 0 up, without quotes")
	}
	return int32(partition), nil
}
