package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type entry struct {
	Event
	Count int
}

// trail is a log with a sink that the test can break.
type trail struct {
	*Log
	mu      sync.Mutex
	broken  error
	entries []entry
}

func run(t *testing.T, test func(*testing.T, *trail)) {
	synctest.Test(t, func(t *testing.T) {
		tr := &trail{}
		tr.Log = New(Config{
			Kinds: []Kind{Login, Denial, Change}, Logger: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
			Sink: func(_ context.Context, records [][]byte) error {
				tr.mu.Lock()
				defer tr.mu.Unlock()
				if tr.broken != nil {
					return tr.broken
				}
				for _, line := range records {
					var e entry
					if err := json.Unmarshal(line, &e); err != nil || strings.Contains(string(line), "\n") {
						t.Errorf("%q is not one line of JSON: %v", line, err)
					}
					tr.entries = append(tr.entries, e)
				}
				return nil
			},
		})
		defer tr.Close()
		test(t, tr)
	})
}

func (tr *trail) fail(err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.broken = err
}

// settled returns how many events of each kind the records stand for, once a window has ended.
func (tr *trail) settled() map[Kind]int {
	time.Sleep(foldWindow + retryDelay)
	synctest.Wait()
	events := map[Kind]int{}
	for _, e := range tr.entries {
		events[e.Kind] += max(e.Count, 1)
	}
	return events
}

func TestRepeatsAreFoldedAndCounted(t *testing.T) {
	run(t, func(t *testing.T, tr *trail) {
		for range 1000 {
			tr.Record(Event{Kind: Denial, Principal: "User:a\n\"", Resource: "Topic:t"})
			tr.Record(Event{Kind: Change, Resource: "Topic:t"})
		}
		if got := tr.settled(); got[Denial] != 1000 || got[Change] != 1000 || len(tr.entries) != 1002 {
			t.Errorf("%d records stand for %v", len(tr.entries), got)
		}
	})
}

func TestAFloodFromOneAddressHidesNoOther(t *testing.T) {
	run(t, func(t *testing.T, tr *trail) {
		for i := range 5000 {
			tr.Record(Event{Kind: Login, Address: "10.0.0.1", Claimed: fmt.Sprint(i), Error: "no"})
		}
		tr.Record(Event{Kind: Denial, Address: "10.0.0.2"})
		if got := tr.settled(); got[Denial] != 1 || got[Login] != maxFailuresPerAddress || got[gap] != 5000-maxFailuresPerAddress {
			t.Errorf("the records stand for %v", got)
		}
	})
}

func TestRecordsOutlastAnOutageAndLossesAreStated(t *testing.T) {
	run(t, func(t *testing.T, tr *trail) {
		const changes = 5000
		full, long := errors.New("disk full"), strings.Repeat("x", 2*maxTextBytes)
		tr.fail(full)
		for i := range changes {
			tr.Record(Event{Kind: Change, Request: fmt.Sprint(i), Resource: long, Detail: long})
		}
		if tr.settled(); !errors.Is(tr.Err(), full) {
			t.Errorf("Err is %v in an outage", tr.Err())
		}
		tr.fail(nil)
		got := tr.settled()
		if got[gap] == 0 || got[Change]+got[gap] != changes || tr.Err() != nil {
			t.Errorf("the records stand for %v, and Err is %v", got, tr.Err())
		}
		for i, e := range tr.entries[:got[Change]] {
			if e.Request != fmt.Sprint(i) {
				t.Fatalf("record %d is of change %s", i, e.Request)
			}
		}
	})
}
