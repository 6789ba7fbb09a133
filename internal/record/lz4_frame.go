package record

import (
	"encoding/binary"
	"errors"
)

const (
	lz4Magic = 0x184d2204

	// Bits of a frame's first descriptor byte.
	lz4Version1        = 0x40
	lz4Independent     = 0x20
	lz4BlockChecksums  = 0x10
	lz4ContentSize     = 0x08
	lz4ContentChecksum = 0x04

	// lz4Stored marks, in a block's size, that the block is not compressed.
	lz4Stored = 1 << 31
)

var (
	errLZ4Header      = errors.New("the frame header is not that of LZ4 version 1 without a dictionary")
	errLZ4Linked      = errors.New("the frame has linked blocks, which Java consumers cannot read")
	errLZ4Short       = errors.New("the frame is cut short")
	errLZ4Block       = errors.New("a block is empty, malformed or larger than the frame allows")
	errLZ4ContentSize = errors.New("the frame's declared size is wrong")
	errLZ4Trailing    = errors.New("bytes follow the frame, and Java consumers would skip them")
	errLZ4Checksum    = errors.New("a checksum in the frame is wrong")
)

// An lz4Expander returns the decoded size of a block whose output starts at the
// given position, or 0 if the block is malformed.
type lz4Expander func(block []byte, stored bool, position, maxBlockBytes int) int

// walkLZ4Frame returns the decoded size of src, or errOverflow past limit. It
// refuses what any consumer would not read, since one such batch stops that
// consumer for good. The content's checksum is left to the caller.
func walkLZ4Frame(src []byte, limit int, expand lz4Expander) (int, error) {
	if len(src) < 7 || binary.LittleEndian.Uint32(src) != lz4Magic {
		return 0, errLZ4Header
	}
	flags, sizeCode := src[4], src[5]
	const optional = lz4Independent | lz4BlockChecksums | lz4ContentSize | lz4ContentChecksum
	if flags&^optional != lz4Version1 || sizeCode&^0x30 != 0x40 {
		return 0, errLZ4Header
	}
	if flags&lz4Independent == 0 {
		return 0, errLZ4Linked
	}
	sizeIf := func(flag byte, size int) int {
		if flags&flag == 0 {
			return 0
		}
		return size
	}
	maxBlockBytes := 1 << (8 + 2*(sizeCode>>4))
	at, total := 7+sizeIf(lz4ContentSize, 8), 0
	if at > len(src) {
		return 0, errLZ4Short
	}
	if src[at-1] != byte(xxh32(src[4:at-1])>>8) {
		return 0, errLZ4Checksum
	}
	for {
		if len(src)-at < 4 {
			return 0, errLZ4Short
		}
		word := binary.LittleEndian.Uint32(src[at:])
		if at += 4; word == 0 {
			break
		}
		size := int(word &^ lz4Stored)
		if size > len(src)-at-sizeIf(lz4BlockChecksums, 4) {
			return 0, errLZ4Short
		}
		block := src[at : at+size]
		if flags&lz4BlockChecksums != 0 && xxh32(block) != binary.LittleEndian.Uint32(src[at+size:]) {
			return 0, errLZ4Checksum
		}
		decoded := expand(block, word&lz4Stored != 0, total, maxBlockBytes)
		if decoded == 0 || max(size, decoded) > maxBlockBytes {
			return 0, errLZ4Block
		}
		if total += decoded; total > limit {
			return 0, errOverflow
		}
		at += size + sizeIf(lz4BlockChecksums, 4)
	}
	switch at += sizeIf(lz4ContentChecksum, 4); {
	case at > len(src):
		return 0, errLZ4Short
	case at < len(src):
		return 0, errLZ4Trailing
	}
	// The reference library takes a size of 0 to mean unknown, but franz-go does not.
	if flags&lz4ContentSize != 0 && binary.LittleEndian.Uint64(src[6:]) != uint64(total) {
		return 0, errLZ4ContentSize
	}
	return total, nil
}
