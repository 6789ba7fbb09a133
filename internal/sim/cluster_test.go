package sim_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/sim"
)

// stallLimit is real time. A seed that needs more has stopped the virtual clock,
// by spinning or by waiting for a mutex that is held across a sleep.
const stallLimit = time.Minute

const defaultSeeds = 24

const (
	confirmedCommits  = "groups: commits confirmed"
	replayedGaps      = "groups: records compacted out of replayed logs"
	removedEntries    = "compaction: entries removed"
	removedTombstones = "compaction: tombstones removed"
)

// campaign is a scenario for whole clusters, to be run with many seeds.
type campaign struct {
	// pattern is what selects its test.
	pattern string
	seeds   uint64
	// exercised is the totals that must not be zero after defaultSeeds.
	exercised []string
	scenario  func(t *testing.T, seed uint64, history *sim.History, total *tally)
}

func TestClusterKeepsItsPromises(t *testing.T) {
	campaign{
		pattern: "Cluster", seeds: defaultSeeds, scenario: runPlainLoad,
		exercised: []string{confirmedCommits, replayedGaps, removedEntries, removedTombstones},
	}.run(t)
}

func (c campaign) run(t *testing.T) {
	// A run's live heap is tiny, so by default half its time would go to collections.
	gcPercent := debug.SetGCPercent(800)
	count, total := cmp.Or(*seeds, c.seeds), new(tally)
	t.Cleanup(func() {
		debug.SetGCPercent(gcPercent)
		t.Logf("totals of %d seeds:\n%s", count, total)
		for _, what := range c.exercised {
			if total.counts["seeds"] >= defaultSeeds && total.counts[what] == 0 {
				t.Errorf("the runs had no %q, so they prove nothing about that", what)
			}
		}
	})
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			history := new(sim.History)
			stacks := c.simulate(t, seed, history, total)
			total.add("seeds", 1)
			violations := sim.Check(history.Events())
			if len(violations) == 0 {
				return
			}
			total.add("failed seeds", 1)
			for _, v := range violations[:min(len(violations), 3)] {
				t.Errorf("seed %d: %s", seed, v)
			}
			t.Log(c.saveFailure(seed, history, violations, stacks))
		})
	}
}

// simulate returns the stacks of all goroutines if the run left some blocked for good.
func (c campaign) simulate(t *testing.T, seed uint64, history *sim.History, total *tally) (stacks string) {
	defer time.AfterFunc(stallLimit, func() {
		panic(fmt.Sprintf("seed %d has stopped the clock. %s", seed, c.saveFailure(seed, history, nil, allStacks())))
	}).Stop()
	defer func() {
		if cause := recover(); cause != nil {
			history.Add(sim.Stuck{Why: fmt.Sprint(cause)})
			stacks = allStacks()
		}
	}()
	synctest.Test(t, func(t *testing.T) { c.scenario(t, seed, history, total) })
	return ""
}

func allStacks() string {
	buffer := make([]byte, 16<<20)
	return string(buffer[:runtime.Stack(buffer, true)])
}

// saveFailure writes a history to a file that outlasts the test, and returns advice.
func (c campaign) saveFailure(seed uint64, history *sim.History, violations []sim.Violation, stacks string) string {
	again := fmt.Sprintf("To run it again: go test ./internal/sim -run %s -first-seed %d -seeds 1 -count 20", c.pattern, seed)
	var text strings.Builder
	for _, v := range violations {
		fmt.Fprintln(&text, v)
	}
	fmt.Fprintf(&text, "%s\n\n%s\n%s", again, history, stacks)
	file, err := os.CreateTemp("", fmt.Sprintf("klamm-seed-%d-*.txt", seed))
	if err == nil {
		_, err = file.WriteString(text.String())
		err = cmp.Or(err, file.Close())
	}
	if err != nil {
		return fmt.Sprintf("The history could not be saved (%v):\n%s", err, &text)
	}
	return fmt.Sprintf("The history and the nodes' logs are in %s. %s", file.Name(), again)
}

// tally counts what happened, over all seeds.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += n
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var text strings.Builder
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&text, "%9d %s\n", t.counts[what], what)
	}
	return text.String()
}
