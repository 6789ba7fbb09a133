package record

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"
)

func drawRecords(t *rapid.T) []Record {
	field := rapid.OneOf(
		rapid.Just[[]byte](nil),
		rapid.Just([]byte{}),
		rapid.SliceOfN(rapid.Byte(), 1, 20),
		rapid.Map(rapid.IntRange(1, 70_000), sampleText),
	)
	header := rapid.Custom(func(t *rapid.T) Header {
		return Header{Key: rapid.StringN(0, 5, -1).Draw(t, "key"), Value: field.Draw(t, "value")}
	})
	records := make([]Record, rapid.IntRange(1, 8).Draw(t, "count"))
	for i := range records {
		records[i] = Record{
			Offset:    int64(i),
			Timestamp: rapid.Int64Range(NoTimestamp, 2*now).Draw(t, "timestamp"),
			Key:       field.Draw(t, "key"),
			Value:     field.Draw(t, "value"),
			Headers:   rapid.SliceOfN(header, 0, 3).Draw(t, "headers"),
		}
	}
	return records
}

func TestBuildAgreesWithFranzGo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records, codec := drawRecords(t), rapid.SampledFrom(allCodecs).Draw(t, "codec")
		b := mustBuild(t, codec, records)
		wantRecords(t, franzRecords(t, b), records)
		wantRecords(t, collect(t, mustValidate(t, b, lenient())), records)
		if codec == None && (!bytes.Equal(b, franzBatch(t, None, records)) || len(b) != cap(b)) {
			t.Fatalf("the encoding differs from franz-go's, or its size was misjudged")
		}
	})
}

func TestRecompressionKeepsRecordsAndProducer(t *testing.T) {
	levels := map[Codec][]int{None: {0}, Snappy: {0}, Gzip: {-1, 0, 1, 9}, LZ4: {0, 1, 9, 17}, Zstd: {-131072, 0, 1, 7, 22}}
	rapid.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		sent := franzBatch(t, rapid.SampledFrom(allCodecs).Draw(t, "from"), records)
		sent.setProducer(&Producer{ID: 1, Epoch: 2, BaseSequence: 3, Transactional: true})
		sent.seal()
		wantRecords(t, collect(t, sent), records)

		rules := recompressTo(rapid.SampledFrom(allCodecs).Draw(t, "to"))
		rules.Level = rapid.SampledFrom(levels[rules.Codec]).Draw(t, "level")
		stored := mustValidate(t, sent, rules)
		wantRecords(t, franzRecords(t, stored), records)
		wantRecords(t, collect(t, stored), records)
		if stored.Codec() != rules.Codec || !stored.Transactional() || !bytes.Equal(stored[lastOffsetDeltaAt:HeaderSize], sent[lastOffsetDeltaAt:HeaderSize]) {
			t.Fatalf("the header went from %x to %x", sent[:HeaderSize], stored[:HeaderSize])
		}
		if kept := &stored[0] == &sent[0]; kept != (sent.Codec() == rules.Codec) {
			t.Fatalf("from %s to %s, kept as sent: %v", sent.Codec(), rules.Codec, kept)
		}
	})
}

func TestBuildRefusesNonsense(t *testing.T) {
	_, err := Build(nil, BuildOptions{})
	wantCode(t, err, kerr.InvalidRecord)
	_, err = Build(values("a"), BuildOptions{Codec: 5})
	wantCode(t, err, kerr.UnsupportedCompressionType)
	_, err = Build(slices.Repeat([]Record{{Value: make([]byte, 1<<20)}}, 2048), BuildOptions{})
	wantCode(t, err, kerr.MessageTooLarge)
}

func TestRecordsOfCompactedBatches(t *testing.T) {
	want := values("a", "b")
	want[0].Offset, want[1].Offset = 2, 7
	thinned := franzBatch(t, Gzip, want)
	thinned.putInt32(lastOffsetDeltaAt, 9)
	wantRecords(t, collect(t, thinned), want)
	wantRecords(t, collect(t, wrap(Gzip, 0, nil)), nil)
}

func TestRecordsEndWithOneError(t *testing.T) {
	whole := mustBuild(t, None, values("a", "b"))
	for name, c := range map[string]struct {
		batch Batch
		good  int
	}{
		"header only":    {whole[:HeaderSize], 0},
		"no header":      {nil, 0},
		"unknown codec":  {wrap(6, 1, nil), 0},
		"negative count": {wrap(None, -1, nil), 0},
		"cut record":     {wrap(None, 2, whole[HeaderSize:len(whole)-1]), 1},
	} {
		var failed []bool
		for _, err := range c.batch.Records(0) {
			failed = append(failed, err != nil)
		}
		if want := append(make([]bool, c.good), true); !slices.Equal(failed, want) {
			t.Errorf("%s: steps failed as %v, want %v", name, failed, want)
		}
	}
}

func TestRecordsHoldNoSlotInTheLoop(t *testing.T) {
	b := mustBuild(t, Snappy, values("a", "b"))
	for _, err := range b.Records(0) {
		wantCode(t, err, nil)
		if held := len(ordinaryLane.slots); held != 0 {
			t.Errorf("%d slots are held", held)
		}
		break
	}
}

func TestFind(t *testing.T) {
	b := mustBuild(t, Zstd, []Record{{Timestamp: 10}, {Timestamp: 30}, {Timestamp: 20}})
	b.SetBaseOffset(100)
	for _, c := range []struct {
		minOffset, minTimestamp int64
		want                    Match
	}{
		{0, math.MinInt64, Match{100, 10}},
		{0, 20, Match{101, 30}},
		{102, 5, Match{102, 20}},
		{0, 31, Match{}},
	} {
		got, found, err := b.Find(c.minOffset, c.minTimestamp, 0)
		if err != nil || got != c.want || found != (c.want != Match{}) {
			t.Errorf("%+v: got %v, %v, %v", c, got, found, err)
		}
	}
}
