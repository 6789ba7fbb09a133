package record

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestValidateHeader(t *testing.T) {
	setCount := func(count, lastDelta int32) func(Batch) {
		return func(b Batch) { b.putInt32(countAt, count); b.putInt32(lastOffsetDeltaAt, lastDelta) }
	}
	for _, c := range []struct {
		name string
		edit func(Batch)
		want *kerr.Error
	}{
		{"base offset", func(b Batch) { b.SetBaseOffset(7) }, kerr.InvalidRecord},
		{"delta above count", setCount(2, 5), kerr.InvalidRecord},
		{"negative delta", setCount(2, -1), kerr.InvalidRecord},
		{"too few records", setCount(3, 2), kerr.InvalidRecord},
		{"too many records", setCount(1, 0), kerr.InvalidRecord},
		{"no records", setCount(0, -1), kerr.InvalidRecord},
		{"huge count", setCount(math.MaxInt32, math.MaxInt32-1), kerr.InvalidRecord},
		{"count that wraps", setCount(math.MinInt32, math.MaxInt32), kerr.InvalidRecord},
		{"control", func(b Batch) { b.setAttributes(b.attributes() | controlBit) }, kerr.InvalidRecord},
		{"unknown codec", func(b Batch) { b.setAttributes(7) }, kerr.InvalidRecord},
		{"negative sequence", func(b Batch) { b.setProducer(&Producer{BaseSequence: -1}) }, kerr.InvalidRecord},
		{"transactional", func(b Batch) { b.setProducer(&Producer{ID: 5, Transactional: true}) }, nil},
	} {
		for _, codec := range allCodecs {
			t.Run(c.name+"/"+codec.String(), func(t *testing.T) {
				b := mustBuild(t, codec, values("a", "b"))
				c.edit(b)
				b.seal()
				sent := slices.Clone(b)
				_, err := Validate(b, lenient(), now)
				wantCode(t, err, c.want)
				if !bytes.Equal(b, sent) {
					t.Error("the batch was changed")
				}
			})
		}
	}
}

func TestValidateReportsFaultsInKafkasOrder(t *testing.T) {
	b, rules := mustBuild(t, None, values("a")), lenient()
	b.setAttributes(controlBit)
	b.SetBaseOffset(1)
	rules.MaxBatchBytes = len(b) - 1
	for _, step := range []struct {
		want   *kerr.Error
		repair func()
	}{
		{kerr.InvalidRecord, func() { b.SetBaseOffset(0) }},
		{kerr.MessageTooLarge, func() { rules.MaxBatchBytes = len(b) }},
		{kerr.CorruptMessage, b.seal},
		{kerr.InvalidRecord, func() { b.setAttributes(0); b.seal() }},
	} {
		_, err := Validate(b, rules, now)
		wantCode(t, err, step.want)
		step.repair()
	}
	mustValidate(t, b, rules)
}

func TestValidateRecordStructure(t *testing.T) {
	// A record is attributes, timestamp delta, offset delta, key, value, headers.
	start, good := varints(0, 0, 0), sized(varints(0, 0, 0, -1, -1, 0))
	for name, payload := range map[string][]byte{
		"zero length":             varints(0),
		"negative length":         varints(-1, 0, 0, 0, -1, -1, 0),
		"length past the batch":   varints(7, 0, 0, 0, -1, -1, 0),
		"length short of fields":  varints(5, 0, 0, 0, -1, -1, 0),
		"byte after the record":   append(slices.Clone(good), 0),
		"byte inside the record":  sized(start, varints(-1, -1, 0, 0)),
		"endless varint":          sized([]byte{0}, bytes.Repeat([]byte{0x80}, 11), varints(0, 0, -1, -1, 0)),
		"65-bit timestamp":        sized([]byte{0}, bytes.Repeat([]byte{0x80}, 9), []byte{2}, varints(0, -1, -1, 0)),
		"six-byte varint":         sized(start, []byte{0x80, 0x80, 0x80, 0x80, 0x80, 0}, varints(-1, 0)),
		"33-bit offset delta":     sized(varints(0, 0, 1<<32, -1, -1, 0)),
		"key past the record":     sized(start, varints(9, -1, 0)),
		"huge value":              sized(start, varints(-1, math.MaxInt32, 0)),
		"length below -1":         sized(start, varints(-2, -1, 0)),
		"negative header count":   sized(start, varints(-1, -1, -1)),
		"missing header":          sized(start, varints(-1, -1, 2, 0, 0)),
		"null header key":         sized(start, varints(-1, -1, 1, -1, 0)),
		"header past the record":  sized(start, varints(-1, -1, 1, 0, 3)),
		"over a million headers":  sized(start, varints(-1, -1, maxHeaders+1), make([]byte, 2*(maxHeaders+1))),
		"no payload for a record": nil,
	} {
		for _, codec := range []Codec{None, Snappy} {
			t.Run(name+"/"+codec.String(), func(t *testing.T) {
				_, err := Validate(wrap(codec, 1, franzCompress(t, codec, payload)), lenient(), now)
				wantCode(t, err, kerr.InvalidRecord)
			})
		}
	}
	mustValidate(t, wrap(None, 1, good), lenient())
}

func TestValidateTimestamps(t *testing.T) {
	bounded := Rules{MaxBatchBytes: 1000, TimestampBeforeMaxMs: 100, TimestampAfterMaxMs: 10}
	stamped := bounded
	stamped.LogAppendTime = true
	for _, c := range []struct {
		name      string
		rules     *Rules
		timestamp int64
		claim     bool
		want      *kerr.Error
	}{
		{"earliest", &bounded, now - 100, false, nil},
		{"too early", &bounded, now - 101, false, kerr.InvalidTimestamp},
		{"latest", &bounded, now + 10, false, nil},
		{"too late", &bounded, now + 11, false, kerr.InvalidTimestamp},
		{"none", &bounded, NoTimestamp, false, nil},
		{"smallest", &bounded, math.MinInt64, false, kerr.InvalidTimestamp},
		{"largest without a limit", lenient(), math.MaxInt64, false, nil},
		{"negative without a limit", lenient(), -5, false, nil},
		{"about to be replaced", &stamped, 1, false, nil},
		{"claimed on an append-time topic", &stamped, now, true, kerr.InvalidTimestamp},
		{"claimed on a create-time topic", &bounded, now, true, nil},
		{"claimed without a time", &bounded, NoTimestamp, true, kerr.InvalidTimestamp},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := mustBuild(t, None, []Record{{Timestamp: c.timestamp}})
			if c.claim {
				b.SetAppendTime(c.timestamp)
			}
			b, err := Validate(b, c.rules, now)
			if wantCode(t, err, c.want); err == nil && b.LogAppendTime() {
				t.Error("the client's LogAppendTime flag was kept")
			}
		})
	}
}

func TestValidateCorrectsTheHeaderInPlace(t *testing.T) {
	const deleteHorizonBit = 0x40
	for name, edit := range map[string]func(Batch){
		"unset max timestamp": func(b Batch) { b.putInt64(maxTimestampAt, NoTimestamp) },
		"high max timestamp":  func(b Batch) { b.putInt64(maxTimestampAt, math.MaxInt64) },
		"delete horizon":      func(b Batch) { b.setAttributes(b.attributes() | deleteHorizonBit) },
		"unassigned bit":      func(b Batch) { b.setAttributes(b.attributes() | 0x4000) },
	} {
		for _, codec := range allCodecs {
			t.Run(name+"/"+codec.String(), func(t *testing.T) {
				want := mustBuild(t, codec, []Record{{Timestamp: 10}, {Timestamp: 30}, {Timestamp: 20}})
				b := slices.Clone(want)
				edit(b)
				b.seal()
				if got := mustValidate(t, b, lenient()); &got[0] != &b[0] || !bytes.Equal(got, want) {
					t.Errorf("got %x, want %x in the same buffer", got, want)
				}
			})
		}
	}
}

func TestValidateNamesBadRecords(t *testing.T) {
	rules := Rules{MaxBatchBytes: 1 << 20, RequireKeys: true}
	keyed, keyless, late := Record{Timestamp: now, Key: []byte{}}, Record{Timestamp: now}, Record{Timestamp: now + 1, Key: []byte("k")}
	firstThousand := make([]int32, 1000)
	for i := range firstThousand {
		firstThousand[i] = int32(i)
	}
	for _, c := range []struct {
		name    string
		records []Record
		code    *kerr.Error
		want    []int32
	}{
		{"keys", []Record{keyed, keyless, keyed, keyless}, kerr.InvalidRecord, []int32{1, 3}},
		{"a timestamp decides the code", []Record{keyless, late}, kerr.InvalidTimestamp, []int32{0, 1}},
		{"the key is checked first", []Record{{Timestamp: now + 1}}, kerr.InvalidRecord, []int32{0}},
		{"bounded", append(slices.Repeat([]Record{keyless}, 2000), late), kerr.InvalidTimestamp, firstThousand},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := Validate(mustBuild(t, LZ4, c.records), &rules, now)
			wantCode(t, err, c.code)
			faults, ok := errors.AsType[*RecordsError](err)
			if !ok || !slices.EqualFunc(faults.Records, c.want, func(f Fault, i int32) bool { return f.Index == i && f.Message != "" }) {
				t.Errorf("got %#v, want faults at %v", faults, c.want)
			}
		})
	}
}

func TestValidateRenumbersOffsets(t *testing.T) {
	// Past 63 a delta needs a second byte, which here also lengthens the length.
	want := values(slices.Repeat([]string{strings.Repeat("x", 57)}, 200)...)
	for name, delta := range map[string]func(i int64) int64{
		"all zero": func(int64) int64 { return 0 },
		"gaps":     func(i int64) int64 { return i * 1000 },
		"negative": func(i int64) int64 { return -i },
	} {
		for _, codec := range allCodecs {
			t.Run(name+"/"+codec.String(), func(t *testing.T) {
				sent := slices.Clone(want)
				for i := range sent {
					sent[i].Offset = delta(int64(i))
				}
				b := mustValidate(t, franzBatch(t, codec, sent), lenient())
				wantRecords(t, franzRecords(t, b), want)
				if b.Codec() != codec {
					t.Errorf("stored as %s", b.Codec())
				}
			})
		}
	}
}

func TestValidateChecksSizeAgainAfterRecompression(t *testing.T) {
	for _, codec := range []Codec{None, Snappy, LZ4} {
		t.Run(codec.String(), func(t *testing.T) {
			b, rules := mustBuild(t, Zstd, values(strings.Repeat("a", 200_000))), recompressTo(codec)
			rules.MaxBatchBytes = len(mustValidate(t, b, rules))
			mustValidate(t, b, rules)
			rules.MaxBatchBytes--
			_, err := Validate(b, rules, now)
			wantCode(t, err, kerr.MessageTooLarge)
			// The encoder that was stopped halfway is back in its pool.
			rules.MaxBatchBytes++
			wantRecords(t, franzRecords(t, mustValidate(t, b, rules)), collect(t, b))
		})
	}
}

func TestValidateUncompressedAllocatesNothing(t *testing.T) {
	records := values("a", "b", "c")
	for i := range records {
		records[i].Key, records[i].Headers = []byte("k"), []Header{{Key: "h", Value: []byte("v")}}
	}
	raw, rules := mustBuild(t, None, records), recompressTo(None)
	rules.RequireKeys = true
	allocs := testing.AllocsPerRun(100, func() {
		raw.putInt64(maxTimestampAt, NoTimestamp)
		raw.seal()
		b, err := CheckFraming(raw, true)
		if err == nil {
			b, err = Validate(b, rules, now)
		}
		if err != nil {
			t.Fatal(err)
		}
		b.SetAppendTime(now)
		raw.setAttributes(0)
	})
	if allocs != 0 {
		t.Errorf("%v allocations a batch", allocs)
	}
}
