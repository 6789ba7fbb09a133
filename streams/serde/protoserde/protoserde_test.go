package protoserde_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/klamm-io/klamm/streams/serde/protoserde"
)

func ExampleNew() {
	names := protoserde.New[*wrapperspb.StringValue]()
	data, _ := names.Append(nil, wrapperspb.String("Ada"))
	name, err := names.Decode(data)
	fmt.Printf("%x %s %v\n", data, name.GetValue(), err)
	// Output: 0a03416461 Ada <nil>
}

func TestEmptyAndBadMessages(t *testing.T) {
	s := protoserde.New[*wrapperspb.StringValue]()
	if data, err := s.Append([]byte("x"), wrapperspb.String("")); string(data) != "x" || err != nil {
		t.Errorf("an empty message after x is %q (%v)", data, err)
	}
	if m, err := s.Decode([]byte{}); m == nil || err != nil {
		t.Errorf("no bytes decode as %v (%v)", m, err)
	}
	if _, err := s.Decode([]byte{0x0a, 9}); err == nil {
		t.Error("a message that is cut short decodes")
	}
}
