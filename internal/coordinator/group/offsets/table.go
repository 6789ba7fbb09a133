package offsets

import (
	"maps"
	"slices"

	"github.com/klamm-io/klamm/internal/coordinator"
)

// Table is a group's commits. The zero value is empty. One with pending commits must not be moved.
type Table struct {
	committed byPartition[Commit]
	// pending holds those of open transactions in the log's order, at most one for each producer.
	pending byPartition[[]pending]
}

// byPartition holds no topic without partitions.
type byPartition[V any] map[string]map[int32]V

// set copies the topic's name only if it is new.
func (m *byPartition[V]) set(topic []byte, partition int32, value V) {
	partitions := (*m)[string(topic)]
	if partitions == nil {
		if partitions = map[int32]V{}; *m == nil {
			*m = byPartition[V]{}
		}
		(*m)[string(topic)] = partitions
	}
	partitions[partition] = value
}

func (m *byPartition[V]) remove(topic []byte, partition int32) {
	partitions := (*m)[string(topic)]
	if delete(partitions, partition); len(partitions) == 0 {
		delete(*m, string(topic))
	}
}

// Apply folds in a record that is of no transaction. rest is what follows the
// group in its key. A tombstone also takes the partition out of open transactions.
func (t *Table) Apply(rest []byte, r coordinator.Record, open *Transactions) error {
	topic, partition, c, err := parse(rest, r)
	if err != nil {
		return err
	}
	waiting := t.pending[string(topic)][partition]
	if r.Value != nil {
		t.committed.set(topic, partition, c)
		overtake(waiting)
		return nil
	}
	for _, p := range waiting {
		open.release(p.producer, slot{t, string(topic), partition})
	}
	t.committed.remove(topic, partition)
	t.pending.remove(topic, partition)
	return nil
}

// Get returns the commit that is in effect.
func (t *Table) Get(topic string, partition int32) (Commit, bool) {
	c, ok := t.committed[topic][partition]
	return c, ok
}

// Has reports whether a partition has a commit, in effect or pending.
func (t *Table) Has(topic string, partition int32) bool {
	_, ok := t.committed[topic][partition]
	return ok || len(t.pending[topic][partition]) > 0
}

// IsEmpty reports whether there is no commit, in effect or pending.
func (t *Table) IsEmpty() bool { return len(t.committed) == 0 && len(t.pending) == 0 }

// Len counts the commits in effect.
func (t *Table) Len() (count int) {
	for _, partitions := range t.committed {
		count += len(partitions)
	}
	return count
}

// Any reports whether some commit in effect for a topic meets a condition.
func (t *Table) Any(topic string, meets func(Commit) bool) bool {
	for _, c := range t.committed[topic] {
		if meets(c) {
			return true
		}
	}
	return false
}

// Topics returns the topics that have commits, in effect or pending, in order.
func (t *Table) Topics() []string {
	topics := slices.AppendSeq(slices.Collect(maps.Keys(t.committed)), maps.Keys(t.pending))
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Partitions is Topics for the partitions of one.
func (t *Table) Partitions(topic string) []int32 {
	partitions := slices.AppendSeq(slices.Collect(maps.Keys(t.committed[topic])), maps.Keys(t.pending[topic]))
	slices.Sort(partitions)
	return slices.Compact(partitions)
}
