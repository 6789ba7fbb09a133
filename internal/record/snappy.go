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
)

var (
	errXerialHeader = errors.New("the xerial header is cut short or has no valid version")
	errXerialBlock  = errors.New("a xerial block is cut short")
	errSnappySize   = errors.New("a block declares more bytes than it could hold")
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
		// The faster snappy.Decode also takes S2, which other clients cannot read.
		out, err := snappy.DecodeStrict(dst[total:], block)
		total += len(out)
		return err
	})
	return total, err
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
