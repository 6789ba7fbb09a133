package serde_test

import (
	"encoding/hex"
	"math"
	"reflect"
	"testing"

	"github.com/klamm-io/klamm/streams/serde"
)

// check holds a serde to its bytes, and to leaving alone both what it appends to and what it has decoded.
func check[T any](t *testing.T, s serde.Serde[T], value T, wantHex string) {
	t.Helper()
	data, err := s.Append([]byte{0xaa}, value)
	if got := hex.EncodeToString(data); err != nil || got != "aa"+wantHex {
		t.Fatalf("%v after aa is %s (%v), want %s", value, got, err, wantHex)
	}
	back, err := s.Decode(data[1:])
	clear(data)
	if err != nil || !reflect.DeepEqual(back, value) {
		t.Errorf("%#v came back as %#v (%v)", value, back, err)
	}
}

func TestBytesAreFixed(t *testing.T) {
	check(t, serde.String(), "é", "c3a9")
	check(t, serde.String(), "", "")
	check(t, serde.Bytes(), []byte{1, 2}, "0102")
	check(t, serde.Bytes(), []byte{}, "")
	check(t, serde.Int16(), math.MinInt16, "8000")
	check(t, serde.Int32(), -2, "fffffffe")
	check(t, serde.Int64(), math.MaxInt64, "7fffffffffffffff")
	check(t, serde.Int(), 258, "0000000000000102")
	check(t, serde.Float64(), -1.5, "bff8000000000000")
	check(t, serde.Bool(), true, "01")
	check(t, serde.Bool(), false, "00")
	check(t, serde.Decimal(), -12, "2d3132")
	check(t, serde.JSON[[]int](), []int{1}, "5b315d")
	check(t, serde.Nullable(serde.Int16()), new(int16(0)), "0000")
}

func refuses[T any](t *testing.T, s serde.Serde[T], inputs ...string) {
	t.Helper()
	for _, input := range inputs {
		if v, err := s.Decode([]byte(input)); err == nil {
			t.Errorf("%q decodes as the %T %v", input, v, v)
		}
	}
}

func TestBadBytesAreErrors(t *testing.T) {
	refuses(t, serde.Int16(), "", "1", "123")
	refuses(t, serde.Int32(), "", "12345678")
	refuses(t, serde.Int64(), "", "1234", "123456789")
	refuses(t, serde.Float64(), "1234")
	refuses(t, serde.Bool(), "", "12")
	refuses(t, serde.Decimal(), "", "1.5", "9223372036854775808")
	refuses(t, serde.JSON[int](), "", "{", `"a"`)
	refuses(t, serde.Nullable(serde.Int16()), "1")
	if _, err := serde.JSON[float64]().Append(nil, math.NaN()); err == nil {
		t.Error("NaN has been written as JSON")
	}
}

func TestJSONRefusesToLoseEveryField(t *testing.T) {
	type hidden struct{ sum int }
	type sparse struct {
		Sum int `json:",omitempty"`
	}
	if text, err := serde.JSON[*hidden]().Append(nil, &hidden{sum: 1}); err == nil {
		t.Errorf("a struct with no exported field became %s", text)
	}
	if text, err := serde.JSON[sparse]().Append(nil, sparse{}); err != nil || string(text) != "{}" {
		t.Errorf("a struct with only empty fields became %s, %v", text, err)
	}
}
