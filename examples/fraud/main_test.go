package main

import (
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams/streamstest"
)

func TestAlerts(t *testing.T) {
	noon := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	payment := use{"FR", 4200, noon}
	for name, c := range map[string]struct {
		card       string
		withdrawal use
		suspect    bool
	}{
		"abroad soon after":  {"card-1", use{"BR", 9000, noon.Add(10 * time.Minute)}, true},
		"abroad just before": {"card-1", use{"BR", 9000, noon.Add(-time.Minute)}, true},
		"abroad much later":  {"card-1", use{"BR", 9000, noon.Add(11 * time.Minute)}, false},
		"in the same place":  {"card-1", use{"FR", 9000, noon}, false},
		"by another card":    {"card-2", use{"BR", 9000, noon}, false},
	} {
		t.Run(name, func(t *testing.T) {
			d := streamstest.New(t, topology())
			out := streamstest.Output(d, alerts)
			streamstest.Input(d, payments).Send("card-1", payment)
			streamstest.Input(d, withdrawals).Send(c.card, c.withdrawal)

			switch got := out.Records(); {
			case !c.suspect && len(got) > 0:
				t.Errorf("false alerts: %+v", got)
			case c.suspect && (len(got) != 1 || got[0].Key != "card-1" || got[0].Value != alert{payment, c.withdrawal}):
				t.Errorf("the alerts are %+v, want one of this payment and withdrawal", got)
			}
		})
	}
}
