package record

import (
	"bytes"
	"math"
	"testing"
)

func TestMarker(t *testing.T) {
	for kind, m := range []Marker{
		{ProducerID: math.MaxInt64, Epoch: math.MaxInt16, CoordinatorEpoch: -1},
		{ProducerID: 7, Epoch: 1, Commit: true, CoordinatorEpoch: -1},
	} {
		b := m.Batch(1234)
		if got, ok := b.Marker(); !ok || got != m || b.Verify() != nil || b.BaseSequence() != -1 || b.MaxTimestamp() != 1234 {
			t.Fatalf("%+v came back as %+v, %t from %x", m, got, ok, b)
		}
		// Consumers decode the key, and Kafka's tools the value. No headers follow.
		if want := []byte{8, 0, 0, 0, byte(kind), 12, 0, 0, 0xff, 0xff, 0xff, 0xff, 0}; !bytes.HasSuffix(b, want) {
			t.Fatalf("the marker %x does not end in %x", b, want)
		}
		unknownKind := Batch(bytes.Clone(b))
		unknownKind[len(b)-9] = 2
		for name, other := range map[string]Batch{"header": b[:HeaderSize], "emptied": b.Emptied(), "unknown kind": unknownKind} {
			if got, ok := other.Marker(); ok {
				t.Errorf("%s: got the marker %+v", name, got)
			}
		}
	}
}
