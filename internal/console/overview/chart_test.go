package overview

import (
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestAxesAreRoundAndReachThePeak(t *testing.T) {
	for peak, want := range map[float64][]string{
		0: {"0", "1", "2", "3", "4"}, 17: {"0", "5", "10", "15", "20"}, 999: {"0", "500", "1k"}, 1.3e6: {"0", "500k", "1M", "1.5M"},
	} {
		var got []string
		for _, v := range countUnit.axis(peak) {
			got = append(got, countUnit.format(v))
		}
		if !slices.Equal(got, want) {
			t.Errorf("the axis for %g is %q, want %q", peak, got, want)
		}
	}
}

func TestAnUnknownValueBreaksTheLine(t *testing.T) {
	now := time.Now()
	var c chart
	c.plot(countUnit, now, series{name: "s", points: []point{{now.Add(-30 * time.Second), 4, true}, {now.Add(-15 * time.Second), 9, false}, {now, 0, true}}})
	if got, want := c.Lines[0].Path, "M52 10L52 10M346 146L346 146"; got != want {
		t.Errorf("the path is %s, want %s", got, want)
	}
}

func TestHistoriesAreBounded(t *testing.T) {
	hs, now := histories{byViewer: map[viewer]*history{}}, time.Now()
	for i := range 2 * maxViewers {
		hs.add(viewer{user: strconv.Itoa(i)}, reading{at: now})
	}
	var samples []sample
	for i := range 2000 {
		samples = hs.add(viewer{}, reading{at: now.Add(time.Duration(i) * time.Second / 2)})
	}
	if len(hs.byViewer) != maxViewers || len(samples) != int(historySpan/time.Second)+1 {
		t.Errorf("%d viewers are kept, and %d samples of one", len(hs.byViewer), len(samples))
	}
}
