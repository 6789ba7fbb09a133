package record

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// zstdZeros is a frame of blocks that each expand to 128 KiB, with no declared size.
func zstdZeros(windowLog byte, blocks int) []byte {
	frame := append([]byte{0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3}, bytes.Repeat([]byte{0x02, 0, 0x10, 0}, blocks)...)
	frame[len(frame)-4] |= 1
	return frame
}

// bombs returns batches that expand, or claim to expand, to twice limit or more.
func bombs(t *testing.T, limit int) map[string]Batch {
	t.Helper()
	mebibytes := 2 * limit >> 20
	one := func(codec Codec) []byte {
		out := boundedBuffer{limit: 1 << 20}
		wantCode(t, formats[codec].encode(&out, make([]byte, 1<<20), 0), nil)
		return out.bytes
	}
	repeatInside := func(frame []byte, head, tail int) []byte {
		return slices.Concat(frame[:head], bytes.Repeat(frame[head:len(frame)-tail], mebibytes), frame[len(frame)-tail:])
	}
	return map[string]Batch{
		"gzip members":         wrap(Gzip, 1, bytes.Repeat(one(Gzip), mebibytes)),
		"xerial blocks":        wrap(Snappy, 1, repeatInside(one(Snappy), len(xerialHeader), 0)),
		"snappy declared size": wrap(Snappy, 1, binary.AppendUvarint(nil, 1<<32-1)),
		"lz4 blocks":           wrap(LZ4, 1, repeatInside(one(LZ4), 7, 4)),
		"zstd frames":          wrap(Zstd, 1, bytes.Repeat(one(Zstd), mebibytes)),
		"zstd blocks":          wrap(Zstd, 1, zstdZeros(20, 8*mebibytes)),
		"zstd window":          wrap(Zstd, 1, zstdZeros(40, 1)),
		"zstd later window":    wrap(Zstd, 1, slices.Concat(zstdZeros(20, 24), zstdZeros(31, 1))),
		"zstd declared size":   wrap(Zstd, 1, []byte{0x28, 0xb5, 0x2f, 0xfd, 0xc0, 0x50, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0}),
	}
}

func wantBombRefused(t *testing.T, err error) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), "klamm.decompressed.max.bytes") {
		t.Fatalf("%v does not name the setting", err)
	}
	wantCode(t, err, kerr.MessageTooLarge)
}

func TestBombsAreRefusedWithoutBeingHeld(t *testing.T) {
	rules := lenient()
	rules.MaxDecompressedBytes = 48 << 20
	for name, b := range bombs(t, rules.MaxDecompressedBytes) {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := Validate(b, rules, now)
			runtime.ReadMemStats(&after)
			wantBombRefused(t, err)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
				t.Errorf("allocated %d bytes", allocated)
			}
			for _, err := range b.Records(1 << 20) {
				wantBombRefused(t, err)
			}
		})
	}
}

func TestDecompressionLimitIsExact(t *testing.T) {
	text := bytes.Repeat(sampleText(5000), 700)
	for _, codec := range compressedCodecs {
		for _, size := range []int{100, 200_000, ordinaryBytes - 13, ordinaryBytes - 12, len(text)} {
			t.Run(fmt.Sprint(codec, "/", size), func(t *testing.T) {
				plain, rules := plainPayload(t, text[:size]), lenient()
				b := wrap(codec, 1, franzCompress(t, codec, plain))
				rules.MaxDecompressedBytes = len(plain)
				wantRecords(t, collect(t, mustValidate(t, b, rules)), []Record{{Timestamp: now, Value: text[:size]}})
				for _, limit := range []int{len(plain) - 1, len(plain) / 3} {
					rules.MaxDecompressedBytes = limit
					_, err := Validate(b, rules, now)
					wantBombRefused(t, err)
				}
			})
		}
	}
}

// A Java producer at a high level declares the largest window whatever it sends.
func TestLargeZstdWindowsAreAccepted(t *testing.T) {
	for _, blocks := range []int{1, 24} {
		plain := plainPayload(t, make([]byte, blocks<<17-1))
		head := plain[:len(plain)-blocks<<17]
		frame := zstdZeros(27, blocks)
		rawBlock := append([]byte{byte(len(head) << 3), 0, 0}, head...)
		mustValidate(t, wrap(Zstd, 1, slices.Concat(frame[:6], rawBlock, frame[6:])), lenient())
	}
}

func TestOrdinaryBatchesPassWaitingBombs(t *testing.T) {
	rules := lenient()
	rules.MaxDecompressedBytes = 3 << 20
	last := largeLanes[len(largeLanes)-1]
	last.enter()

	var senders sync.WaitGroup
	refusals := make([]error, 100)
	bomb := bombs(t, rules.MaxDecompressedBytes)["xerial blocks"]
	for i := range refusals {
		senders.Go(func() { _, refusals[i] = Validate(bomb, rules, now) })
	}
	for _, codec := range allCodecs {
		for _, size := range []int{100, ordinaryBytes + 1} {
			mustValidate(t, mustBuild(t, codec, values(strings.Repeat("a", size))), rules)
		}
	}
	last.leave()
	senders.Wait()

	for _, err := range refusals {
		wantBombRefused(t, err)
	}
	for _, l := range append(largeLanes[:], ordinaryLane) {
		if held := len(l.slots); held != 0 {
			t.Errorf("the lane for %d bytes still has %d slots taken", l.maxBytes, held)
		}
	}
}

func TestValidateCompressedAllocatesNothing(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools at random")
	}
	for _, codec := range compressedCodecs {
		for _, size := range []int{100, 900 << 10} {
			b, rules := franzBatch(t, codec, eventRecords(orderEvents(size), 1024)), lenient()
			// The zstd decoder has a state for each slot, and takes them in turn.
			for range cap(ordinaryLane.slots) + cap(largeLanes[0].slots) + cap(largeLanes[1].slots) {
				mustValidate(t, b, rules)
			}
			if allocs := testing.AllocsPerRun(20, func() { mustValidate(t, b, rules) }); allocs != 0 {
				t.Errorf("%v allocations for %d bytes in %s", allocs, size, codec)
			}
		}
	}
}
