package record

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
)

// sampleText returns n bytes that compress about as well as JSON events do.
func sampleText(n int) []byte {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	var text []byte
	for len(text) < n {
		text = fmt.Appendf(text, `{"user":%d,"page":"/item/%d","ms":%d}`, random.IntN(1e6), random.IntN(1e4), random.IntN(500))
	}
	return text[:n]
}

// plainPayload is one uncompressed record with the given value.
func plainPayload(t fataler, value []byte) []byte {
	t.Helper()
	return mustBuild(t, None, []Record{{Timestamp: now, Value: value}})[HeaderSize:]
}

func lz4Frame(t fataler, plain []byte, options ...lz4.Option) []byte {
	t.Helper()
	var out bytes.Buffer
	w := lz4.NewWriter(&out)
	wantCode(t, w.Apply(options...), nil)
	wantCode(t, writeWhole(w, plain), nil)
	return out.Bytes()
}

// lz4Blocks frames compressed blocks with independent 64 KiB blocks and no checksums.
func lz4Blocks(blocks ...[]byte) []byte {
	frame := []byte{0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82}
	for _, block := range blocks {
		frame = append(binary.LittleEndian.AppendUint32(frame, uint32(len(block))), block...)
	}
	return append(frame, 0, 0, 0, 0)
}

func TestPayloadForms(t *testing.T) {
	plain := plainPayload(t, slices.Concat(sampleText(70_000), bytes.Repeat([]byte("abcd"), 20_000)))
	halves := func(codec Codec) []byte {
		return slices.Concat(franzCompress(t, codec, plain[:100]), franzCompress(t, codec, plain[100:]))
	}
	flip := func(frame []byte, fromEnd int) []byte {
		frame[len(frame)-fromEnd] ^= 1
		return frame
	}
	// Thirty zeros as a value, then no headers: six literals, a match, and a tail.
	zeros := plainPayload(t, make([]byte, 30))
	endingIn := func(literals int) []byte {
		return slices.Concat([]byte{0x7f}, zeros[:7], []byte{1, 0, byte(30 - literals - 19), byte(literals << 4)}, make([]byte, literals))
	}
	missized := lz4Frame(t, plain, lz4.SizeOption(uint64(len(plain))))
	missized[6]++
	missized[14] = byte(xxh32(missized[4:14]) >> 8)
	linked := slices.Concat([]byte{0x04, 0x22, 0x4d, 0x18, 0x40, 0x40, 0xc0}, lz4Blocks(endingIn(5))[7:])

	for _, c := range []struct {
		name    string
		codec   Codec
		payload []byte
		refusal string
	}{
		{"two members", Gzip, halves(Gzip), ""},
		{"bad checksum", Gzip, flip(franzCompress(t, Gzip, plain), 5), "checksum"},
		{"two frames", Zstd, halves(Zstd), ""},
		{"raw", Snappy, franzCompress(t, Snappy, plain), ""},
		{"xerial", Snappy, xerial.Encode(nil, plain), ""},
		{"xerial version 0", Snappy, slices.Concat([]byte(xerialMagic), make([]byte, 8), xerial.Encode(nil, plain)[16:]), "version"},
		{"S2 extensions", Snappy, s2.Encode(nil, plain), "not valid snappy"},
		{"impossible size", Snappy, binary.AppendUvarint(nil, 200<<20), "could hold"},
		{"every option", LZ4, lz4Frame(t, plain, lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(plain))), lz4.BlockSizeOption(lz4.Block64Kb)), ""},
		{"bad content checksum", LZ4, flip(lz4Frame(t, plain), 1), "checksum"},
		{"wrong content size", LZ4, missized, "declared size"},
		{"legacy frame", LZ4, lz4Frame(t, plain, lz4.LegacyOption(true)), "frame header"},
		{"two frames", LZ4, halves(LZ4), "follow the frame"},
		{"linked blocks", LZ4, linked, "linked"},
		{"five last literals", LZ4, lz4Blocks(endingIn(5)), ""},
		{"four last literals", LZ4, lz4Blocks(endingIn(4)), "malformed"},
		{"empty block", LZ4, lz4Blocks([]byte{0}, endingIn(5)), "empty"},
	} {
		t.Run(c.codec.String()+"/"+c.name, func(t *testing.T) {
			_, err := Validate(wrap(c.codec, 1, c.payload), lenient(), now)
			if c.refusal == "" {
				wantCode(t, err, nil)
			} else if wantCode(t, err, kerr.InvalidRecord); !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%q does not mention %q", err, c.refusal)
			}
		})
	}
}

func TestEveryCutOfAPayloadIsRefused(t *testing.T) {
	for _, codec := range compressedCodecs {
		t.Run(codec.String(), func(t *testing.T) {
			records := values(string(sampleText(300)))
			for _, b := range []Batch{mustBuild(t, codec, records), franzBatch(t, codec, records)} {
				for end := HeaderSize; end < len(b); end++ {
					_, err := Validate(wrap(codec, 1, b[HeaderSize:end]), lenient(), now)
					wantCode(t, err, kerr.InvalidRecord)
				}
				mustValidate(t, b, lenient())
			}
		})
	}
}

func TestOutputIsFramedForJavaConsumers(t *testing.T) {
	for codec, want := range map[Codec]string{
		Snappy: "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01",
		LZ4:    "\x04\x22\x4d\x18\x60\x40\x82",
	} {
		if got := mustBuild(t, codec, values("a"))[HeaderSize:]; !bytes.HasPrefix(got, []byte(want)) {
			t.Errorf("%s: %x does not start with %x", codec, got, want)
		}
	}
}

// A pooled codec that kept a channel from one bubble would crash the process in
// the next, or outside.
func TestCodecsCrossSynctestBubbles(t *testing.T) {
	useEveryCodec := func(t *testing.T) {
		t.Helper()
		for _, size := range []int{10, 300_000, ordinaryBytes + 1} {
			records := values(strings.Repeat("a", size))
			b := mustBuild(t, Zstd, records)
			for _, codec := range allCodecs {
				b = mustValidate(t, b, recompressTo(codec))
				wantRecords(t, collect(t, b), records)
			}
		}
	}
	synctest.Test(t, useEveryCodec)
	synctest.Test(t, useEveryCodec)
	useEveryCodec(t)
	synctest.Test(t, useEveryCodec)
}
