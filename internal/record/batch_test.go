package record

import (
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAccessorsNeedOnlyTheHeader(t *testing.T) {
	whole := encodeBatch(kmsg.RecordBatch{
		FirstOffset: 100, PartitionLeaderEpoch: 3, Attributes: 0x3b, LastOffsetDelta: 9, FirstTimestamp: 11, MaxTimestamp: 12,
		ProducerID: 13, ProducerEpoch: 14, FirstSequence: 15, NumRecords: 4, Records: make([]byte, 39),
	})
	h, err := ParseHeader(whole[:HeaderSize:HeaderSize])
	wantCode(t, err, nil)
	got := []int64{
		h.BaseOffset(), h.LastOffset(), h.NextOffset(), int64(h.Size()), int64(h.LeaderEpoch()), h.BaseTimestamp(), h.MaxTimestamp(),
		h.ProducerID(), int64(h.ProducerEpoch()), int64(h.BaseSequence()), int64(h.LastSequence()), int64(h.Count()),
	}
	if want := []int64{100, 109, 110, 100, 3, 11, 12, 13, 14, 15, 24, 4}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if h.Codec() != LZ4 || !h.LogAppendTime() || !h.Transactional() || !h.Control() {
		t.Errorf("attributes %#x were misread", h.attributes())
	}
	if crc := UpdateChecksum(UpdateChecksum(h.HeaderChecksum(), whole[HeaderSize:70]), whole[70:]); crc != h.CRC() {
		t.Errorf("the streamed CRC is %08x, want %08x", crc, h.CRC())
	}
}

func TestLastSequenceWraps(t *testing.T) {
	for base, want := range map[int32]int32{-1: -1, 0: 2, math.MaxInt32 - 2: math.MaxInt32, math.MaxInt32 - 1: 0, math.MaxInt32: 1} {
		if got := encodeBatch(kmsg.RecordBatch{FirstSequence: base, LastOffsetDelta: 2}).LastSequence(); got != want {
			t.Errorf("from %d: got %d, want %d", base, got, want)
		}
	}
}

func TestSettersKeepTheCRCRight(t *testing.T) {
	b := mustBuild(t, Gzip, values("a", "b"))
	b.SetBaseOffset(40)
	b.SetLeaderEpoch(7)
	wantCode(t, b.Verify(), nil)
	b.SetAppendTime(99)
	want := []Record{{Offset: 40, Timestamp: 99, Value: []byte("a")}, {Offset: 41, Timestamp: 99, Value: []byte("b")}}
	wantRecords(t, collect(t, b), want)
	wantRecords(t, franzRecords(t, b), want)
	if b.LeaderEpoch() != 7 {
		t.Errorf("the epoch is %d", b.LeaderEpoch())
	}
}

func TestParseHeaderRefusesWithoutAllocating(t *testing.T) {
	for name, damage := range map[string]func(Batch){
		"magic":            func(b Batch) { b[MagicOffset] = 1 },
		"short length":     func(b Batch) { b.putInt32(lengthAt, 48) },
		"negative length":  func(b Batch) { b.putInt32(lengthAt, -1) },
		"size past int32":  func(b Batch) { b.putInt32(lengthAt, math.MaxInt32-11) },
		"negative offset":  func(b Batch) { b.SetBaseOffset(-1) },
		"negative delta":   func(b Batch) { b.putInt32(lastOffsetDeltaAt, -1) },
		"next offset wrap": func(b Batch) { b.SetBaseOffset(math.MaxInt64 - 1) },
		"codec":            func(b Batch) { b.setAttributes(5) },
	} {
		t.Run(name, func(t *testing.T) {
			b := mustBuild(t, None, values("a", "b"))
			damage(b)
			var err error
			if allocs := testing.AllocsPerRun(10, func() { _, err = ParseHeader(b) }); allocs != 0 {
				t.Errorf("%v allocations", allocs)
			}
			wantCode(t, err, kerr.CorruptMessage)
		})
	}
	_, err := ParseHeader(mustBuild(t, None, values("a"))[:HeaderSize-1])
	wantCode(t, err, kerr.CorruptMessage)
}

func TestVerifyFindsEveryCutAndFlip(t *testing.T) {
	b := mustBuild(t, None, values("hello"))
	for i := range b {
		wantCode(t, b[:i].Verify(), kerr.CorruptMessage)
		if i >= crcAt {
			b[i] ^= 1
			wantCode(t, b.Verify(), kerr.CorruptMessage)
			b[i] ^= 1
		}
	}
}

func TestCodecNames(t *testing.T) {
	for _, codec := range allCodecs {
		if got, ok := ParseCodec(codec.String()); !ok || got != codec {
			t.Errorf("%s parses as %s, %v", codec, got, ok)
		}
	}
	if got, ok := ParseCodec("uncompressed"); !ok || got != None {
		t.Errorf("uncompressed parses as %s, %v", got, ok)
	}
	if _, ok := ParseCodec("producer"); ok {
		t.Error("producer is not a codec")
	}
}

func TestCheckFraming(t *testing.T) {
	one, zstd := mustBuild(t, None, values("a")), mustBuild(t, Zstd, values("a"))
	edited := func(edit func(Batch)) Batch {
		b := slices.Clone(one)
		edit(b)
		return b
	}
	for _, c := range []struct {
		name      string
		raw       Batch
		allowZstd bool
		want      *kerr.Error
	}{
		{"one", one, false, nil},
		{"a partial second batch", slices.Concat(one, one[:30]), false, nil},
		{"null", nil, true, kerr.InvalidRecord},
		{"two", slices.Concat(one, one), true, kerr.InvalidRecord},
		{"cut short", one[:len(one)-1], true, kerr.InvalidRecord},
		{"cut before the magic", one[:MagicOffset], true, kerr.InvalidRecord},
		{"format v1", edited(func(b Batch) { b[MagicOffset] = 1 }), true, kerr.InvalidRecord},
		{"unknown format", edited(func(b Batch) { b[MagicOffset] = 3 }), true, kerr.CorruptMessage},
		{"negative length", edited(func(b Batch) { b.putInt32(lengthAt, -5) }), true, kerr.CorruptMessage},
		{"shorter than a header", edited(func(b Batch) { b.putInt32(lengthAt, 14) })[:26], true, kerr.CorruptMessage},
		{"zeros after it", slices.Concat(one, make(Batch, 12)), true, kerr.CorruptMessage},
		{"zstd", zstd, true, nil},
		{"zstd too early", zstd, false, kerr.UnsupportedCompressionType},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, err := CheckFraming(c.raw, c.allowZstd)
			if wantCode(t, err, c.want); err == nil {
				wantCode(t, b.Verify(), nil)
			}
		})
	}
}
