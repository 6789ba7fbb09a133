package cli

import (
	"testing"
	"time"
)

func TestFromHasOneMeaningForEachForm(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)
	ago := func(d time.Duration) origin { return origin{fromTime, now.Add(-d).UnixMilli()} }
	for text, want := range map[string]origin{
		"start":                     {fromStart, 0},
		"end":                       {fromTail, 0},
		"0":                         {fromOffset, 0},
		"2026":                      {fromOffset, 2026},
		"-10":                       {fromTail, 10},
		"2026-01-31T10:00:00+01:00": ago(30 * time.Minute),
		"2026-01-31 10:00:00+0100":  ago(30 * time.Minute),
		"2026-01-31 09:00:00+00":    ago(30 * time.Minute),
		"1h30m":                     ago(90 * time.Minute),
		"15m ago":                   ago(15 * time.Minute),
		"7d":                        ago(7 * 24 * time.Hour),
		"9999999999d":               {fromTime, 0},
		"1960-01-01T00:00:00Z":      {fromTime, 0},
	} {
		if got, err := parseOrigin("from", text, now); err != nil || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-", "+5", "+5m", "-5m", "1.5", "d", "2026-01-31", "2026-01-31T09:30:00", "99999999999999999999"} {
		if got, err := parseOrigin("from", text, now); err == nil {
			t.Errorf("%q passed as %+v", text, got)
		}
	}
}
