package record

import (
	"encoding/binary"

	"github.com/pierrec/lz4/v4"
)

const (
	lz4MinMatch = 4
	// A block ends in at least lz4LastLiterals plain bytes, and no match starts in
	// its last lz4MatchMargin bytes.
	lz4LastLiterals = 5
	lz4MatchMargin  = 12
)

// decodeLZ4Block decodes a compressed block into room and returns its size, or 0
// if it is malformed. A size over len(room) says that it did not fit.
func decodeLZ4Block(room, block []byte, maxBlockBytes int) int {
	n, err := lz4.UncompressBlock(block, room)
	if err != nil {
		// The library has one error for damage and for want of room.
		if size := scanLZ4Block(block, maxBlockBytes); size > len(room) {
			return size
		}
		return 0
	}
	// The library does not enforce the rules for a block's end, and a scan costs as
	// much as decoding does, so only a block whose end is in doubt gets one.
	if lz4MayEndBadly(block, room[:n], maxBlockBytes) {
		return scanLZ4Block(block, maxBlockBytes)
	}
	return n
}

// lz4MayEndBadly is true of every block that decodes to out and yet fails
// scanLZ4Block, and of few others. A block cannot be parsed backwards, so it tries
// each forbidden ending and asks whether the last bytes of both could come from it.
func lz4MayEndBadly(block, out []byte, maxBlockBytes int) bool {
	if lz4MayEndInMatch(block, out) {
		return true
	}
	for literals := range min(lz4MatchMargin-lz4MinMatch, len(block)-3, len(out)) {
		token := len(block) - 1 - literals
		if int(block[token]) != literals<<4 {
			continue
		}
		matched := out[:len(out)-literals]
		if literals < lz4LastLiterals {
			if lz4MayEndInMatch(block[:token], matched) {
				return true
			}
			continue
		}
		// A match that starts too late is short, so its offset is all that follows its
		// last literal or, if it has none, its token.
		for length := lz4MinMatch; len(matched)-length > maxBlockBytes-lz4MatchMargin; length++ {
			if before := block[token-3]; before == matched[len(matched)-length-1] || int(before) == length-lz4MinMatch {
				return true
			}
		}
	}
	return false
}

// lz4MayEndInMatch is false only if the last thing in block is not a match. That
// would be an offset and then no byte of length, one, or a run of 0xff and one.
func lz4MayEndInMatch(block, out []byte) bool {
	repeatsAt := func(encoded []byte) bool {
		offset, last := int(binary.LittleEndian.Uint16(encoded)), len(out)-lz4MinMatch
		return offset > 0 && offset <= last && [lz4MinMatch]byte(out[last:]) == [lz4MinMatch]byte(out[last-offset:])
	}
	n := len(block)
	return n >= 3 && (repeatsAt(block[n-2:]) || repeatsAt(block[n-3:]) || block[n-2] == 0xff)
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
