package record

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Bits of the fuzz target's mode. The low three choose a codec to recompress to.
const (
	fuzzAsSent = 8 << iota
	fuzzRequireKeys
	fuzzAppendTime
	fuzzBoundTime
)

func FuzzValidate(f *testing.F) {
	records := values("a", string(sampleText(200)), "")
	records[0].Key, records[1].Timestamp, records[2].Headers = []byte("k"), now+5, []Header{{Key: "h"}, {Value: []byte("v")}}
	for _, codec := range allCodecs {
		f.Add([]byte(mustBuild(f, codec, records)), byte(7))
		f.Add([]byte(franzBatch(f, codec, records)), byte(codec+1))
		f.Add([]byte(franzBatch(f, codec, make([]Record, 3))), byte(fuzzAsSent|fuzzAppendTime))
	}
	f.Fuzz(func(t *testing.T, raw []byte, mode byte) {
		raw = slices.Clone(raw)
		if mode&fuzzAsSent == 0 && len(raw) >= HeaderSize {
			Batch(raw).seal()
		}
		// A disk's bytes reach these without passing Validate.
		if _, err := ParseHeader(raw); err == nil {
			for _, err := range Batch(raw).Records(1 << 20) {
				wantRefusalOrNil(t, err)
			}
		}

		rules := lenient()
		rules.MaxBatchBytes, rules.MaxDecompressedBytes = 1<<16, 1<<20
		rules.Codec, rules.RequireKeys, rules.LogAppendTime = Codec(mode&7), mode&fuzzRequireKeys != 0, mode&fuzzAppendTime != 0
		rules.Recompress = rules.Codec.known()
		if mode&fuzzBoundTime != 0 {
			rules.TimestampBeforeMaxMs, rules.TimestampAfterMaxMs = 1000, 1000
		}
		b, err := CheckFraming(raw, true)
		if err == nil {
			b, err = Validate(b, rules, now)
		}
		if wantRefusalOrNil(t, err); err == nil {
			checkAccepted(t, b, rules)
		}
	})
}

func wantRefusalOrNil(t *testing.T, err error) {
	t.Helper()
	if kafkaerr.Code(err) == kerr.UnknownServerError.Code {
		t.Fatalf("%v carries no code", err)
	}
}

func checkAccepted(t *testing.T, b Batch, rules *Rules) {
	t.Helper()
	wantCode(t, b.Verify(), nil)
	_, err := ParseHeader(b)
	wantCode(t, err, nil)

	records, maxTimestamp := collect(t, b), int64(NoTimestamp)
	for i, r := range records {
		if r.Offset != int64(i) || rules.RequireKeys && r.Key == nil {
			t.Fatalf("record %d is %+v", i, r)
		}
		maxTimestamp = max(maxTimestamp, r.Timestamp)
	}
	if len(records) != int(b.Count()) || b.NextOffset() != int64(b.Count()) || maxTimestamp != b.MaxTimestamp() || len(b) > rules.MaxBatchBytes {
		t.Fatalf("the header %x does not describe %d records up to time %d", b[:HeaderSize], len(records), maxTimestamp)
	}

	consumed := franzRecords(t, b)
	for i := range min(len(consumed), len(records)) {
		// franz-go's times overflow outside the years 1678 to 2262.
		consumed[i].Timestamp = records[i].Timestamp
	}
	wantRecords(t, consumed, records)

	// Renumbering may have lengthened the records.
	again := *rules
	again.MaxDecompressedBytes = 0
	if !bytes.Equal(mustValidate(t, slices.Clone(b), &again), b) {
		t.Fatal("a second validation changed the batch")
	}
}
