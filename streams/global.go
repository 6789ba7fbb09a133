package streams

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/graph"
)

// GlobalTable is the latest value of each key of a topic, of which every instance
// holds all. So a stream can look into it by any key, without a repartition.
//
// It is loaded before processing starts, and then follows its topic apart from
// event time: a lookup sees whatever has arrived.
type GlobalTable[K, V any] struct {
	topology *Topology
	// store has the topic's keys and values as they are.
	store  *graph.Store
	keys   codec[K]
	values codec[V]
}

// NewGlobalTable reads all partitions of a topic into a store of this name. A null
// value deletes its key, and records with a null key are dropped.
func NewGlobalTable[K, V any](t *Topology, topic Topic[K, V], name string) GlobalTable[K, V] {
	store, node := t.shape().AddStore(graph.Store{Name: name, Global: true}), t.shape().Add("global table", name)
	node.Global, node.Reads, node.Stores = true, topic.declare(t), []*graph.Store{store}
	// The coders have no buffer, since decoding needs none and the check may run on any goroutine.
	keys, values := &coder[K]{serde: topic.Key, lift: some[K]}, &coder[V]{serde: topic.Value, lift: some[V]}
	t.program().SetGlobal(node, func(r *kgo.Record) error {
		if _, err := keys.decode(r.Key); err != nil {
			return fmt.Errorf("its key is %w", err)
		}
		if _, err := values.decode(r.Value); err != nil {
			return fmt.Errorf("its value is %w", err)
		}
		return nil
	})
	return GlobalTable[K, V]{topology: t, store: store, keys: known(topic.Key), values: known(topic.Value)}
}
