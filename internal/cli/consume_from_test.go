package cli

import (
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/admin"
)

func TestFromHasOneMeaningForEachForm(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 1, 31, 9, 30, 0, 0, time.UTC)
	ago := func(d time.Duration) admin.Origin {
		return admin.Origin{Kind: admin.FromTime, Value: now.Add(-d).UnixMilli()}
	}
	for text, want := range map[string]admin.Origin{
		"start":                     {Kind: admin.FromStart, Value: 0},
		"end":                       {Kind: admin.FromTail, Value: 0},
		"0":                         {Kind: admin.FromOffset, Value: 0},
		"2026":                      {Kind: admin.FromOffset, Value: 2026},
		"-10":                       {Kind: admin.FromTail, Value: 10},
		"2026-01-31T10:00:00+01:00": ago(30 * time.Minute),
		"2026-01-31 10:00:00+0100":  ago(30 * time.Minute),
		"2026-01-31 09:00:00+00":    ago(30 * time.Minute),
		"1h30m":                     ago(90 * time.Minute),
		"15m ago":                   ago(15 * time.Minute),
		"7d":                        ago(7 * 24 * time.Hour),
		"9999999999d":               {Kind: admin.FromTime, Value: 0},
		"1960-01-01T00:00:00Z":      {Kind: admin.FromTime, Value: 0},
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
