//go:build integration

package soak

import (
	"slices"
	"time"
)

// parts counts the steps in each part of a run. A part is a minute, or a quarter of a shorter run than four.
func parts(steps []time.Duration, run time.Duration) []int {
	counts := make([]int, max(4, run/time.Minute))
	for _, at := range steps {
		if at < run {
			counts[int64(at)*int64(len(counts))/int64(run)]++
		}
	}
	return counts
}

// checkProgress wants a step of each workload in each part of the run.
func checkProgress(workloads []string, progress map[string][]time.Duration, run time.Duration) error {
	var f findings
	for _, workload := range workloads {
		counts := parts(progress[workload], run)
		if idle := slices.Index(counts, 0); idle >= 0 {
			f.addf("no %s in part %d of %d", workload, idle+1, len(counts))
		}
	}
	return f.err()
}

// figure is something of which a node must not hold ever more.
type figure struct {
	name string
	// The last window's level may exceed the early one's by this share of it, and by slack.
	share, slack float64
}

const (
	liveHeap = iota
	resident
	goroutines
	openFiles
)

var figures = [...]figure{
	liveHeap:   {"live heap, MiB", 0.1, 2},
	resident:   {"resident, MiB", 0.1, 8},
	goroutines: {"goroutines", 0.1, 15},
	openFiles:  {"open files", 0.1, 15},
}

// sample is one scrape of a node.
type sample struct {
	node   int
	at     time.Duration
	values [len(figures)]float64
}

// fewestSamples is how many a window needs for its level to mean something.
const fewestSamples = 5

// warmUp is when the early window opens. Logs grow for a minute, and by three ids and offsets have expired too.
func warmUp(run time.Duration) time.Duration { return min(max(run/4, time.Minute), 3*time.Minute) }

// trend has a node's levels of a figure over two windows of a quarter of the run
// each: the one after the warm-up, and the last.
type trend struct {
	node        int
	figure      figure
	early, last float64
	// samples is the lesser of the windows' counts.
	samples int
}

// limit has twice the slack for a node that is restarted, whose figures swing with its clients.
func (t trend) limit() float64 {
	slack := t.figure.slack
	if t.node != survivor {
		slack *= 2
	}
	return t.early*(1+t.figure.share) + slack
}

// level is the mean of the middle half. A mean would follow spikes, and a median
// would jump between a node's figures with and without its changing roles.
func level(values []float64) (mean float64) {
	middle := slices.Sorted(slices.Values(values))[len(values)/4 : len(values)-len(values)/4]
	for _, value := range middle {
		mean += value / float64(len(middle))
	}
	return mean
}

func trends(samples []sample, run time.Duration) (all []trend) {
	for node := 1; node <= nodeCount; node++ {
		for i, f := range figures {
			window := func(from time.Duration) (float64, int) {
				var values []float64
				for _, s := range samples {
					if s.node == node && s.at >= from && s.at < from+run/4 {
						values = append(values, s.values[i])
					}
				}
				return level(values), len(values)
			}
			early, earlyCount := window(warmUp(run))
			last, lastCount := window(run - run/4)
			all = append(all, trend{node, f, early, last, min(earlyCount, lastCount)})
		}
	}
	return all
}

// checkFlat wants every trend within its limit.
func checkFlat(all []trend) error {
	var f findings
	for _, t := range all {
		if t.samples < fewestSamples {
			f.addf("node %d, %s: a window has only %d samples", t.node, t.figure.name, t.samples)
		} else if t.last > t.limit() {
			f.addf("node %d, %s: grew from %.1f to %.1f, past %.1f", t.node, t.figure.name, t.early, t.last, t.limit())
		}
	}
	return f.err()
}
