package record

import (
	"bytes"
	"slices"
	"testing"
)

// compareSkipPlain returns how many records skipPlain passes, once next has found
// each of them faultless and has arrived at the same place.
func compareSkipPlain(t *testing.T, payload []byte, count int32, needKeys bool) int32 {
	t.Helper()
	bounds := timeBounds{now - 20_000, now + 20_000}
	fast, strict := newScanner(payload, count), newScanner(payload, count)
	got, want := fast.skipPlain(now, bounds, needKeys), int64(NoTimestamp)
	for strict.index < fast.index {
		if !strict.next() || strict.offsetDelta != strict.index || needKeys && !strict.hasKey || !bounds.allow(now+strict.timestampDelta) {
			t.Fatalf("record %d of %x was skipped, but is not faultless (%v)", strict.index, payload, strict.err)
		}
		want = max(want, now+strict.timestampDelta)
	}
	if got != want || len(fast.rest) != len(strict.rest) {
		t.Fatalf("%x: skipped to time %d with %d bytes left, want %d and %d", payload, got, len(fast.rest), want, len(strict.rest))
	}
	return fast.index + 1
}

func variedRecords() []Record {
	key := []byte("k")
	return []Record{
		{Timestamp: now, Key: key, Value: []byte("a")},
		{Timestamp: now - 70, Key: []byte{}},
		{Timestamp: now + 9000, Key: key, Value: make([]byte, 70), Headers: []Header{{Key: "h"}, {Value: []byte("v")}}},
		{Timestamp: now + 1, Value: []byte("last")},
	}
}

func TestSkipPlainPassesOrdinaryRecords(t *testing.T) {
	many := eventRecords(orderEvents(100_000), 10)
	many[5].Value = bytes.Repeat([]byte("v"), 500_000)
	for _, records := range [][]Record{variedRecords(), many, values("single")} {
		count := int32(len(records))
		if got := compareSkipPlain(t, mustBuild(t, None, records)[HeaderSize:], count, false); got != count {
			t.Errorf("skipped %d of %d records", got, count)
		}
	}
}

func TestSkipPlainPassesNoFault(t *testing.T) {
	whole := mustBuild(t, None, variedRecords())[HeaderSize:]
	for at := range whole {
		compareSkipPlain(t, whole[:at:at], 4, false)
		payload := slices.Clone(whole)
		for c := range 256 {
			payload[at] = byte(c)
			compareSkipPlain(t, payload, 4, false)
			compareSkipPlain(t, payload, 4, true)
		}
	}
	for count := int32(-1); count < 6; count++ {
		compareSkipPlain(t, whole, count, false)
	}
}

func FuzzSkipPlain(f *testing.F) {
	f.Add([]byte(mustBuild(f, None, variedRecords())[HeaderSize:]), int32(4), false)
	f.Fuzz(func(t *testing.T, payload []byte, count int32, needKeys bool) {
		compareSkipPlain(t, payload, count, needKeys)
	})
}
