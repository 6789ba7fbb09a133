package compact

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/record"
)

func build(t *testing.T, base int64, producer *record.Producer, records ...record.Record) record.Batch {
	t.Helper()
	b, err := record.Build(records, record.BuildOptions{Producer: producer})
	if err != nil {
		t.Fatal(err)
	}
	b.SetBaseOffset(base)
	return b
}

func TestAMapStaysWithinItsMemoryAndStopsInsideABatch(t *testing.T) {
	var records []record.Record
	for i := range 1000 {
		records = append(records, record.Record{Key: fmt.Append(nil, i/2)})
	}
	for maxBytes, end := range map[int64]int64{-1: 2, 100 * slotBytes: 160, 1 << 30: 1000} {
		keys := NewKeys(0, 1000, maxBytes)
		all, err := keys.Add(build(t, 0, nil, records...), false, 0)
		if err != nil || all != (end == 1000) || keys.End() != end || int64(len(keys.slots)) > min(max(maxBytes/slotBytes, 2), 2000) {
			t.Errorf("with %d bytes, %d slots reach offset %d: %v", maxBytes, len(keys.slots), keys.End(), err)
		}
		for offset, r := range records {
			if got := keys.supersedes(r.Key, int64(offset)); got != (offset%2 == 0 && int64(offset) < end) {
				t.Fatalf("with %d bytes, offset %d is superseded: %t", maxBytes, offset, got)
			}
		}
	}
}

func TestAMarkerThatKafkaEmptiedGoesBelowTheBoundUnlessItIsTheLast(t *testing.T) {
	f := Filter{End: 3, Bound: 2, Producers: map[int64]Producer{1: {MarkerOffset: 1}}}
	for offset, stays := range []bool{false, true, true} {
		b := record.Marker{ProducerID: 1}.Batch(0).Emptied()
		b.SetBaseOffset(int64(offset))
		if kept, changed, err := f.Apply(b, false); err != nil || changed == stays || slices.Equal(kept, b) != stays {
			t.Errorf("at offset %d, %d bytes are kept: %v", offset, len(kept), err)
		}
	}
}

func TestTombstonesAreSummedUpInBoundedSpace(t *testing.T) {
	var ts Tombstones
	for i := range int64(1000) {
		ts.note(Tombstone{End: i + 1, HorizonMs: i})
	}
	if len(ts) != maxSteps || ts[0] != (Tombstone{1, 0}) || ts[maxSteps-1] != (Tombstone{1000, 999}) {
		t.Errorf("got %v", ts)
	}
}

func TestPlans(t *testing.T) {
	const nowMs, never = 10_000, config.Forever
	for name, c := range map[string]struct {
		change func(*Survey, *config.Topic)
		want   Plan
	}{
		"below the ratio":  {func(*Survey, *config.Topic) {}, Plan{Wait: never}},
		"above the ratio":  {func(s *Survey, _ *config.Topic) { s.Cleaned = 0 }, Plan{Limit: 30, Wait: never}},
		"not compacted":    {func(s *Survey, t *config.Topic) { s.Cleaned, t.Compact = 0, false }, Plan{Wait: never}},
		"partly committed": {func(s *Survey, _ *config.Topic) { s.Cleaned, s.Committed = 0, 29 }, Plan{Limit: 20, Wait: never}},
		"too young": {
			func(s *Survey, t *config.Topic) { s.Cleaned, t.MinCompactionLag = 0, 5*time.Second }, Plan{Limit: 20, Wait: time.Second},
		},
		"overdue": {
			func(_ *Survey, t *config.Topic) { t.MaxCompactionLag = 4 * time.Second }, Plan{Limit: 30, Wait: time.Second, Delay: 3 * time.Second},
		},
		"overdue and active": {
			func(_ *Survey, t *config.Topic) { t.MaxCompactionLag = time.Second }, Plan{Roll: true, Limit: 30, Wait: never, Delay: 6 * time.Second},
		},
		"wanted":                 {func(s *Survey, _ *config.Topic) { s.Wanted = 11 }, Plan{Limit: 30, Wait: never}},
		"wanted and active":      {func(s *Survey, _ *config.Topic) { s.Wanted = 31 }, Plan{Roll: true, Limit: 30, Wait: never}},
		"wanted and uncommitted": {func(s *Survey, _ *config.Topic) { s.Wanted = 41 }, Plan{Wait: never}},
		"tombstones": {
			func(s *Survey, _ *config.Topic) {
				s.Bound, s.Tombstones = 4, Tombstones{{4, 1}, {6, nowMs}, {8, nowMs + 5}}
			},
			Plan{Expire: true, Due: 6, Wait: 5 * time.Millisecond},
		},
		"tombstones that a cut has left in the last segment": {
			func(s *Survey, _ *config.Topic) { s.Cleaned, s.Bound, s.Tombstones = 40, 40, Tombstones{{35, 1}} },
			Plan{Roll: true, Expire: true, Wait: never},
		},
	} {
		s := Survey{Cleaned: 10, Committed: 40, Segments: []Segment{
			{0, 10, 900, 1000, 2000}, {10, 20, 100, 3000, 4000}, {20, 30, 100, 5000, 6000}, {30, 40, 5000, 7000, 8000},
		}}
		topic := config.Topic{Compact: true, MinDirtyRatio: 0.5, MaxCompactionLag: never}
		c.change(&s, &topic)
		if got := s.Plan(&topic, nowMs); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
