package streams

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/klamm-io/klamm/streams/internal/state"
	"github.com/klamm-io/klamm/streams/internal/task"
)

var (
	// ErrNotHere is in the error of a query for a key that another instance has. View.Owner says which.
	ErrNotHere = task.ErrNotHere
	// ErrNotReady is in the error of a query while the instance is starting, rebalancing or restoring. Try again.
	ErrNotReady = task.ErrNotReady
)

// Host is where views find state: an *App, or a *streamstest.Driver.
type Host interface{ task.Queryable }

// Owner is the instance that has a key.
type Owner struct {
	// Instance is its id, and Endpoint what its Config gave for others to reach it.
	Instance, Endpoint string
	// Local is set if it is the one that was asked.
	Local bool
	// Standbys has the endpoints of the instances that keep a copy, and would take over.
	Standbys []string
}

// View reads a table or store from outside the topology. It sees only what is
// committed, and only the partitions that its host runs. It is safe for concurrent use.
//
// A key is looked for in the partition of its hash. If the input was placed in another
// way, or a processor keeps other keys than those of its records, use Partition.
type View[K, V any] struct {
	host task.HostFuncs
	of   viewed[K, V]
	// only is null unless the view is of one partition.
	only maybe[int32]
}

// NewView returns a view of a part of the host's topology. It may be made before the
// host runs, and lasts as long. If there can be no such view, its methods say why.
func NewView[K, V any](host Host, of Viewable[K, V]) *View[K, V] {
	return &View[K, V]{host: task.FuncsOf(host), of: of.viewed()}
}

// Partition returns a view of one partition, in which all keys are looked for.
func (v *View[K, V]) Partition(partition int32) *View[K, V] {
	return &View[K, V]{v.host, v.of, some(partition)}
}

// Partitions returns how many there are on all instances together. A global table counts as one.
func (v *View[K, V]) Partitions() (int32, error) {
	if v.of.store == nil {
		return 0, errNoStore
	}
	n, err := v.host.Partitions(v.of.store)
	if err == nil && (v.only.v < 0 || v.only.v >= n) {
		err = fmt.Errorf("it has no partition %d", v.only.v)
	}
	return n, v.wrap(err)
}

func (v *View[K, V]) wrap(err error) error {
	if err != nil {
		return fmt.Errorf("querying the store %s: %w", v.of.store.Name, err)
	}
	return nil
}

func (v *View[K, V]) partitionOf(key K) (int32, error) {
	n, err := v.Partitions()
	if err != nil || v.only.ok {
		return v.only.v, err
	}
	keys := v.of.placing.or(v.of.keys).coder()
	k, err := encodeKey(keys, key)
	if err != nil {
		return 0, v.wrap(err)
	}
	return task.PartitionOf(placingOf(keys.serde, k), n), nil
}

// Owner returns the instance that has a key, as of the last rebalance. Every instance has all of a global table.
func (v *View[K, V]) Owner(key K) (Owner, error) {
	partition, err := v.partitionOf(key)
	if err != nil {
		return Owner{}, err
	}
	owner, err := v.host.Owner(v.of.store, partition)
	return Owner(owner), v.wrap(err)
}

// Get returns a key's value, if it has one.
func (v *View[K, V]) Get(key K) (value V, found bool, err error) {
	partition, err := v.partitionOf(key)
	if err != nil {
		return value, false, err
	}
	m, err := v.get(partition, key)
	return m.v, m.ok, v.wrap(err)
}

func (v *View[K, V]) get(partition int32, key K) (none maybe[V], _ error) {
	table, live, err := v.open(partition)
	if err != nil {
		return none, err
	}
	k, err := encodeKey(v.of.keys.coder(), key)
	if err != nil || !live(k) {
		return none, err
	}
	stored, err := table.Get(k)
	if err != nil {
		return none, err
	}
	return v.of.value(key, stored)
}

// open returns a partition, and the test that a row's key must pass not to have expired.
func (v *View[K, V]) open(partition int32) (table state.Reader, live func(key []byte) bool, err error) {
	if table, err = v.host.Table(v.of.store, partition); err != nil || v.of.expired == nil {
		return table, func([]byte) bool { return true }, err
	}
	now, err := storedStreamTime(table)
	return table, func(key []byte) bool {
		_, window := cutSpan(key)
		return window.end > v.of.expired(now)
	}, err
}

// All yields the entries of the host's partitions: one partition after another, each as it was at one
// commit and in the order of the keys' bytes. It ends with ErrNotReady on reaching one that is not ready.
func (v *View[K, V]) All() iter.Seq2[Entry[K, V], error] {
	return v.scanLocal(func(*coder[K]) (state.Range, error) {
		if v.of.expired != nil {
			return windowRows(), nil
		}
		return state.Range{}, nil
	})
}

// Range is All for the keys from one to another inclusive, compared as bytes. A nil key leaves its end open.
func (v *View[K, V]) Range(from, to K) iter.Seq2[Entry[K, V], error] {
	return v.scanLocal(func(keys *coder[K]) (state.Range, error) { return keyRange(keys, from, to) })
}

// Prefix is All for the keys whose bytes start with those of prefix.
func (v *View[K, V]) Prefix(prefix K) iter.Seq2[Entry[K, V], error] {
	return v.scanLocal(func(keys *coder[K]) (state.Range, error) { return prefixRange(keys, prefix) })
}

func (v *View[K, V]) scanLocal(bounds func(*coder[K]) (state.Range, error)) iter.Seq2[Entry[K, V], error] {
	return entries(func(yield func(K, V) bool) error {
		n, err := v.Partitions()
		if err != nil {
			return err
		}
		r, err := bounds(v.of.keys.coder())
		if err != nil {
			return v.wrap(err)
		}
		if v.only.ok {
			return v.scan(v.only.v, r, yield)
		}
		for partition, more := int32(0), true; partition < n && more; partition++ {
			err := v.scan(partition, r, func(key K, value V) bool {
				more = yield(key, value)
				return more
			})
			if err != nil && !errors.Is(err, ErrNotHere) {
				return err
			}
		}
		return nil
	})
}

func (v *View[K, V]) scan(partition int32, r state.Range, yield func(K, V) bool) error {
	table, live, err := v.open(partition)
	if err != nil {
		return v.wrap(err)
	}
	keys := v.of.keys()
	return v.wrap(scanDecoded(table, r, func(k, stored []byte) (key K, value maybe[V], err error) {
		if key, err = keys.Decode(k); err == nil && live(k) {
			value, err = v.of.value(key, stored)
		}
		return key, value, err
	}, yield))
}

// WindowsOf yields a key's windows or sessions that start from one time to another inclusive, in the order
// of their ends. A zero time leaves its end open. Windows that have expired are left out: see Windows.Retain.
func WindowsOf[K, V any](v *View[Windowed[K], V], key K, from, to time.Time) iter.Seq2[Entry[Windowed[K], V], error] {
	return entries(func(yield func(Windowed[K], V) bool) error {
		if !lifter[K]()(key).ok {
			return errNullKey
		}
		partition, err := v.partitionOf(Windowed[K]{Key: key})
		if err != nil {
			return err
		}
		keys, ok := v.of.keys().(windowKeys[K])
		if !ok {
			return v.wrap(errors.New("its keys are not in the order of windows, as those of a windowed aggregation, WindowStore or SessionStore are; use All"))
		}
		k, err := keys.Append(nil, Windowed[K]{Key: key})
		if err != nil {
			return v.wrap(err)
		}
		group, _ := cutSpan(k)
		first, last, lastEnd := from.UnixMilli(), lastMs(to), int64(math.MaxInt64)
		if v.of.sizeMs > 0 {
			lastEnd = last + v.of.sizeMs
		}
		return v.scan(partition, windowsEnding(group, first, lastEnd), func(w Windowed[K], value V) bool {
			start := w.Start.UnixMilli()
			return start < first || start > last || yield(w, value)
		})
	})
}
