package topics

import (
	"encoding/base64"
	"encoding/binary"
	"math"
)

// unplaced is a cursor's entry for a partition that could not be read.
const unplaced = -1

// cursor is a place between records: for each partition that is read, in order,
// the first offset on the newer side.
type cursor []int64

// at places a partition that is newer than the cursor at its beginning.
func (c cursor) at(i int) int64 {
	if i < len(c) {
		return c[i]
	}
	return 0
}

func (c cursor) String() string {
	var packed []byte
	for _, offset := range c {
		packed = binary.AppendUvarint(packed, uint64(offset-unplaced))
	}
	return base64.RawURLEncoding.EncodeToString(packed)
}

func parseCursor(text string) (c cursor, ok bool) {
	packed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return nil, false
	}
	for len(packed) > 0 {
		value, size := binary.Uvarint(packed)
		if size <= 0 || value > math.MaxInt64 || len(c) == maxLanes {
			return nil, false
		}
		c, packed = append(c, int64(value)+unplaced), packed[size:]
	}
	return c, len(c) > 0
}
