package record

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// compareSnappy reports whether a bare block is accepted, once snappyFormat and the
// library's strict decoder agree.
func compareSnappy(t *testing.T, block []byte) bool {
	t.Helper()
	size, err := snappy.DecodedLen(block)
	if err != nil || size > 1<<17 || bytes.HasPrefix(block, []byte(xerialMagic)) {
		return false
	}
	got := make([]byte, size)
	want, wantErr := snappy.DecodeStrict(nil, block)
	n, err := snappyFormat{}.decode(got, block)
	if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got[:n], want) {
		t.Fatalf("%x gives %d bytes and %v, want %d and %v", block, n, err, len(want), wantErr)
	}
	return err == nil
}

func TestSnappyMatchesTheStrictDecoder(t *testing.T) {
	// The literals look like repeats, so a walk that lands in them shows.
	for lengthBytes, length := range []int{60, 200, 300, 70_000, 70_000} {
		literal := []byte{byte(length-1) << 2}
		if lengthBytes > 0 {
			literal = binary.LittleEndian.AppendUint32([]byte{byte(59+lengthBytes) << 2}, uint32(length-1))[:1+lengthBytes]
		}
		literal = append(literal, bytes.Repeat([]byte{1, 0}, length/2)...)
		copies := []byte{1, 2, 3<<2 | 2, 1, 0, 3<<2 | 3, 1, 0, 0, 0}
		for offset := range byte(2) {
			block := slices.Concat(binary.AppendUvarint(nil, uint64(length+16)), literal, copies, []byte{1, offset})
			if accepted := compareSnappy(t, block); accepted != (offset != 0) {
				t.Errorf("a literal of %d bytes and a last offset of %d: accepted is %t", length, offset, accepted)
			}
		}
	}
	whole := s2.EncodeSnappy(nil, orderEvents(300))
	for at := range whole {
		block := slices.Clone(whole)
		for c := range 256 {
			block[at] = byte(c)
			compareSnappy(t, block)
		}
	}
}

func FuzzSnappy(f *testing.F) {
	f.Add(s2.EncodeSnappy(nil, orderEvents(300)))
	f.Add(s2.Encode(nil, bytes.Repeat(orderEvents(100), 30)))
	f.Add([]byte{9, 0, 'a', 1, 1, 1, 0})
	f.Fuzz(func(t *testing.T, block []byte) { compareSnappy(t, block) })
}
