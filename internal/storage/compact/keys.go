package compact

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"math/bits"

	"github.com/klamm-io/klamm/internal/record"
)

const (
	slotBytes = 24
	// maxKeysBytes bounds one map, whatever the setting.
	maxKeysBytes = 2 << 30
)

// slot is free while next is zero.
type slot struct {
	digest [2]uint64
	next   int64
}

// Keys maps the keys of a range of offsets to their last records, in fixed memory.
//
// A key is known by 128 bits of its SHA-256 under a random salt. Two keys with
// one digest would cost one of them its value, so nobody may be able to make such a pair.
type Keys struct {
	slots []slot
	room  int
	salt  [16]byte
	hash  hash.Hash
	sum   [sha256.Size]byte
	end   int64
}

// NewKeys returns a map for the offsets from one up to another. It takes no more
// than maxBytes, or than those offsets could need, but holds at least one key.
func NewKeys(from, to, maxBytes int64) *Keys {
	slots := max(min(min(maxBytes, maxKeysBytes)/slotBytes, min(to-from, maxKeysBytes)*2), 2)
	k := &Keys{slots: make([]slot, slots), room: int(slots * 4 / 5), hash: sha256.New(), end: from}
	_, _ = rand.Read(k.salt[:]) // It never fails.
	return k
}

// End is the offset up to which the map is complete. It may lie inside a batch.
func (k *Keys) End() int64 { return k.end }

// Add maps the records of the next whole batch, and reports whether all had room.
// Markers and aborted records supersede nothing.
func (k *Keys) Add(b record.Batch, aborted bool, maxDecompressedBytes int) (bool, error) {
	if !aborted && !b.Control() {
		for r, err := range b.Records(maxDecompressedBytes) {
			if err != nil {
				return false, err
			}
			if r.Offset >= k.end && r.Key != nil && !k.put(r.Key, r.Offset) {
				k.end = r.Offset
				return false, nil
			}
		}
	}
	k.end = max(k.end, b.NextOffset())
	return true, nil
}

func (k *Keys) put(key []byte, offset int64) bool {
	s, digest := k.find(key)
	if s.next == 0 {
		if k.room == 0 {
			return false
		}
		k.room--
	}
	*s = slot{digest, offset + 1}
	return true
}

// supersedes reports whether a key has a record after an offset. A nil map has none.
func (k *Keys) supersedes(key []byte, offset int64) bool {
	if k == nil {
		return false
	}
	s, _ := k.find(key)
	return s.next > offset+1
}

// find returns the key's slot or a free one, of which there always is one.
func (k *Keys) find(key []byte) (*slot, [2]uint64) {
	k.hash.Reset()
	k.hash.Write(k.salt[:])
	k.hash.Write(key)
	sum := k.hash.Sum(k.sum[:0])
	digest := [2]uint64{binary.LittleEndian.Uint64(sum), binary.LittleEndian.Uint64(sum[8:])}
	for i, _ := bits.Mul64(digest[0], uint64(len(k.slots))); ; {
		if s := &k.slots[i]; s.next == 0 || s.digest == digest {
			return s, digest
		}
		if i++; i == uint64(len(k.slots)) {
			i = 0
		}
	}
}
