package streams

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams/internal/graph"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
)

// Topic is a Kafka topic and the types in it.
type Topic[K, V any] struct {
	Name  string
	Key   serde.Serde[K]
	Value serde.Serde[V]
	// Time gives the event time of a record that is read. The default is the record's timestamp.
	// One far in the future closes its partition's windows until then, so bound what you do not trust.
	Time func(Record[K, V]) time.Time
	// Partition places a record that is written. The default is that of Kafka's Java
	// producer: the murmur2 hash of the key, and partitions in turn for null keys.
	Partition func(key K, value V, partitions int32) int32
}

// NewTopic returns a topic with the default times and partitions.
func NewTopic[K, V any](name string, key serde.Serde[K], value serde.Serde[V]) Topic[K, V] {
	return Topic[K, V]{Name: name, Key: key, Value: value}
}

func (topic Topic[K, V]) declare(t *Topology) *graph.Topic {
	if topic.Name == "" || topic.Key == nil || topic.Value == nil {
		t.shape().Failf("the topic %q needs a name, a key serde and a value serde", topic.Name)
	}
	return &graph.Topic{Name: topic.Name}
}

// NewStream reads a topic as a stream of events.
func NewStream[K, V any](t *Topology, topic Topic[K, V]) Stream[K, V] {
	return read(t, topic.declare(t), known(topic.Key), known(topic.Value), topic.Time)
}

func read[K, V any](t *Topology, topic *graph.Topic, keys codec[K], values codec[V], timeOf func(Record[K, V]) time.Time) Stream[K, V] {
	out := newPort[event[K, V]](t, "read", "")
	out.node.Reads = topic
	t.program().SetSource(topic, func(t *task.Task) task.Source {
		return &source[K, V]{keys: keys.coder(), values: values.coder(), timeOf: timeOf, emit: out.emitter(t)}
	})
	return Stream[K, V]{out: out, keys: keys, values: values}
}

type source[K, V any] struct {
	keys   *coder[K]
	values *coder[V]
	timeOf func(Record[K, V]) time.Time
	emit   func(event[K, V]) error
	head   event[K, V]
}

func (s *source[K, V]) Decode(r *kgo.Record) (_ int64, err error) {
	s.head.ms, s.head.headers = r.Timestamp.UnixMilli(), r.Headers
	if s.head.key, err = s.keys.decode(r.Key); err != nil {
		return 0, fmt.Errorf("its key is %w", err)
	}
	if s.head.value, err = s.values.decode(r.Value); err != nil {
		return 0, fmt.Errorf("its value is %w", err)
	}
	if s.timeOf != nil {
		s.head.ms = s.timeOf(s.head.record()).UnixMilli()
	}
	return s.head.ms, nil
}

func (s *source[K, V]) Run() error { return s.emit(s.head) }

// To writes the stream to a topic, which must exist.
func (s Stream[K, V]) To(topic Topic[K, V]) {
	write(s, s.sink(topic.declare(s.out.topology)), known(topic.Key), known(topic.Value), topic.Partition)
}

func (s Stream[K, V]) sink(topic *graph.Topic) *graph.Node {
	node := s.out.topology.shape().Add("write", "", s.out.node)
	node.Writes = topic
	return node
}

func write[K, V any](s Stream[K, V], node *graph.Node, keys codec[K], values codec[V], place func(K, V, int32) int32) {
	s.out.feed(func(t *task.Task) func(event[K, V]) error {
		sink, keys, values := t.Sink(node.Writes), keys.coder(), values.coder()
		part, _ := keys.serde.(placer)
		return func(e event[K, V]) error {
			key, err := keys.encode(e.key)
			if err != nil {
				return err
			}
			value, err := values.encode(e.value)
			if err != nil {
				return err
			}
			var partition int32
			switch {
			case place != nil:
				if partition = place(e.key.v, e.value.v, sink.Partitions()); partition < 0 || partition >= sink.Partitions() {
					return fmt.Errorf("the topic %s has no partition %d", node.Writes.Name, partition)
				}
			case part != nil && key != nil:
				partition = sink.Choose(part.placing(key), len(value))
			default:
				partition = sink.Choose(key, len(value))
			}
			return sink.Send(partition, key, value, e.ms, e.headers)
		}
	})
}

// Repartition passes the stream through an internal topic, so that records of one key meet in one
// task. With 0 partitions the topic gets as many as those that it is joined with, or else as its input.
//
// Steps that need it repartition by themselves. Call it to share one topic among several of
// them, to choose the parallelism, or if the input topic is not partitioned by its keys.
func (s Stream[K, V]) Repartition(name string, partitions int32) Stream[K, V] {
	t := s.out.topology
	if err := graph.CheckName(name); err != nil {
		t.shape().Failf("Repartition: %w", err)
	} else if partitions < 0 {
		t.shape().Failf("Repartition %s cannot have %d partitions", name, partitions)
	}
	node := s.sink(&graph.Topic{Name: name + "-repartition", Internal: true, Partitions: partitions})
	keys, values := s.keys.need(t, node), s.values.need(t, node)
	write(s, node, keys, values, nil)
	return read(t, node.Writes, keys, values, nil)
}

// byKey returns the stream with the records of each key in one task. A join passes
// the keys of its other side, since both must hash the same bytes.
func (s Stream[K, V]) byKey(name string, like codec[K]) Stream[K, V] {
	if !s.rekeyed {
		return s
	}
	s.keys = like.or(s.keys)
	return s.Repartition(name, 0)
}
