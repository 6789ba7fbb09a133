package streams

import (
	"bytes"
	"testing"

	"github.com/klamm-io/klamm/streams/serde"
)

// The bytes are spelt out since they are in topics and changelogs, and so may not change.
func TestJoinWireFormats(t *testing.T) {
	hash := rowHash([]byte("0123456789abcdef"))
	checkJoinWire(t, subscriptionSerde(), subscription{true, 258, hash, []byte("key")}, "\x00\x01\x00\x00\x01\x020123456789abcdefkey", subscriptionBytes)
	checkJoinWire(t, subscriptionSerde(), subscription{false, 0, hash, nil}, "\x00\x00\x00\x00\x00\x000123456789abcdef", subscriptionBytes)
	checkJoinWire(t, responseSerde(), response{hash: hash, value: []byte{}}, "\x00\x010123456789abcdef", responseBytes)
	checkJoinWire(t, responseSerde(), response{hash: hash}, "\x00\x000123456789abcdef", responseBytes)
}

func checkJoinWire[T any](t *testing.T, s serde.Serde[T], v T, want string, headBytes int) {
	t.Helper()
	data, err := s.Append(nil, v)
	if err != nil || string(data) != want {
		t.Fatalf("%v gave %q and %v, want %q", v, data, err, want)
	}
	decoded, err := s.Decode(data)
	if again, _ := s.Append(nil, decoded); err != nil || !bytes.Equal(again, data) {
		t.Errorf("%q came back as %v and %v", data, decoded, err)
	}
	for size := range headBytes {
		if _, err := s.Decode(data[:size]); err == nil {
			t.Errorf("the first %d bytes of %q were accepted", size, data)
		}
	}
	data[0]++
	if _, err := s.Decode(data); err == nil {
		t.Error("a later version was accepted")
	}
}
