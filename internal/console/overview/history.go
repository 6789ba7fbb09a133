package overview

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/admin"
)

const (
	historySpan = 15 * time.Minute
	// minSampleGap bounds a history's length however many tabs feed it, and keeps noise out of the rates.
	minSampleGap = 900 * time.Millisecond
	maxViewers   = 32
	// keptGroups is how many of the groups furthest behind a sample names.
	keptGroups = 20
)

// counter has one number for each partition, which rises as it is written to.
type counter map[admin.TopicPartition]tally

// tally can be compared only with one from the same source.
type tally struct {
	topicID [16]byte
	// broker is set if the number differs among replicas.
	broker int32
	value  int64
}

// rateSince is known if the two have a partition in common, or had no partition at all.
// One that is new, was offline or has shrunk adds nothing.
func (c counter) rateSince(old counter, elapsed time.Duration) rate {
	var rise int64
	known := c != nil && old != nil && (len(c) == 0 || len(old) == 0)
	for tp, t := range c {
		if was, ok := old[tp]; ok && was.topicID == t.topicID && was.broker == t.broker {
			rise, known = rise+max(t.value-was.value, 0), true
		}
	}
	return rate{float64(rise) / elapsed.Seconds(), known}
}

type rate struct {
	perSecond float64
	known     bool
}

// reading is what one look at the cluster found. It has nil for what it could not.
type reading struct {
	at          time.Time
	ends, sizes counter
	lags        map[string]int64
}

// sample has the mean rates from since to at, and the lag at the end.
type sample struct {
	since, at      time.Time
	records, bytes rate
	lags           map[string]int64
}

// viewer is whom the brokers' ACLs tell apart.
type viewer struct{ user, host string }

type history struct {
	last    reading
	samples []sample
	expiry  *time.Timer
}

// histories keeps what each viewer's own looks have found, and forgets a viewer who stops looking.
type histories struct {
	mu       sync.Mutex
	byViewer map[viewer]*history
}

// add returns the viewer's samples, oldest first.
func (hs *histories) add(v viewer, r reading) []sample {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h := hs.of(v)
	h.expiry.Reset(historySpan)
	if elapsed := r.at.Sub(h.last.at); elapsed >= minSampleGap {
		h.samples = slices.DeleteFunc(h.samples, func(s sample) bool { return r.at.Sub(s.at) > historySpan })
		h.samples = append(h.samples, sample{
			since: h.last.at, at: r.at,
			records: r.ends.rateSince(h.last.ends, elapsed), bytes: r.sizes.rateSince(h.last.sizes, elapsed),
		})
		h.last = r
	}
	// Lag needs no interval, so it is always this reading's.
	h.samples[len(h.samples)-1].lags = worst(r.lags, keptGroups)
	return slices.Clone(h.samples)
}

func (hs *histories) of(v viewer) *history {
	if h := hs.byViewer[v]; h != nil {
		return h
	}
	if len(hs.byViewer) == maxViewers {
		stalest := slices.MinFunc(slices.Collect(maps.Keys(hs.byViewer)), func(a, b viewer) int {
			return hs.byViewer[a].last.at.Compare(hs.byViewer[b].last.at)
		})
		hs.byViewer[stalest].expiry.Stop()
		delete(hs.byViewer, stalest)
	}
	h := &history{}
	h.expiry = time.AfterFunc(historySpan, func() {
		hs.mu.Lock()
		defer hs.mu.Unlock()
		if hs.byViewer[v] == h {
			delete(hs.byViewer, v)
		}
	})
	hs.byViewer[v] = h
	return h
}

// furthestBehind names at most n groups.
func furthestBehind(lags map[string]int64, n int) []string {
	groups := slices.SortedFunc(maps.Keys(lags), func(a, b string) int { return cmp.Or(cmp.Compare(lags[b], lags[a]), cmp.Compare(a, b)) })
	return groups[:min(n, len(groups))]
}

func worst(lags map[string]int64, n int) map[string]int64 {
	kept := map[string]int64{}
	for _, group := range furthestBehind(lags, n) {
		kept[group] = lags[group]
	}
	return kept
}

// ratePoints draws a rate that follows a pause as level across it, since it is the mean of all that time.
func ratePoints(samples []sample, of func(sample) rate) (points []point) {
	const pause = 6 * time.Second
	for i, s := range samples {
		r := of(s)
		if r.known && (i == 0 || !of(samples[i-1]).known || s.at.Sub(s.since) > pause) {
			points = append(points, point{s.since, r.perSecond, true})
		}
		points = append(points, point{s.at, r.perSecond, r.known})
	}
	return points
}

func lagPoints(samples []sample, group string) (points []point) {
	for _, s := range samples {
		lag, known := s.lags[group]
		points = append(points, point{s.at, float64(lag), known})
	}
	return points
}
