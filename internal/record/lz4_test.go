package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pierrec/lz4/v4"
)

// strictLZ4 is the reference for lz4Format: a scan of every sequence, and then the
// library's frame reader, which checks the checksums.
func strictLZ4(dst, src []byte) (int, error) {
	if _, err := scanLZ4Frame(src, len(dst)); err != nil {
		return 0, err
	}
	return readWhole(dst, lz4.NewReader(bytes.NewReader(src)))
}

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

// lz4Comparer holds the two buffers that compare decodes into.
type lz4Comparer struct{ got, want [300 << 10]byte }

// compare reports whether frame is accepted, once lz4Format and the reference agree.
func (c *lz4Comparer) compare(t *testing.T, frame []byte) bool {
	t.Helper()
	const limit = len(c.got) - 1
	size, wantErr := strictLZ4(c.want[:limit], frame)
	n, err := lz4Format{}.decode(c.got[:limit], frame)
	if (err == nil) != (wantErr == nil) || !bytes.Equal(c.got[:n], c.want[:size]) {
		t.Fatalf("%x gives %d bytes and %v, want %d and %v", frame, n, err, size, wantErr)
	}
	if err != nil || size == 0 {
		return err == nil
	}
	measured, err := lz4Format{}.measure(frame, size, 0)
	if err == nil {
		n, err = lz4Format{}.decode(c.got[:size], frame)
	}
	if err != nil || measured != size || n != size {
		t.Fatalf("%x with room for its %d bytes measures %d and gives %d and %v", frame, size, measured, n, err)
	}
	if _, err := (lz4Format{}).decode(c.got[:size-1], frame); !errors.Is(err, errOverflow) {
		t.Fatalf("%x with a byte too little room gives %v", frame, err)
	}
	return true
}

// appendLZ4Sequence appends literals and then, unless length is 0, a match.
func appendLZ4Sequence(block, literals []byte, offset, length int) []byte {
	extend := func(n int) []byte {
		if n -= 15; n < 0 {
			return nil
		}
		return append(bytes.Repeat([]byte{0xff}, n/255), byte(n%255))
	}
	extra := max(length-lz4MinMatch, 0)
	block = slices.Concat(block, []byte{byte(min(len(literals), 15)<<4 | min(extra, 15))}, extend(len(literals)), literals)
	if length == 0 {
		return block
	}
	return append(binary.LittleEndian.AppendUint16(block, uint16(offset)), extend(extra)...)
}

// Every shape of a last match and last literals, in blocks that are short, nearly
// full, full and too full.
func TestLZ4BlockEndings(t *testing.T) {
	random, c, verdicts := rand.New(rand.NewPCG(1, 2)), new(lz4Comparer), map[bool]int{}
	noise := func(n int) []byte {
		p := make([]byte, n)
		for i := range p {
			p[i] = byte(random.Uint32())
		}
		return p
	}
	for _, size := range []int{2000, 64<<10 - 3, 64<<10 - 2, 64<<10 - 1, 64 << 10, 64<<10 + 1} {
		for _, before := range []int{0, 1, 15} {
			for _, length := range []int{4, 5, 6, 7, 18, 19, 20, 273, 274, 275, 530} {
				for last := -1; last < 10; last++ {
					// A last of -1 ends the block in its match.
					filler := size - 300 - before - length - max(last, 0)
					block := appendLZ4Sequence(nil, noise(300), 300, filler)
					block = appendLZ4Sequence(block, noise(before), []int{1, 9, 255, 700}[random.IntN(4)], length)
					if last >= 0 {
						block = appendLZ4Sequence(block, noise(last), 0, 0)
					}
					want := last >= 5 && size <= 64<<10 && size-last-length <= 64<<10-12
					if c.compare(t, lz4Blocks(block)) != want {
						t.Fatalf("%d bytes that end in %d literals, a match of %d and %d literals: want accepted %t", size, before, length, last, want)
					}
					verdicts[want]++
				}
			}
		}
	}
	if verdicts[true] == 0 || verdicts[false] == 0 {
		t.Fatalf("verdicts: %v", verdicts)
	}
}

func TestFewLZ4BlocksNeedAScan(t *testing.T) {
	const blocks = 200
	for _, size := range []int{16 << 10, 64 << 10} {
		var compressor lz4.Compressor
		scans, block := 0, make([]byte, lz4.CompressBlockBound(size))
		for plain := range slices.Chunk(orderEvents(blocks*size), size) {
			plain[size-1] = 0 // As after a record without headers.
			n, err := compressor.CompressBlock(plain, block)
			wantCode(t, err, nil)
			if lz4MayEndBadly(block[:n], plain, 64<<10) {
				scans++
			}
		}
		if scans > blocks/10 {
			t.Errorf("%d of %d blocks of %d bytes need a scan", scans, blocks, size)
		}
	}
}

func lz4Samples(t fataler, plain []byte) [][]byte {
	t.Helper()
	small := lz4.BlockSizeOption(lz4.Block64Kb)
	return [][]byte{
		lz4Frame(t, plain, small),
		lz4Frame(t, plain, small, lz4.ChecksumOption(false)),
		lz4Frame(t, plain, small, lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(plain)))),
	}
}

func TestLZ4FramesMatchTheReference(t *testing.T) {
	c, text := new(lz4Comparer), orderEvents(200_000)
	// Every remainder of a checksum's stripe, in stored and compressed blocks.
	for _, from := range []int{1, 1000, len(text) - 40} {
		for size := from; size < from+40; size++ {
			for _, frame := range lz4Samples(t, text[:size]) {
				if !c.compare(t, frame) {
					t.Fatalf("%d bytes are refused", size)
				}
			}
		}
	}
	for _, frame := range lz4Samples(t, text[:250]) {
		for bit := range 8 * len(frame) {
			frame[bit/8] ^= 1 << (bit % 8)
			c.compare(t, frame)
			frame[bit/8] ^= 1 << (bit % 8)
		}
	}
	unknownSize := lz4Samples(t, text[:250])[2]
	clear(unknownSize[6:14])
	unknownSize[14] = byte(xxh32(unknownSize[4:14]) >> 8)
	if c.compare(t, unknownSize) {
		t.Error("a declared size of 0 is accepted")
	}
}

// FuzzLZ4 takes its bytes as a frame, as a block, and as the end of a block that
// has room for about that many more.
func FuzzLZ4(f *testing.F) {
	for _, frame := range lz4Samples(f, orderEvents(300)) {
		f.Add(frame, byte(0))
	}
	f.Add(appendLZ4Sequence(appendLZ4Sequence(nil, []byte("abc"), 2, 7), []byte("defgh"), 0, 0), byte(15))
	c := new(lz4Comparer)
	f.Fuzz(func(t *testing.T, raw []byte, room byte) {
		c.compare(t, raw)
		c.compare(t, lz4Blocks(raw))
		c.compare(t, lz4Blocks(append(appendLZ4Sequence(nil, []byte("0123456789"), 10, 64<<10-10-int(room)), raw...)))
	})
}
