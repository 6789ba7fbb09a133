package streams

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
)

// UntilClosed holds back a windowed table's updates, in a store of this name, and passes on each
// window's final result once, after the window has closed. Rows that were deleted meanwhile,
// such as sessions that became part of longer ones, are never passed on.
//
// Only records move stream time, so a partition's last windows wait until a later record reaches
// the aggregation. With the write cache on, results come at the next commit after that.
// t must be a windowed aggregation, or come from one through Filter and MapTable.
// A join finds the results for as long as the aggregation keeps their windows: see Windows.Retain.
func UntilClosed[K, V any](t Table[Windowed[K], V], name string) Table[Windowed[K], V] {
	topology, source := t.out.topology, t.windows
	if source == nil {
		topology.shape().Failf("UntilClosed %s cannot tell when windows close; it must follow a windowed aggregation, with only Filter and MapTable between", name)
		return t
	}
	out := newPort[change[Windowed[K], V]](topology, "until closed", name, t.out.node)
	store := topology.shape().AddStore(graph.Store{Name: name})
	out.node.Stores = []*graph.Store{store}
	values := t.values.need(topology, out.node)
	open := func(k *task.Task) *pendingWindows[Windowed[K], V] {
		return &pendingWindows[Windowed[K], V]{endIndex: newEndIndex(k, k.Store(store)), keys: t.keys.coder(), values: values.coder()}
	}
	pendingOf := func(k *task.Task) *pendingWindows[Windowed[K], V] {
		return task.Once(k, out.node, func() *pendingWindows[Windowed[K], V] {
			p := open(k)
			p.emit = out.emitter(k)
			return p
		})
	}
	t.out.feed(func(k *task.Task) func(change[Windowed[K], V]) error { return pendingOf(k).hold })
	source.closings.feed(func(k *task.Task) func(int64) error {
		p := pendingOf(k)
		return func(closed int64) error { return p.take(closed, math.MaxInt, p.release) }
	})
	return Table[Windowed[K], V]{out: out, keys: t.keys, values: values, windows: source, lookup: func(k *task.Task) func(Windowed[K]) (row[V], error) {
		p, lookup := open(k), t.lookup(k)
		return func(key Windowed[K]) (row[V], error) {
			if final, err := p.isReleased(source, key); err != nil || !final {
				return row[V]{ms: task.NoTime}, err
			}
			return lookup(key)
		}
	}}
}

// pendingWindows is the last update of each open window. Its store is an endIndex and nothing else. A value is
// the update's headers, as appendPendingHeaders writes them, and then a row.
type pendingWindows[K, V any] struct {
	*endIndex
	keys   *coder[K]
	values *coder[V]
	emit   func(change[K, V]) error
	value  []byte
}

func (p *pendingWindows[K, V]) hold(c change[K, V]) error {
	key, err := p.keys.encode(some(c.key))
	if err != nil {
		return err
	}
	stored, err := encodeRow(p.values, c.after, c.ms)
	if err != nil {
		return err
	}
	if stored != nil {
		p.value = append(appendPendingHeaders(p.value[:0], c.headers), stored...)
		stored = p.value
	}
	if err := p.task.Fits(len(key) + len(stored)); err != nil {
		return fmt.Errorf("holding a window's result: %w", err)
	}
	p.put(key, stored)
	return nil
}

func (p *pendingWindows[K, V]) release(rowKey, value []byte) error {
	headers, stored, headersErr := cutPendingHeaders(value)
	final, rowErr := decodeRow(p.values, stored)
	key, keyErr := p.keys.decode(rowKey)
	if err := errors.Join(headersErr, rowErr, keyErr); err != nil {
		return fmt.Errorf("a window's stored result is %w; if its serde has changed, give the step a new name or reset the application", err)
	}
	return p.task.Apart(rowKey, stored[rowTimeBytes:], func() error {
		return p.emit(change[K, V]{key: key.v, after: final.maybe, ms: final.ms, headers: headers})
	})
}

// isReleased reports whether a window is closed, and its result no longer waits here.
func (p *pendingWindows[K, V]) isReleased(source *windowSource, key K) (bool, error) {
	rowKey, err := p.keys.encode(some(key))
	if err != nil {
		return false, err
	}
	now, err := source.streamTime(p.task)
	if _, window := cutSpan(rowKey); err != nil || window.end > source.closed(now) {
		return false, err
	}
	waiting, err := p.store.Get(p.entry(rowKey))
	return waiting == nil, err
}

// appendPendingHeaders writes their number, and each one's key and value after its length. All numbers are varints, and -1 is a null.
func appendPendingHeaders(dst []byte, headers []Header) []byte {
	dst = kbin.AppendVarint(dst, int32(len(headers)))
	for _, h := range headers {
		dst = kbin.AppendVarintBytes(kbin.AppendVarintString(dst, h.Key), h.Value)
	}
	return dst
}

func cutPendingHeaders(data []byte) (headers []Header, rest []byte, _ error) {
	r := kbin.Reader{Src: data}
	for n := r.Varint(); n > 0 && r.Ok(); n-- {
		headers = append(headers, Header{Key: r.VarintString(), Value: bytes.Clone(r.VarintBytes())})
	}
	if !r.Ok() {
		return nil, nil, errors.New("cut short in its headers")
	}
	return headers, r.Src, nil
}
