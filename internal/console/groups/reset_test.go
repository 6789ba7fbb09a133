package groups_test

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/console/web/webtest"
)

func TestReset(t *testing.T) {
	t.Parallel()
	f := prepare(t, webtest.Start)
	form := func(t *testing.T) *webtest.Page {
		t.Helper()
		f.place(t, "billing", false, "orders", 3, 8)
		f.place(t, "billing", false, "refunds", 5)
		return f.Browser(t).Get("/groups/billing").Follow("Reset offsets").OK()
	}

	t.Run("goes to each kind of place", func(t *testing.T) {
		for _, c := range []struct {
			to, value, shown string
			first, second    int64
		}{
			{"start", "", "orders 0 3 0 7 10", 0, 0},
			{"end", "", "Skips 9 offsets", 10, 10},
			{"offset", "6", "Goes back over 2 offsets Skips 3 offsets Lag afterwards 8", 6, 6},
			{"offset", "1,000", "stops at the end 10", 10, 10},
			{"shift", "-4", "orders 0 3 stops at the start 0", 0, 4},
			{"shift", "+1", "orders 1 8 9 2 1", 4, 9},
			{"time", "2026-01-31 09:02", "orders 0 3 2", 2, 2},
			{"time", "2026-01-31 09:04:00.001 UTC", "orders 0 3 5", 5, 5},
			{"time", "2026-01-31T10:07:00+01:00", "orders 0 3 7", 7, 7},
			{"time", "2026-01-31", "orders 0 3 0", 0, 0},
			{"time", "36500d", "orders 0 3 0", 0, 0},
		} {
			preview := form(t).Submit("Preview", "topic", "orders", "to", c.to, "value", c.value).OK().Has(c.shown)
			f.isAt(t, "billing", "orders", 3, 8)
			preview.Submit("Apply reset").OK().Has("Reset the offsets of 2 partitions.")
			f.isAt(t, "billing", "orders", c.first, c.second)
			f.isAt(t, "billing", "refunds", 5)
		}
	})

	t.Run("refuses bad input", func(t *testing.T) {
		page := form(t)
		for _, c := range [][3]string{
			{"start", "5", "takes no value"}, {"offset", "-1", "whole number from 0"}, {"offset", "", "Give an offset"},
			{"shift", "99999999999999999999", "Give a shift"}, {"time", "42", "Give a time"}, {"time", "", "Give a time"}, {"back", "", "A reset goes to"},
		} {
			page.Submit("Preview", "to", c[0], "value", c[1]).Is(http.StatusBadRequest).Has(c[2]).Lacks("Apply reset")
		}
		page.Submit("Preview", "topic", "gone").Is(http.StatusBadRequest).Has(`topic "gone" does not exist`)
		for _, plan := range []string{"", "orders 0 3", "orders 0 3 -1", "orders x 3 0", "orders 0 3 0 orders", "orders 0 3 0 orders 77 -1 0"} {
			page.Submit("Preview").Submit("Apply reset", "plan", plan).Is(http.StatusBadRequest).Has("Preview it again")
		}
		page.Submit("Preview").Submit("Apply reset", "plan", "orders 0 3 0 gone 0 3 0").Is(http.StatusBadRequest).Has(`topic "gone" does not exist`)
		f.isAt(t, "billing", "orders", 3, 8)
	})

	t.Run("refuses a preview that the group has moved on from", func(t *testing.T) {
		preview := form(t).Submit("Preview")
		f.place(t, "billing", false, "refunds", 6)
		preview.Submit("Apply reset").Is(http.StatusBadRequest).Has(`moved to offset 6 of partition 0 of topic "refunds"`)
		f.isAt(t, "billing", "orders", 3, 8)
	})

	t.Run("shifts once though the form is sent twice", func(t *testing.T) {
		preview := form(t).Submit("Preview", "to", "shift", "value", "-1")
		preview.Submit("Apply reset").OK()
		preview.Submit("Apply reset").OK()
		f.isAt(t, "billing", "orders", 2, 7)
	})

	t.Run("does not skip what arrived after the preview", func(t *testing.T) {
		preview := form(t).Submit("Preview", "to", "end")
		must(t, f.Client.ProduceSync(t.Context(), &kgo.Record{Topic: "refunds"}).FirstErr())
		preview.Submit("Apply reset").OK().Has("3 partitions", "refunds 0 10 11 1")
		f.isAt(t, "billing", "orders", 10, 10)
	})
}
