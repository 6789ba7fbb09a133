package topics

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/console/web"
)

var (
	recordsPage = newPage[recordsView]("records.html")
	tailPage    = newPage[recordsView]("tail.html")
)

type recordsView struct {
	heading
	Records     []shownRecord
	OldestFirst bool
	// Older and Newer are the cursors on either side, or empty where there is no more.
	Older, Newer string
	// End is the cursor after the newest record, from which a tail starts.
	End string
	// Examined counts the records that the filter saw. Spent is set if a limit stopped the scan.
	Examined       int
	Spent, Forward bool
	// Read counts the partitions that were read, if that is fewer than were asked for.
	Read   int
	Faults []string
	Held   string
	Limits struct {
		Records int
		Bytes   int64
		Time    time.Duration
	}
}

func showRecords(r *web.Request) error { return renderRecords(r, recordsPage, "") }
func showTail(r *web.Request) error    { return renderRecords(r, tailPage, "tail") }

func renderRecords(r *web.Request, page *web.Page[recordsView], tab string) error {
	client, err := r.NewClient()
	if err != nil {
		return err
	}
	chosen := selectionOf(r)
	rd, topic, err := chosen.open(r.Context(), client)
	if len(topic.Partitions) == 0 {
		return cmp.Or(err, web.Unavailable("The topic %s has no partitions yet.", chosen.topic))
	}
	view := recordsView{heading: headingOf(topic, tab)}
	if err == nil {
		err = view.read(r, rd, chosen)
	}
	if err != nil {
		return page.Refuse(r, chosen.topic, view, err)
	}
	return page.Render(r, chosen.topic, view)
}

func (v *recordsView) read(r *web.Request, rd *reader, chosen selection) error {
	from, err := v.place(r, rd)
	if err != nil {
		return err
	}
	done, err := r.AwaitTurn(r.Context())
	if err != nil {
		return err
	}
	defer done()
	s := rd.scan(r.Context(), from, !v.Forward, chosen.text, pageRecords, pageBudget)
	if err := rd.denial(); err != nil {
		return err
	}
	if v.Forward != v.OldestFirst {
		slices.Reverse(s.records)
	}
	v.Records, v.Examined, v.End, v.Faults, v.Held = chosen.show(s.records), s.examined, s.newer.String(), rd.faults(), rd.held()
	hasOlder, hasNewer := rd.beyond(s.older, s.newer)
	if hasOlder {
		v.Older = s.older.String()
	}
	if hasNewer {
		v.Newer = s.newer.String()
	}
	v.Spent = s.spent && (v.Forward && hasNewer || !v.Forward && hasOlder)
	if chosen.partition == "" && len(rd.lanes) < v.Partitions {
		v.Read = len(rd.lanes)
	}
	v.Limits.Records, v.Limits.Bytes, v.Limits.Time = pageBudget.records, pageBudget.bytes, pageBudget.time
	return nil
}

// place returns where to scan from, and sets the direction and the order. Pages that began
// at an origin run oldest first, so that the record which was asked for is at the top.
func (v *recordsView) place(r *web.Request, rd *reader) (cursor, error) {
	from, before, after := strings.TrimSpace(r.FormValue("from")), r.FormValue("before"), r.FormValue("after")
	v.OldestFirst = from != "" && from != "end"
	switch {
	case before != "" || after != "":
		v.Forward = before == ""
		return cursorIn(cmp.Or(before, after))
	case !v.OldestFirst:
		return rd.ends(), nil
	}
	v.Forward = true
	origin, ok := web.ParseOrigin(from)
	if !ok {
		return nil, web.Invalid("From takes start, an offset (42), a count back from the end (-10), a time (2026-01-31 09:30) or an age (15m, 2h, 7d), not %.60q.", from)
	}
	return rd.placeAt(r.Context(), origin), nil
}

func cursorIn(text string) (cursor, error) {
	c, ok := parseCursor(text)
	if !ok {
		return nil, web.Invalid("The position in this address is damaged. Start again from the newest records.")
	}
	return c, nil
}
