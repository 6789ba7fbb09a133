package topics

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/console/web"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// A tail sends at most pageRecords in each tailInterval.
	tailInterval = 500 * time.Millisecond
	// tailHeartbeat keeps proxies from closing a quiet stream.
	tailHeartbeat = 10 * time.Second
	// tailTimeout bounds one look at the topic.
	tailTimeout = 15 * time.Second
)

var tailBudget = budget{records: 5000, bytes: 8 << 20, time: 4 * time.Second}

// tailEvent is what assets/tail.js reads.
type tailEvent struct {
	// Rows are table rows, newest first, which the page's template has escaped.
	Rows string `json:"rows"`
	// Skipped counts the offsets that were passed over before those.
	Skipped int64 `json:"skipped"`
	// Cursor is where to resume.
	Cursor string `json:"cursor"`
	// Trouble says what cannot be read now, or is empty.
	Trouble string `json:"trouble"`
}

// tail follows the end of a topic.
type tail struct {
	selection
	client *kgo.Client
	// seen is after the newest record that was sent or skipped. If nil, the tail starts at the end.
	seen cursor
	// topicID is zero until the first look.
	topicID [16]byte
}

func streamTail(r *web.Request) (err error) {
	t := tail{selection: selectionOf(r)}
	if after := r.FormValue("after"); after != "" {
		if t.seen, err = cursorIn(after); err != nil {
			return err
		}
	}
	if t.client, err = r.NewClient(); err != nil {
		return err
	}
	var last tailEvent
	var sentAt time.Time
	for {
		event, err := t.advance(r)
		if err != nil {
			return err
		}
		if event.Cursor != last.Cursor || event.Trouble != last.Trouble || time.Since(sentAt) >= tailHeartbeat {
			data, _ := json.Marshal(event) // Strings and a number always encode.
			if err := r.Send("records", string(data)); err != nil {
				return err
			}
			last, sentAt = event, time.Now()
		}
		if !sleep.For(r.Context(), tailInterval) {
			return nil
		}
	}
}

// advance returns the newest of the records that have arrived since it was last called.
func (t *tail) advance(r *web.Request) (tailEvent, error) {
	ctx, cancel := context.WithTimeout(r.Context(), tailTimeout)
	defer cancel()
	rd, topic, err := t.open(ctx, t.client)
	if err != nil {
		return tailEvent{}, err
	}
	if t.topicID != [16]byte{} && t.topicID != topic.TopicID {
		return tailEvent{}, web.NotFound("The topic was deleted and created again. Reload the page to follow the new one.")
	}
	ends := rd.ends()
	if t.topicID = topic.TopicID; t.seen == nil {
		t.seen = ends
	}
	var event tailEvent
	seen, removed := make(cursor, len(rd.lanes)), make([]int64, len(rd.lanes))
	for i, l := range rd.lanes {
		if seen[i] = t.seen.at(i); seen[i] == unplaced {
			seen[i] = ends[i]
		}
		removed[i], l.start = max(l.start-seen[i], 0), min(max(l.start, seen[i]), l.end)
	}
	done, err := r.AwaitTurn(ctx)
	if err != nil {
		// Nothing was seen, so the next look begins at the same place.
		return tailEvent{Cursor: seen.String(), Trouble: err.Error()}, nil
	}
	defer done()
	s := rd.scan(ctx, ends, true, t.text, pageRecords, tailBudget)
	for i, l := range rd.lanes {
		// A partition that gave nothing but an error is tried again from the same place.
		if l.err == nil || s.older[i] < s.newer[i] {
			seen[i] = l.end
			event.Skipped += removed[i] + s.older[i] - l.start
		}
	}
	t.seen, event.Cursor, event.Trouble = seen, seen.String(), strings.Join(rd.faults(), " ")
	if err = rd.denial(); err == nil && len(s.records) > 0 {
		event.Rows, err = tailPage.Part(r, "rows", recordsView{Records: t.show(s.records)})
	}
	return event, err
}
