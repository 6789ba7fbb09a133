package sim_test

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/txn"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

const (
	transactionPartitions = 2
	// sessionTopic is the input of franz-go's sessions, whose group takes a whole topic.
	inputTopic, sessionTopic, outputTopic = "input", "session", "output"
	inputRecords, inputBatch              = 60, 10
	transactionRounds                     = 2
	// overdueSearch is how often coordinators look for transactions that have timed out.
	overdueSearch = 500 * time.Millisecond
)

var (
	// keyedOutput is compacted.
	keyedOutput      = sim.Partition{Topic: "keyed"}
	outputPartitions = []sim.Partition{{Topic: outputTopic}, {Topic: outputTopic, Index: 1}, keyedOutput}
)

const (
	delayedMarkers faultKind = "delayed markers"

	commitsInDoubt    = "transactions: commits in doubt"
	timeouts          = "transactions: timed out under a stalled processor"
	repeatedEnds      = "transactions: repeated EndTxn answered with "
	midFailovers      = "transactions: saw their coordinator fail over"
	midGroupFailovers = "transactions: saw their group's coordinator fail over"
	struckAtDecision  = "transactions: struck between decision and completion, the leader of "
	fencedZombies     = "zombies: fenced at their end"
	lateMarkers       = "delayed: markers delivered"
	liveReads         = "records read under read_committed during the run"
)

func versionName(v2 bool) string { return map[bool]string{false: "version 1", true: "version 2"}[v2] }
func commitsIn(v2 bool) string   { return "transactions: commits in " + versionName(v2) }
func abortsIn(v2 bool) string    { return "transactions: aborts in " + versionName(v2) }

func TestTransactionsKeepTheirPromises(t *testing.T) {
	campaign{pattern: "Transactions" + map[bool]string{true: " -tags synctests"}[durableLocks], seeds: 8, scenario: runPipeline, exercised: []string{
		commitsIn(false), commitsIn(true), abortsIn(false), abortsIn(true), commitsInDoubt, timeouts, fencedZombies, lateMarkers, liveReads,
		midFailovers, midGroupFailovers, struckAtDecision + txn.Topic, struckAtDecision + group.Topic,
	}}.run(t)
}

// pipeline is a cluster under a read-process-write load.
type pipeline struct {
	*cluster
	stations []*station
	// transactions counts them, which gives each a number.
	transactions atomic.Int64
	// endings tells whoever is receiving at that moment of a transaction that is about to be ended.
	endings chan *station
	// peek has a reader look now, while a transaction is open.
	peek chan struct{}
	// markerPercent of the requests for markers are delayed, until releaseMarkers lets one go.
	markerPercent  atomic.Int32
	markerDice     atomic.Uint64
	releaseMarkers chan struct{}
}

func runPipeline(t *testing.T, seed uint64, history *sim.History, total *tally) {
	w := newPipeline(t, seed, history, total)
	w.run(w.prepare, w.work)
}

func newPipeline(t *testing.T, seed uint64, history *sim.History, total *tally) *pipeline {
	w := &pipeline{endings: make(chan *station), peek: make(chan struct{}), releaseMarkers: make(chan struct{})}
	w.cluster = newCluster(t, seed, history, total, append(slices.Clone(outputPartitions),
		sim.Partition{Topic: group.Topic}, sim.Partition{Topic: group.Topic, Index: 1},
		sim.Partition{Topic: txn.Topic}, sim.Partition{Topic: txn.Topic, Index: 1},
	))
	w.tap = func(conn net.Conn, address string) net.Conn {
		return &markerTap{Conn: conn, pipeline: w, address: address}
	}
	w.markerDice.Store(w.rng.Uint64())
	w.addStation("old", false)
	w.addStation("new", true)
	switch third := w.rng.IntN(3); {
	case third == 0:
		w.addStation("either", false, true)
	case third == 1 && durableLocks:
		// A session holds locks across its requests, and a wait for a plain one would stop the clock.
		w.addStation("franz")
		w.stations[2].input = sim.Partition{Topic: sessionTopic}
	}
	return w
}

func (w *pipeline) prepare() bool {
	return w.createTopic(inputTopic, int32(len(w.stations)), nil) && w.createTopic(sessionTopic, 1, nil) &&
		w.createTopic(outputTopic, 2, map[string]*string{segmentKey: new(strconv.Itoa(smallestSegment << w.rng.IntN(5)))}) &&
		w.createTopic(keyedOutput.Topic, 1, w.tableConfigs()) &&
		w.createInternalTopic(group.Topic, groupKey) && w.createInternalTopic(txn.Topic, transactionKey) &&
		w.repair() && w.supply()
}

// supply fills the inputs, while there are no faults.
func (w *pipeline) supply() bool {
	c := w.newCaller("supplier", w.rng)
	defer c.hangUp()
	for _, s := range w.stations {
		for sequence := int32(0); sequence < inputRecords; sequence += inputBatch {
			// No producer is given so high an id.
			batch := testnode.Sequenced(1<<40, 0, sequence, slices.Repeat([]string{"input"}, inputBatch)...)
			if _, err := c.insist(repairLimit, s.input, testnode.Produce(s.input.Topic, s.input.Index, -1, batch)); err != nil {
				w.clients.stuck("supplying %s: %v", s.input, err)
				return false
			}
		}
		w.history.Add(sim.Supplied{Input: s.input, End: inputRecords})
	}
	return true
}

func (w *pipeline) work(giveUp *time.Timer) {
	giveUp.Stop()
	var processing, reading sync.WaitGroup
	for _, s := range w.stations {
		if dice := w.fork(); len(s.v2) > 0 {
			processing.Go(func() { s.runProcessors(dice) })
		} else {
			processing.Go(func() { s.runSessions(dice) })
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer reading.Wait()
	defer cancel()
	reading.Go(func() { w.tailOutputs(ctx) })
	browser := w.newCaller("browser", w.rng)
	reading.Go(func() { browser.browse(w.peek) })
	w.markerPercent.Store(pick[int32](w.rng, 0, 5, 20))
	whole := true
	for round := 0; round < transactionRounds && whole; round++ {
		w.sleepUpTo(2 * time.Second)
		if w.rng.IntN(3) == 0 {
			w.administer()
		}
		for range pick(w.rng, 1, 1, 2) {
			if w.rng.IntN(2) == 0 {
				w.strikeAtDecision()
			} else {
				pick(w.rng, plots...)(w.cluster)
			}
		}
		whole = w.repair()
	}
	w.markerPercent.Store(0)
	giveUp.Reset(repairLimit)
	close(w.clients.winding)
	processing.Wait()
	w.asking.Wait()
	if giveUp.Reset(3 * repairLimit); whole && w.repair() {
		w.observeSideTopics()
		w.audit()
	}
}

// audit writes down every replica and offset, once the transactions that were left open have timed out.
func (w *pipeline) audit() {
	c := w.newCaller("auditor", w.rng)
	defer c.hangUp()
	deadline := time.Now().Add(repairLimit)
	for _, p := range w.watched {
		c.settle(p, deadline)
	}
	for _, s := range w.stations {
		if _, err := c.resume(s); err != nil {
			w.clients.stuck("the last fetch of the offset of %s: %v", s.input, err)
		}
	}
}
