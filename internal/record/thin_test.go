package record

import "testing"

func TestThinningKeepsAllButTheRecordsLeftOut(t *testing.T) {
	records := []Record{
		{Offset: 40, Timestamp: 500, Key: []byte("a"), Value: []byte("1")},
		{Offset: 41, Timestamp: 300, Key: []byte("b"), Headers: []Header{{Key: "h", Value: []byte("x")}}},
		{Offset: 42, Timestamp: 200, Key: []byte("c"), Value: []byte{}},
		{Offset: 43, Timestamp: 900, Key: []byte("d"), Value: []byte("4")},
	}
	type identity struct {
		base, next, producer   int64
		epoch, first, sequence int32
	}
	identify := func(b Batch) identity {
		return identity{b.BaseOffset(), b.NextOffset(), b.ProducerID(), b.LeaderEpoch(), b.BaseSequence(), b.LastSequence()}
	}
	for codec := None; codec <= Zstd; codec++ {
		b, err := Build(records, BuildOptions{Codec: codec, Producer: &Producer{ID: 7, Epoch: 2, BaseSequence: 10}})
		if err != nil {
			t.Fatal(err)
		}
		b.SetBaseOffset(40)
		b.SetLeaderEpoch(3)
		for horizon, baseTimestamp := range map[int64]int64{NoHorizon: 300, 1 << 42: 1 << 42} {
			thin, err := b.Thin([]bool{false, true, true, false}, horizon, 0)
			if err != nil || thin.Verify() != nil {
				t.Fatalf("%s: %v, %v", codec, err, thin.Verify())
			}
			wantRecords(t, collect(t, thin), records[1:3])
			wantRecords(t, franzRecords(t, thin), records[1:3])
			if identify(thin) != identify(b) || thin.Codec() != codec || thin.Count() != 2 ||
				thin.MaxTimestamp() != 300 || thin.BaseTimestamp() != baseTimestamp || thin.DeleteHorizon() != horizon {
				t.Errorf("%s with horizon %d has the header %x", codec, horizon, thin[:HeaderSize])
			}
			empty := thin.Emptied()
			if empty.Verify() != nil || identify(empty) != identify(b) || empty.IsPlaceholder() || len(franzRecords(t, empty)) > 0 {
				t.Errorf("%s is emptied to %x", codec, empty)
			}
		}
		b.SetAppendTime(1000)
		if thin, err := b.Thin([]bool{true}, 2000, 0); err != nil || collect(t, thin)[0].Timestamp != 1000 {
			t.Errorf("%s loses the time of its append: %v", codec, err)
		}
	}
}
