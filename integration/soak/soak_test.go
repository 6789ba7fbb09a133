//go:build integration

package soak

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/integration/internal/harness"
)

// shortestRun leaves time for each kind of fault, and for retention to cycle.
const shortestRun = 2 * time.Minute

func TestSoak(t *testing.T) {
	run := requestedRun(t)
	c := startCluster(t)
	l := startLoad(t, c)
	l.writers.running.Go(func() {
		sleep(l.writers.ctx, warmUp(run)+run/8)
		saveProfiles(t, c[survivor-1], "early")
	})
	c.disturb(t, l.journal, run)
	saveProfiles(t, c[survivor-1], "last")
	l.drain()
	for _, n := range c {
		n.end(t, syscall.SIGTERM)
	}

	h := &l.history
	report(t, c, l.journal, run)
	for name, err := range map[string]error{
		"data":       checkData(h),
		"compaction": checkCompacted(h.changes, h.changesRead),
		"progress":   checkProgress(workloads, h.progress, run),
		"leaks":      checkFlat(trends(h.samples, run)),
	} {
		if err != nil {
			t.Errorf("%s:\n%v", name, err)
		}
	}
	for _, fault := range faults {
		if len(h.progress[fault]) == 0 {
			t.Errorf("the run had no %q", fault)
		}
	}
}

func requestedRun(t *testing.T) time.Duration {
	text := os.Getenv("KLAMM_SOAK")
	if text == "" {
		t.Skip("set KLAMM_SOAK to a duration, such as 30m")
	}
	run, err := time.ParseDuration(text)
	if err != nil || run < shortestRun {
		t.Fatalf("KLAMM_SOAK is %q: give a duration of %s or more, such as 30m", text, shortestRun)
	}
	// A test that times out leaves its processes running.
	if deadline, ok := t.Deadline(); ok && time.Until(deadline) < run+3*patience {
		t.Fatalf("go test might time out before a soak of %s is checked: add -timeout 0", run)
	}
	return run
}

func checkData(h *history) error {
	errs := []error{
		checkLog(h.events, h.eventsRead),
		checkTransactions(h.orders, h.transactions, h.invoicesRead),
		checkQueue(h.jobs, h.deliveries, h.acceptances, h.deadLetters),
	}
	for group := range groupReads {
		errs = append(errs, checkGroup(group, h.events, h.eventsByGroup[group]))
	}
	return errors.Join(errs...)
}

// drain stops the writers, lets the others finish what is written, and stops them too.
func (l *load) drain() {
	await := func(check func() error) {
		if err := harness.Await(patience, time.Second, check); err != nil {
			l.t.Error(err)
		}
	}
	l.writers.stop()
	l.cluster.awaitHealth(l.t)
	l.readTable()
	await(l.queueEmpty)
	// What still fails after this is reported with the other checks.
	_ = harness.Await(patience, time.Second, func() (err error) {
		l.with(func(h *history) { err = checkData(h) })
		return err
	})
	l.workers.stop()
	// A duplicate may lie beyond the last record that was owed.
	for _, t := range l.tails {
		await(func() error { return l.caughtUp(t) })
	}
	l.readers.stop()
	await(func() error { return l.trimmed(eventTopic, orderTopic, invoiceTopic, jobTopic) })
}
