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

	lz4MinMatch = 4
	// A block ends in at least lz4LastLiterals plain bytes, and no match starts in
	// its last lz4MatchMargin bytes.
	lz4LastLiterals = 5
	lz4MatchMargin  = 12
)

var (
	errLZ4Header      = errors.New("the frame header is not that of LZ4 version 1 without a dictionary")
	errLZ4Linked      = errors.New("the frame has linked blocks, which Java consumers cannot read")
	errLZ4Short       = errors.New("the frame is cut short")
	errLZ4Block       = errors.New("a block is empty, malformed or larger than the frame allows")
	errLZ4ContentSize = errors.New("the frame's declared size is wrong")
	errLZ4Trailing    = errors.New("bytes follow the frame, and Java consumers would skip them")
)

// scanLZ4Frame returns the decoded size of src, or errOverflow past limit. It
// refuses what our decoder would read but some consumer would not, since one
// such batch stops that consumer for good. Checksums are left to the decoder.
func scanLZ4Frame(src []byte, limit int) (int, error) {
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
	for {
		if len(src)-at < 4 {
			return 0, errLZ4Short
		}
		word := binary.LittleEndian.Uint32(src[at:])
		if at += 4; word == 0 {
			break
		}
		size := int(word &^ lz4Stored)
		if size > len(src)-at {
			return 0, errLZ4Short
		}
		decoded := size
		if word&lz4Stored == 0 {
			decoded = scanLZ4Block(src[at:at+size], maxBlockBytes)
		}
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
	if flags&lz4ContentSize != 0 {
		// The reference library takes a size of 0 to mean unknown.
		if declared := binary.LittleEndian.Uint64(src[6:]); declared != 0 && declared != uint64(total) {
			return 0, errLZ4ContentSize
		}
	}
	return total, nil
}

// scanLZ4Block returns a compressed block's decoded size, or 0 if it breaks the
// rules for a block's end that the reference decoder relies on.
func scanLZ4Block(block []byte, maxBlockBytes int) int {
	for at, total := 0, 0; at < len(block); {
		token := block[at]
		literals, next := lz4Length(block, at+1, token>>4)
		at, total = next+literals, total+literals
		if at == len(block) {
			return total
		}
		// Still to come are this match's offset, a last token and its literals.
		if at > len(block)-(2+1+lz4LastLiterals) || total > maxBlockBytes-lz4MatchMargin {
			return 0
		}
		match, next := lz4Length(block, at+2, token&0x0f)
		at, total = next, total+match+lz4MinMatch
		if at > len(block)-(1+lz4LastLiterals) || total > maxBlockBytes-lz4LastLiterals {
			return 0
		}
	}
	return 0
}

// lz4Length completes a length whose first four bits were in a token.
func lz4Length(block []byte, at int, nibble byte) (length, next int) {
	length = int(nibble)
	for more := nibble == 0x0f; more && at < len(block); at++ {
		length += int(block[at])
		more = block[at] == 0xff
	}
	return length, at
}
