package api

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller/link"
)

// fill gives every field a value, and every array some elements.
func fill(v reflect.Value, elements int) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), elements)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Name != "Version" {
				fill(value, elements)
			}
		}
	case kind == reflect.Slice || kind == reflect.Array:
		if kind == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), elements, elements))
		}
		for i := range v.Len() {
			fill(v.Index(i), elements)
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for i := range elements {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(value, elements)
			key.FieldByName("Index").SetInt(int64(i))
			v.SetMapIndex(key, value)
		}
	case kind == reflect.String:
		v.SetString("abcde")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(7)
	case v.CanFloat():
		v.SetFloat(7)
	case v.CanUint():
		v.SetUint(7)
	default:
		panic("cannot fill a " + v.Type().String())
	}
}

// decodedElements counts the elements of arrays, other than bytes.
func decodedElements(v reflect.Value) (count int64) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		return decodedElements(v.Elem())
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Name != "AcknowledgeTypes" { // These are weighed as the bytes that they are.
				count += decodedElements(v.Field(i))
			}
		}
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.Struct:
		return int64(v.Len())
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			count += 1 + decodedElements(v.Index(i))
		}
	}
	return count
}

func filledBody(e *endpoint, version int16, elements int) []byte {
	req := e.newRequest(version)
	fill(reflect.ValueOf(req).Elem(), elements)
	return req.AppendTo(nil)
}

func walk(e *endpoint, version int16, body []byte) walker {
	w := walker{rest: body, version: version, flexible: e.newRequest(version).IsFlexible()}
	w.fields(e.layout)
	return w
}

func decode(e *endpoint, version int16, body []byte) (elements int64, err error) {
	req := e.newRequest(version)
	err = req.ReadFrom(body)
	return decodedElements(reflect.ValueOf(req)), err
}

func eachVersion(t *testing.T, test func(t *testing.T, e *endpoint, version int16)) {
	t.Helper()
	for _, e := range table() {
		for version := e.minVersion; version <= e.maxVersion; version++ {
			t.Run(fmt.Sprintf("%s/v%d", e.name, version), func(t *testing.T) { test(t, e, version) })
		}
	}
}

func TestLayoutsConsumeAndCountWhatTheDecoderDoes(t *testing.T) {
	eachVersion(t, func(t *testing.T, e *endpoint, version int16) {
		bodies := [][]byte{e.newRequest(version).AppendTo(nil), filledBody(e, version, 0), filledBody(e, version, 1), filledBody(e, version, 3)}
		for _, body := range bodies {
			want, err := decode(e, version, body)
			if err != nil {
				t.Fatal(err)
			}
			w := walk(e, version, append(slices.Clip(body), "rest"...))
			if w.err != nil || string(w.rest) != "rest" {
				t.Fatalf("walking %x left %q with the error %v", body, w.rest, w.err)
			}
			// These have tagged fields of their own, or an optional segment, which count as elements too.
			if tagged := (e.key == kmsg.Fetch || e.key == kmsg.BrokerHeartbeat || e.key == link.ReportKey || e.key == link.TierKey) && w.flexible; w.elements < want || w.elements > want && !tagged {
				t.Fatalf("counted %d elements in %x, and the decoder made %d", w.elements, body, want)
			}
			for size := range body {
				if walk(e, version, body[:size]).err == nil {
					t.Fatalf("accepted the first %d bytes of %x", size, body)
				}
			}
		}
	})
}

// If the two read one length differently, the decoder could find an array where the walker saw a string.
func TestWalkerAndDecoderAgreeOnOddEncodings(t *testing.T) {
	odd := []string{
		"\x00", "\x01", "\x02", "\x7f", "\x80", "\xfe", "\xff", // Nulls, tags and the optional struct's marker.
		"\xff\xff", "\xff\xfe", "\x80\x00", "\xff\xff\xff\xff", "\xff\xff\xff\xfe", "\x80\x00\x00\x00", // Negative lengths.
		"\x82\x00", "\x82\x80\x80\x80\x00", "\x82\x80\x80\x80\x80\x00", // Padded varints.
		"\xff\xff\xff\xff\x07", "\x80\x80\x80\x80\x08", "\xff\xff\xff\xff\x0f", "\x82\x80\x80\x80\x10", // Varints that overflow.
	}
	eachVersion(t, func(t *testing.T, e *endpoint, version int16) {
		valid := append(filledBody(e, version, 1), make([]byte, 64)...)
		for at := range len(valid) - 64 {
			for _, bytes := range odd {
				for _, replaced := range slices.Compact([]int{1, len(bytes)}) {
					checkAgreement(t, e, version, slices.Concat(valid[:at], []byte(bytes), valid[at+replaced:]))
				}
			}
		}
	})
}

func checkAgreement(t *testing.T, e *endpoint, version int16, body []byte) {
	t.Helper()
	w := walk(e, version, body)
	if w.err != nil {
		return // The decoder never sees it.
	}
	elements, err := decode(e, version, body)
	if elements > w.elements {
		t.Fatalf("counted %d elements in %x, and the decoder made %d", w.elements, body, elements)
	}
	if err != nil {
		return // The decoder stops at a null that it does not allow.
	}
	end := len(body) - len(w.rest)
	if e.newRequest(version).ReadFrom(body[:end]) != nil || e.newRequest(version).ReadFrom(body[:end-1]) == nil {
		t.Fatalf("the walker ends %x at byte %d, and the decoder elsewhere", body, end)
	}
}

func TestWalkerLimits(t *testing.T) {
	tagged := kmsg.MetadataRequest{Version: 12}
	tagged.UnknownTags.Set(9, make([]byte, 8*maxElements))
	named := func(size int) kmsg.MetadataRequest {
		return kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new(strings.Repeat("x", size))}}}
	}
	for name, test := range map[string]struct {
		req  kmsg.MetadataRequest
		want error
	}{
		"most elements":     {kmsg.MetadataRequest{Version: 9, Topics: make([]kmsg.MetadataRequestTopic, maxElements)}, nil},
		"too many elements": {kmsg.MetadataRequest{Version: 9, Topics: make([]kmsg.MetadataRequestTopic, maxElements+1)}, errTooHeavy},
		"huge tag":          {tagged, errTooHeavy},
		"longest string":    {named(maxStringBytes), nil},
		"too long a string": {named(maxStringBytes + 1), errLongString},
	} {
		e := &endpoint{key: kmsg.Metadata, layout: metadataLayout}
		_, weight, err := e.weigh(test.req.AppendTo([]byte{0}), &test.req)
		if !errors.Is(err, test.want) || weight > maxWeightBytes || err == nil && weight < maxStringBytes {
			t.Errorf("%s: got the weight %d and the error %v, want the error %v", name, weight, err, test.want)
		}
	}
}
