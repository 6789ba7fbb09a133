package offsets

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// These bound the memory of the pending commits in one shard: of one transaction, and of all.
	maxTransactionBytes, maxPendingBytes = 16 << 20, 64 << 20
	// pendingOverhead is about what one takes besides its texts.
	pendingOverhead = 256
)

// pending is a commit that waits for its producer's marker.
type pending struct {
	Commit
	producer int64
	// overtaken is set once a commit from later in the log has taken effect. That
	// one must stay, because it is the one that compaction keeps.
	overtaken bool
}

// Transactions finds the pending commits in a shard's tables by producer. The zero value has none.
type Transactions struct {
	byProducer map[int64]*transaction
	bytes      int
}

type transaction struct {
	// costs holds the bytes that each of its commits counts for.
	costs map[slot]int
	bytes int
}

type slot struct {
	table     *Table
	topic     string
	partition int32
}

func cost(topic string, c Commit) int { return pendingOverhead + len(topic) + len(c.Metadata) }

// Admit tells whether a producer has room for a commit in a table.
func (x *Transactions) Admit(producer int64, t *Table, topic string, partition int32, c Commit) error {
	growth, held := cost(topic, c), 0
	if txn := x.byProducer[producer]; txn != nil {
		growth, held = growth-txn.costs[slot{t, topic, partition}], txn.bytes
	}
	switch {
	case held+growth > maxTransactionBytes:
		return kafkaerr.New(kerr.InvalidCommitOffsetSize, "the offsets of one transaction may take %d bytes", maxTransactionBytes)
	case x.bytes+growth > maxPendingBytes:
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "the offsets of open transactions have reached the limit of %d bytes", maxPendingBytes)
	}
	return nil
}

// Apply folds in a commit of a producer's transaction. rest is what follows the group in its key.
func (x *Transactions) Apply(producer int64, t *Table, rest []byte, r coordinator.Record) error {
	topic, partition, c, err := parse(rest, r)
	if err != nil {
		return err
	}
	at := slot{t, string(topic), partition}
	x.remove(producer, at)
	t.pending.set(topic, partition, append(t.pending[at.topic][partition], pending{Commit: c, producer: producer}))
	txn := x.byProducer[producer]
	if txn == nil {
		if txn = (&transaction{costs: map[slot]int{}}); x.byProducer == nil {
			x.byProducer = map[int64]*transaction{}
		}
		x.byProducer[producer] = txn
	}
	size := cost(at.topic, c)
	txn.costs[at], txn.bytes, x.bytes = size, txn.bytes+size, x.bytes+size
	return nil
}

// End makes a producer's pending commits take effect, or drops them.
func (x *Transactions) End(producer int64, commit bool) {
	txn := x.byProducer[producer]
	if txn == nil {
		return
	}
	for at := range txn.costs {
		waiting, i := at.find(producer)
		if commit && !waiting[i].overtaken {
			at.table.committed.set([]byte(at.topic), at.partition, waiting[i].Commit)
			overtake(waiting[:i])
		}
		x.remove(producer, at)
	}
}

func (at slot) find(producer int64) (waiting []pending, index int) {
	waiting = at.table.pending[at.topic][at.partition]
	return waiting, slices.IndexFunc(waiting, func(p pending) bool { return p.producer == producer })
}

func overtake(earlier []pending) {
	for i := range earlier {
		earlier[i].overtaken = true
	}
}

// remove drops a producer's commit, if it has one there.
func (x *Transactions) remove(producer int64, at slot) {
	waiting, i := at.find(producer)
	switch {
	case i < 0:
		return
	case len(waiting) == 1:
		at.table.pending.remove([]byte(at.topic), at.partition)
	default:
		at.table.pending[at.topic][at.partition] = slices.Delete(waiting, i, i+1)
	}
	x.release(producer, at)
}

func (x *Transactions) release(producer int64, at slot) {
	txn := x.byProducer[producer]
	txn.bytes, x.bytes = txn.bytes-txn.costs[at], x.bytes-txn.costs[at]
	if delete(txn.costs, at); len(txn.costs) == 0 {
		delete(x.byProducer, producer)
	}
}

// IsPending reports whether an open transaction has a commit for a partition of a topic, which may be nil.
func (t *Table) IsPending(topic *metadata.Topic, partition int32) bool {
	return topic != nil && slices.ContainsFunc(t.pending[topic.Name][partition], func(p pending) bool { return p.IsOf(topic) })
}

// HasPending reports whether any partition of a topic of this name has a pending commit.
func (t *Table) HasPending(topic string) bool { return len(t.pending[topic]) > 0 }
