//go:build integration

package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// report prints the counts and the trends, and saves the samples among the test's artifacts.
func report(t *testing.T, c cluster, j *journal, run time.Duration) {
	h := &j.history
	var out strings.Builder
	fmt.Fprintf(&out, "\n%-34s %8s %16s\n", run, "total", "least in a part")
	for _, workload := range workloads {
		fmt.Fprintf(&out, "%-34s %8d %16d\n", workload, len(h.progress[workload]), slices.Min(parts(h.progress[workload], run)))
	}
	fmt.Fprintf(&out, "%-34s %8d\n", "compacted records left", len(h.changesRead))
	for _, fault := range faults {
		fmt.Fprintf(&out, "%-34s %8d\n", fault, len(h.progress[fault]))
	}

	fmt.Fprintf(&out, "\n%-24s %8s %8s %8s\n", "level", "early", "last", "limit")
	for _, trend := range trends(h.samples, run) {
		fmt.Fprintf(&out, "node %d %-17s %8.1f %8.1f %8.1f\n", trend.node, trend.figure.name, trend.early, trend.last, trend.limit())
	}

	var own syscall.Rusage
	must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
	var nodes time.Duration
	for _, n := range c {
		nodes += n.cpu
	}
	elapsed := float64(time.Since(j.began))
	fmt.Fprintf(&out, "\ncores: %.2f for the nodes, %.2f for the clients", float64(nodes)/elapsed, float64(own.Utime.Nano()+own.Stime.Nano())/elapsed)
	t.Log(out.String())

	table := []byte("node\tseconds")
	for _, f := range figures {
		table = fmt.Append(table, "\t", f.name)
	}
	for _, s := range h.samples {
		table = fmt.Appendf(table, "\n%d\t%.0f", s.node, s.at.Seconds())
		for _, value := range s.values {
			table = fmt.Appendf(table, "\t%.1f", value)
		}
	}
	must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), "samples.tsv"), append(table, '\n'), 0o600))
}

// saveProfiles leaves what "go tool pprof -base" needs to find a leak.
func saveProfiles(t *testing.T, n *node, when string) {
	for _, kind := range []string{"heap", "goroutine"} {
		profile, err := n.get("/debug/pprof/" + kind)
		if err == nil {
			err = os.WriteFile(filepath.Join(t.ArtifactDir(), kind+"-"+when+".pprof"), profile, 0o600)
		}
		if err != nil {
			t.Logf("no %s %s profile: %v", when, kind, err)
		}
	}
}
