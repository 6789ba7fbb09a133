//go:build integration

package soak

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

const plantedRun = 30 * time.Minute

// soundHistory has everything that is odd but allowed: a record that was written and
// not acknowledged, a group's repeat, transactions in doubt, a late delivery, a spike.
func soundHistory() *history {
	log := func() []entry {
		return []entry{{place{0, 0}, id{"p", 0}}, {place{0, 1}, id{"p", 1}}, {place{1, 0}, id{"p", 2}}, {place{1, 1}, id{"p", 3}}}
	}
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	a, b, c := id{"p", 0}, id{"p", 1}, id{"p", 2}
	h := &history{
		events: log()[:3], eventsRead: log(), eventsByGroup: map[string][]entry{"g": append(log(), log()[1])},
		orders:       log()[:3],
		transactions: []transaction{{[]id{a}, aborted}, {[]id{a}, committed}, {[]id{b}, inDoubt}, {[]id{b, c}, inDoubt}},
		invoicesRead: []output{{a, 1}, {b, 3}, {c, 3}},
		jobs:         log()[:3],
		deliveries:   []delivery{{a, at(1)}, {b, at(1)}, {c, at(1)}, {a, at(2)}, {b, at(9)}},
		acceptances:  []acceptance{{a, at(3)}, {b, time.Time{}}},
		deadLetters:  []id{c},
		changes:      []change{{"x", "1"}, {"y", "2"}, {"y", ""}, {"z", "3"}, {"x", "4"}, {"z", ""}},
		changesRead:  []change{{"x", "4"}, {"z", ""}},
		progress:     map[string][]time.Duration{},
	}
	for at := time.Duration(0); at < plantedRun; at += 10 * time.Second {
		h.progress["steps"] = append(h.progress["steps"], at)
		for node := 1; node <= nodeCount; node++ {
			s := sample{node, at, [...]float64{10, 60, 150, 100}}
			if at < 2*time.Minute {
				s.values[resident] = 20
			} else if at%time.Minute == 0 {
				s.values[goroutines] += at.Seconds()
			}
			h.samples = append(h.samples, s)
		}
	}
	return h
}

func leak(figure int, perMinute float64) func(*history) {
	return func(h *history) {
		for i, s := range h.samples {
			if s.node == survivor {
				h.samples[i].values[figure] += perMinute * s.at.Minutes()
			}
		}
	}
}

func judge(h *history) error {
	return errors.Join(
		checkLog(h.events, h.eventsRead), checkGroup("g", h.events, h.eventsByGroup["g"]),
		checkTransactions(h.orders, h.transactions, h.invoicesRead), checkQueue(h.jobs, h.deliveries, h.acceptances, h.deadLetters),
		checkCompacted(h.changes, h.changesRead), checkProgress([]string{"steps"}, h.progress, plantedRun), checkFlat(trends(h.samples, plantedRun)),
	)
}

func TestCheckersFindPlantedFaults(t *testing.T) {
	if err := judge(soundHistory()); err != nil {
		t.Fatalf("a sound history fails: %v", err)
	}
	for want, plant := range map[string]func(*history){
		"is lost":           func(h *history) { h.eventsRead = h.eventsRead[:2] },
		"has moved to 0/1":  func(h *history) { h.events[1].offset = 7 },
		"offset 2 was due":  func(h *history) { h.eventsRead = append(h.eventsRead, entry{place{0, 3}, id{"q", 0}}) },
		"is a duplicate":    func(h *history) { h.eventsRead = append(h.eventsRead, entry{place{0, 2}, id{"p", 1}}) },
		"is out of order":   func(h *history) { h.eventsRead[0].id.serial = 9 },
		"group g skipped":   func(h *history) { h.eventsByGroup["g"] = h.eventsByGroup["g"][1:] },
		"in place of":       func(h *history) { h.eventsByGroup["g"][0].id.producer = "q" },
		"has no output":     func(h *history) { h.invoicesRead = h.invoicesRead[:1] },
		"processed twice":   func(h *history) { h.invoicesRead = append(h.invoicesRead, output{id{"p", 1}, 2}) },
		"of aborted":        func(h *history) { h.invoicesRead[0].transaction = 0 },
		"no known":          func(h *history) { h.invoicesRead[0].transaction = 4 },
		"of which 0 were":   func(h *history) { h.transactions[2].outcome = committed },
		"of which 1 were":   func(h *history) { h.invoicesRead[1].transaction = 2 },
		"neither accepted":  func(h *history) { h.deadLetters = nil },
		"have no time":      func(h *history) { h.deliveries[0].asked = time.Time{} },
		"came back 1s":      func(h *history) { h.deliveries[3].asked = time.Unix(4, 0) },
		`ends at "1"`:       func(h *history) { h.changesRead[0].value = "1" },
		`ends at ""`:        func(h *history) { h.changesRead = h.changesRead[1:] },
		"is back":           func(h *history) { h.changesRead[1].value = "3" },
		"not compacted":     func(h *history) { h.changesRead = h.changes },
		"tombstones remain": func(h *history) { h.changesRead = append(h.changesRead, change{"y", ""}) },
		"no steps in part 11 of 30": func(h *history) {
			h.progress["steps"] = slices.DeleteFunc(h.progress["steps"], func(at time.Duration) bool { return at/time.Minute == 10 })
		},
		"only 0 samples":               func(h *history) { h.samples = h.samples[:len(h.samples)/2] },
		"node 3, live heap, MiB: grew": leak(liveHeap, 0.2),
		"node 3, resident, MiB: grew":  leak(resident, 1),
		"node 3, goroutines: grew":     leak(goroutines, 2),
		"node 3, open files: grew":     leak(openFiles, 2),
	} {
		h := soundHistory()
		plant(h)
		if err := judge(h); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
