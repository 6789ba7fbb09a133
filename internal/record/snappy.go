package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

// Java clients frame snappy as the xerial library does: a magic string, a
// version, the oldest compatible version, then blocks that each follow their
// length. Most other clients send one bare block.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeader     = xerialMagic + "\x00\x00\x00\x01\x00\x00\x00\x01"
	xerialBlockBytes = 32 << 10

	// snappyMaxRatio follows from the densest element, which copies 64 bytes and
	// takes 3.
	snappyMaxRatio = 22
	// From snappyLongLiteral on, a literal's tag counts the bytes of its length.
	snappyLongLiteral = 60
)

var (
	errXerialHeader = errors.New("the xerial header is cut short or has no valid version")
	errXerialBlock  = errors.New("a xerial block is cut short")
	errSnappySize   = errors.New("a block declares more bytes than it could hold")
	errSnappyRepeat = errors.New("a block is in S2, which other clients cannot read")
)

type snappyFormat struct{}

func eachSnappyBlock(src []byte, visit func(block []byte) error) error {
	if !bytes.HasPrefix(src, []byte(xerialMagic)) {
		return visit(src)
	}
	if len(src) < len(xerialHeader) || int32(binary.BigEndian.Uint32(src[len(xerialMagic):])) < 1 {
		return errXerialHeader
	}
	for src = src[len(xerialHeader):]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return errXerialBlock
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		if err := visit(src[4:end]); err != nil {
			return err
		}
		src = src[end:]
	}
	return nil
}

func (snappyFormat) measure(src []byte, limit, _ int) (int, error) {
	total := 0
	err := eachSnappyBlock(src, func(block []byte) error {
		n, err := snappy.DecodedLen(block)
		switch {
		case err != nil:
			return err
		case n > limit-total:
			return errOverflow
		case n/snappyMaxRatio > len(block):
			return errSnappySize
		}
		total += n
		return nil
	})
	return total, err
}

func (f snappyFormat) decode(dst, src []byte) (int, error) {
	if _, err := f.measure(src, len(dst), 0); err != nil {
		return 0, err
	}
	total := 0
	err := eachSnappyBlock(src, func(block []byte) error {
		// These two together are faster than snappy.DecodeStrict.
		out, err := snappy.Decode(dst[total:], block)
		if total += len(out); err == nil && hasS2Repeat(block) {
			return errSnappyRepeat
		}
		return err
	})
	return total, err
}

// snappyElementBytes gives an element's size by its tag, and 0 for a literal whose
// length follows the tag.
var snappyElementBytes = func() (sizes [256]uint8) {
	for tag := range sizes {
		switch kind := tag & 3; {
		case kind != 0:
			sizes[tag] = [...]uint8{1: 2, 2: 3, 3: 5}[kind]
		case tag>>2 < snappyLongLiteral:
			sizes[tag] = uint8(2 + tag>>2)
		}
	}
	return sizes
}()

// hasS2Repeat reports whether a block that snappy.Decode has read uses the one thing
// that S2 adds to snappy: a two-byte copy with the offset 0.
func hasS2Repeat(block []byte) bool {
	_, at := binary.Uvarint(block)
	for at < len(block)-1 {
		tag := block[at]
		// One test for the kind and both parts of the offset, since kinds are unpredictable.
		if ((tag&0xe3)^1)|block[at+1] == 0 {
			return true
		}
		size := int(snappyElementBytes[tag])
		if size == 0 {
			var length [4]byte
			size = 2 + copy(length[:tag>>2-snappyLongLiteral+1], block[at+1:])
			size += int(binary.LittleEndian.Uint32(length[:]))
		}
		at += size
	}
	return false
}

func (snappyFormat) encode(dst *boundedBuffer, src []byte, _ int) error {
	out := dst.bytes
	out = append(out, xerialHeader...)
	for block := range slices.Chunk(src, xerialBlockBytes) {
		out = slices.Grow(out, 4+s2.MaxEncodedLen(len(block)))
		n := len(s2.EncodeSnappy(out[len(out)+4:cap(out)], block))
		out = binary.BigEndian.AppendUint32(out, uint32(n))
		if out = out[:len(out)+n]; len(out) > dst.limit {
			return errOverflow
		}
	}
	dst.bytes = out
	return nil
}
