package bench

import (
	"math"
	"testing"
	"time"
)

func TestLateRecordsStayDueOnSchedule(t *testing.T) {
	config := Config{Rate: 100, Records: 51}
	if due, more := config.schedule(50, time.Minute); due != 500*time.Millisecond || !more {
		t.Errorf("after a stall, record 50 is due at %s (more=%v), want 500ms", due, more)
	}
	if _, more := config.schedule(51, 0); more {
		t.Error("the run goes past its count")
	}
}

func TestDurationEndsARun(t *testing.T) {
	tests := []struct {
		rate, n int64
		now     time.Duration
		want    bool
	}{
		{rate: 0, n: 7, now: time.Second - 1, want: true},
		{rate: 0, n: 7, now: time.Second, want: false},
		{rate: 0, n: 0, now: time.Hour, want: true},
		{rate: 10, n: 9, now: 0, want: true},
		{rate: 10, n: 10, now: 0, want: false},
		{rate: 10, n: 5, now: time.Second, want: false},
	}
	for _, test := range tests {
		config := Config{Rate: test.rate, Duration: time.Second}
		if _, more := config.schedule(test.n, test.now); more != test.want {
			t.Errorf("%+v: got %v", test, more)
		}
	}
}

func TestARunKnowsOnlyItsOwnRecords(t *testing.T) {
	ours, theirs := newPayloads(MinRecordBytes), newPayloads(MinRecordBytes)
	value := make([]byte, MinRecordBytes)
	ours.fill(value, time.Second)
	if due, ok := ours.due(value); !ok || due != time.Second {
		t.Errorf("got %s, %v", due, ok)
	}
	if _, ok := theirs.due(value); ok {
		t.Error("another run claimed the record")
	}
	if _, ok := ours.due(value[:MinRecordBytes-1]); ok {
		t.Error("a short record was claimed")
	}
}

func TestLatencyIsInMilliseconds(t *testing.T) {
	h := newHistogram()
	for millis := range 1000 {
		recordLatency(h, time.Duration(millis+1)*time.Millisecond)
	}
	got := newLatency(h)
	for want, value := range map[float64]float64{500.5: got.Mean, 500: got.P50, 900: got.P90, 990: got.P99, 999: got.P999, 1000: got.Max} {
		if math.Abs(value-want) > want/1000 {
			t.Errorf("got %v, want %v", value, want)
		}
	}
}

func TestOnlyWaitingCountsAsAStall(t *testing.T) {
	began := time.Unix(0, 0)
	clock := stallClock{since: began}
	for i, step := range []struct {
		count, goal int64
		want        time.Duration
	}{{0, 0, 0}, {0, 0, 0}, {0, 5, time.Second}, {0, 5, 2 * time.Second}, {1, 5, 0}} {
		if got := clock.stalledFor(began.Add(time.Duration(i)*time.Second), step.count, step.goal); got != step.want {
			t.Errorf("step %d: got %s, want %s", i, got, step.want)
		}
	}
}
