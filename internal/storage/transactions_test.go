package storage

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/record"
)

// transactional returns a transaction's batch of one record and plainBytes bytes.
func transactional(id int64, epoch int16, sequence int32) record.Batch {
	return build(&record.Producer{ID: id, Epoch: epoch, BaseSequence: sequence, Transactional: true}, 19, time.Now().UnixMilli())
}

func (n *node) guard(id int64, epoch int16) Guard {
	n.t.Helper()
	g, err := n.log.Guard(id, epoch)
	must(n.t, err)
	return g
}

// offer appends a transactional batch under a fresh guard.
func (n *node) offer(b record.Batch, v2 bool) error {
	g, err := n.log.Guard(b.ProducerID(), b.ProducerEpoch())
	if err == nil {
		_, err = n.log.AppendTransactional(b, g, v2, time.Now())
	}
	return err
}

// enlist appends a batch with no sequence to a producer's transaction at epoch 0.
func (n *node) enlist(ids ...int64) {
	n.t.Helper()
	for _, id := range ids {
		must(n.t, n.offer(transactional(id, 0, -1), false))
	}
}

func (n *node) mark(m record.Marker, v2 bool) error {
	checked := n.log.CheckMarker(m, v2)
	_, err := n.log.AppendMarker(m, v2, time.Now())
	equal(n.t, "the verdict of the check", fmt.Sprint(checked), fmt.Sprint(err))
	return err
}

func (n *node) decide(id int64, commit bool) {
	n.t.Helper()
	must(n.t, n.mark(record.Marker{ProducerID: id, Commit: commit}, false))
}

func (n *node) wantAborted(from, to int64, want ...Aborted) {
	n.t.Helper()
	got, err := n.log.Aborted(nil, from, to)
	must(n.t, err)
	equal(n.t, fmt.Sprintf("aborted from %d to %d", from, to), fmt.Sprint(got), fmt.Sprint(want))
}

func (n *node) wantStable(highWatermark, want int64) {
	n.t.Helper()
	equal(n.t, fmt.Sprint("last stable offset at ", highWatermark), n.log.LastStable(highWatermark), want)
}

// started is scenario for a node that has started.
func started(t *testing.T, name string, test func(t testing.TB, n *node)) {
	t.Helper()
	scenario(t, name, func(t testing.TB, n *node) {
		n.start()
		test(t, n)
	})
}

func TestTransactionalBatches(t *testing.T) {
	started(t, "a marker between guard and append refuses the batch", func(t testing.TB, n *node) {
		stale := n.guard(1, 0)
		n.decide(1, false)
		_, err := n.log.AppendTransactional(transactional(1, 0, 0), stale, false, time.Now())
		wantError(t, err, kerr.InvalidTxnState)
		wantError(t, n.log.CheckTransactional(1, 0, Guard{}), kerr.InvalidTxnState)
		n.enlist(1)
		wantError(t, n.log.CheckTransactional(1, 0, stale), kerr.InvalidTxnState)

		open, other := n.guard(1, 0), n.guard(2, 0)
		equal(t, "open", open.Open && !other.Open, true)
		n.decide(1, false)
		wantError(t, n.log.CheckTransactional(1, 0, open), kerr.InvalidTxnState)
		must(t, n.log.CheckTransactional(2, 0, other))
		n.log.ExpireProducers(time.Now().Add(time.Hour))
		wantError(t, n.log.CheckTransactional(1, 0, stale), kerr.InvalidTxnState)
	})
	started(t, "a cut spoils a guard", func(t testing.TB, n *node) {
		n.fill(2)
		g := n.guard(1, 0)
		must(t, n.log.Truncate(1))
		wantError(t, n.log.CheckTransactional(1, 0, g), kerr.InvalidTxnState)
	})
	started(t, "a v2 batch may arrive before the last transaction's marker", func(t testing.TB, n *node) {
		must(t, n.offer(transactional(1, 0, 0), true))
		late, early := n.guard(1, 0), n.guard(1, 1)
		must(t, n.mark(record.Marker{ProducerID: 1, Epoch: 1}, true))
		_, err := n.log.AppendTransactional(transactional(1, 0, 1), late, true, time.Now())
		wantError(t, err, kerr.InvalidProducerEpoch)
		_, err = n.log.AppendTransactional(transactional(1, 1, 0), early, true, time.Now())
		must(t, err)
	})
	started(t, "sequences pass a marker unless it raises the epoch", func(t testing.TB, n *node) {
		first := transactional(1, 0, 0)
		must(t, n.offer(first, false))
		n.decide(1, true)
		retry, err := n.log.AppendTransactional(first, Guard{}, false, time.Now())
		must(t, err)
		equal(t, "a retry after the marker", retry.Duplicate && retry.BaseOffset == 0, true)
		n.wantStable(2, 2)
		must(t, n.offer(transactional(1, 0, 1), false))
		must(t, n.mark(record.Marker{ProducerID: 1, Epoch: 1}, false))
		wantError(t, n.offer(transactional(1, 0, 2), false), kerr.InvalidProducerEpoch)
		wantError(t, n.offer(transactional(1, 1, 2), false), kerr.OutOfOrderSequenceNumber)
		must(t, n.offer(transactional(1, 1, 0), false))
	})
	started(t, "only under v2 must an unknown producer start at 0", func(t testing.TB, n *node) {
		n.fill(1)
		wantError(t, n.offer(transactional(1, 0, 7), true), kerr.OutOfOrderSequenceNumber)
		must(t, n.offer(transactional(1, 0, 7), false))
	})
	started(t, "nothing else joins an open transaction", func(t testing.TB, n *node) {
		_, err := n.log.Append(transactional(1, 0, 0), time.Now())
		wantError(t, err, kerr.InvalidTxnState)
		must(t, n.offer(transactional(1, 0, 0), false))
		_, err = n.log.Append(sequenced(1, 1), time.Now())
		wantError(t, err, kerr.InvalidTxnState)
		wantError(t, n.offer(transactional(1, 1, 0), true), kerr.InvalidTxnState)
		n.decide(1, false)
		must(t, n.offer(transactional(1, 1, 0), true))
		n.wantAborted(0, 3, Aborted{1, 0, 1})
	})
	started(t, "the open transactions are limited", func(t testing.TB, n *node) {
		n.enlist(0)
		for id := int64(1); id < maxOpenTransactions; id++ {
			n.log.txns.begin(transaction{producerID: id, first: id})
		}
		n.enlist(0)
		wantMessage(t, n.offer(transactional(maxOpenTransactions, 0, 0), false), "which is the limit")
	})
	scenario(t, "only a coordinator's batch may outgrow a segment", func(t testing.TB, n *node) {
		n.topic.SegmentBytes = plainBytes - 1
		n.start()
		wantError(t, n.offer(transactional(1, 0, 0), false), kerr.RecordListTooLarge)
		n.enlist(1, 1)
		equal(t, "end", n.log.Offsets().End, 2)
	})
}

func TestMarkers(t *testing.T) {
	started(t, "an abort of nothing is written and not listed", func(t testing.TB, n *node) {
		n.decide(1, false)
		n.wantAborted(0, 1)
		n.wantStable(1, 1)
		equal(t, "state", n.log.Producers()[0], ProducerState{ID: 1, LastSequence: -1, LastTimestamp: time.Now().UnixMilli(), OpenOffset: NoOffset})
	})
	started(t, "an earlier coordinator is fenced", func(t testing.TB, n *node) {
		must(t, n.mark(record.Marker{ProducerID: 1, CoordinatorEpoch: -1}, false))
		must(t, n.mark(record.Marker{ProducerID: 1, CoordinatorEpoch: 5}, false))
		must(t, n.offer(transactional(1, 1, 0), false))
		n.checkpoint()
		n.kill()
		n.start()
		wantError(t, n.mark(record.Marker{ProducerID: 1, Epoch: 1, CoordinatorEpoch: 4}, false), kerr.TransactionCoordinatorFenced)
		wantError(t, n.mark(record.Marker{ProducerID: 1, CoordinatorEpoch: 5}, false), kerr.InvalidProducerEpoch)
		must(t, n.mark(record.Marker{ProducerID: 1, Epoch: 1, CoordinatorEpoch: 5}, false))
	})
	started(t, "a v2 marker may be repeated until the next transaction begins", func(t testing.TB, n *node) {
		m := record.Marker{ProducerID: 1, Epoch: 1, Commit: true}
		must(t, n.offer(transactional(1, 0, 0), true))
		must(t, n.mark(m, true))
		must(t, n.mark(m, true))
		must(t, n.offer(transactional(1, 1, 0), true))
		wantError(t, n.mark(m, true), kerr.InvalidProducerEpoch)
		must(t, n.offer(transactional(2, math.MaxInt16, 0), true))
		must(t, n.mark(record.Marker{ProducerID: 2, Epoch: math.MaxInt16}, true))
	})
	started(t, "emptied batches open nothing and hide nothing", func(t testing.TB, n *node) {
		abort := record.Marker{ProducerID: 2, Epoch: 1}.Batch(0)
		for offset, b := range []record.Batch{transactional(1, 0, 0).Emptied(), transactional(2, 0, 0), abort.Emptied()} {
			b.SetBaseOffset(int64(offset))
			b.SetLeaderEpoch(n.epoch)
			_, err := n.log.AppendReplicated(b, n.epoch, time.Now())
			must(t, err)
		}
		n.wantStable(3, 3)
		n.wantAborted(0, 3)
		wantError(t, n.offer(transactional(2, 0, 1), false), kerr.InvalidProducerEpoch)
	})
}

func TestAnOpenTransactionKeepsItsProducer(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		began := time.Now().UnixMilli()
		must(t, n.offer(transactional(0, 0, 0), false))
		pass(time.Second)
		n.log.mu.Lock()
		for id := range int64(maxProducers) {
			n.log.producers.insert(id+1, &producer{seenMs: began + 1})
		}
		n.log.mu.Unlock()
		n.log.ExpireProducers(time.Now())
		wantError(t, n.offer(transactional(0, 0, 5), false), kerr.OutOfOrderSequenceNumber)
		count, oldestMs := n.log.OpenTransactions()
		equal(t, "open transactions", fmt.Sprint(count, oldestMs), fmt.Sprint(1, began))
		n.decide(0, true)
		n.log.ExpireProducers(time.Now().Add(time.Second))
		equal(t, "producers", len(n.log.Producers()), 0)
	})
}

func TestTransactionsRaiseTheFormat(t *testing.T) {
	for name, write := range map[string]func(n *node) error{
		"batch":  func(n *node) error { return n.offer(transactional(1, 0, 0), false) },
		"marker": func(n *node) error { return n.mark(record.Marker{}, false) },
		"follower": func(n *node) error {
			b := transactional(1, 0, 0)
			b.SetBaseOffset(1)
			b.SetLeaderEpoch(n.epoch)
			_, err := n.log.AppendReplicated(b, n.epoch, time.Now())
			return err
		},
	} {
		started(t, name, func(t testing.TB, n *node) {
			want := func(version int) {
				line, _, _ := strings.Cut(string(n.contents(filepath.Join(n.path, identityName))), "\n")
				equal(t, "version", line, fmt.Sprint("format.version=", version))
			}
			must(t, n.dir.claim(Identity{ClusterID: "c", DirectoryID: n.ids[0].TopicID}))
			n.add(sequenced(2, 0))
			want(FormatVersion)
			equal(t, "state without transactions", n.log.txns == nil && n.log.active().aborts == nil, true)
			must(t, write(n))
			n.cutPower()
			n.start()
			must(t, n.dir.raiseFormat(CompactedFormatVersion))
			want(TransactionalFormatVersion)
		})
	}
}
