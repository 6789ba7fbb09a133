package streamstest

import (
	"bytes"
	"fmt"
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
)

// In writes to a topic that the topology reads. The topic's Partition function places its records,
// or else the hash of the key. Those with a null key go to the partitions in turn.
type In[K, V any] struct {
	driver  *Driver
	topic   streams.Topic[K, V]
	keyless int32
}

// Input returns the way into a topic, and fails the test if the topology does not read it.
func Input[K, V any](d *Driver, topic streams.Topic[K, V]) *In[K, V] {
	d.tb.Helper()
	d.named([]string{topic.Name})
	if d.topics[topic.Name] == nil {
		d.must(fmt.Errorf("%s is an internal topic, which only the topology writes", topic.Name))
	}
	return &In[K, V]{driver: d, topic: topic}
}

// Send writes a record with the time of the driver's clock. A nil is a null.
func (in *In[K, V]) Send(key K, value V) {
	in.driver.tb.Helper()
	in.SendRecord(streams.Record[K, V]{Key: key, Value: value})
}

// SendAt writes a record with a timestamp. It does not move the clock.
func (in *In[K, V]) SendAt(key K, value V, at time.Time) {
	in.driver.tb.Helper()
	in.SendRecord(streams.Record[K, V]{Key: key, Value: value, Time: at})
}

// SendRecord writes a record that may have headers and nulls. A zero Time is that of the driver's clock.
func (in *In[K, V]) SendRecord(r streams.Record[K, V]) {
	d := in.driver
	d.tb.Helper()
	key, err := encode(in.topic.Key, r.Key, r.NullKey)
	d.must(err)
	value, err := encode(in.topic.Value, r.Value, r.NullValue)
	d.must(err)
	raw := &kgo.Record{Key: key, Value: value, Timestamp: r.Time, Headers: r.Headers}
	if in.topic.Partition == nil {
		raw.Partition = in.choose(key)
	} else {
		raw.Partition = in.topic.Partition(r.Key, r.Value, in.partitions())
	}
	d.must(in.send(raw))
}

// SendRaw writes bytes that need not fit the topic's serdes. The hash of the key places them.
func (in *In[K, V]) SendRaw(key, value []byte) {
	in.driver.tb.Helper()
	in.driver.must(in.send(&kgo.Record{Key: bytes.Clone(key), Value: bytes.Clone(value), Partition: in.choose(key)}))
}

func (in *In[K, V]) partitions() int32 { return int32(len(in.driver.topics[in.topic.Name].ends)) }

func (in *In[K, V]) choose(key []byte) int32 {
	if key != nil {
		return task.PartitionOf(key, in.partitions())
	}
	in.keyless++
	return (in.keyless - 1) % in.partitions()
}

func (in *In[K, V]) send(r *kgo.Record) error {
	if r.Partition < 0 || r.Partition >= in.partitions() {
		return fmt.Errorf("the topic %s has no partition %d", in.topic.Name, r.Partition)
	}
	if r.Timestamp.IsZero() {
		r.Timestamp = in.driver.now
	}
	r.Topic, r.Timestamp = in.topic.Name, time.UnixMilli(r.Timestamp.UnixMilli())
	in.driver.write(r)
	return in.driver.settle()
}

func encode[T any](s serde.Serde[T], v T, null bool) ([]byte, error) {
	switch value := reflect.ValueOf(&v).Elem(); value.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		null = null || value.IsNil()
	default:
	}
	if null {
		return nil, nil
	}
	data, err := s.Append(nil, v)
	return append([]byte{}, data...), err
}

// Out reads what the topology has written to a topic. Each Out starts at the beginning.
type Out[K, V any] struct {
	driver *Driver
	topic  streams.Topic[K, V]
	next   int
}

// Output returns a reader of a topic, and fails the test if the topology does not write it.
func Output[K, V any](d *Driver, topic streams.Topic[K, V]) *Out[K, V] {
	d.tb.Helper()
	if t := d.topics[topic.Name]; t == nil || !t.output {
		d.must(fmt.Errorf("the topology does not write %s", topic.Name))
	}
	return &Out[K, V]{driver: d, topic: topic}
}

// Records returns those since the last call, of all partitions, in the order of their writing.
func (out *Out[K, V]) Records() (records []streams.Record[K, V]) {
	d := out.driver
	d.tb.Helper()
	for written := d.topics[out.topic.Name].written; out.next < len(written); out.next++ {
		raw := written[out.next]
		r := streams.Record[K, V]{Time: raw.Timestamp, Headers: raw.Headers, NullKey: raw.Key == nil, NullValue: raw.Value == nil}
		d.must(decode(out.topic.Key, raw.Key, &r.Key))
		d.must(decode(out.topic.Value, raw.Value, &r.Value))
		records = append(records, r)
	}
	return records
}

func decode[T any](s serde.Serde[T], data []byte, into *T) (err error) {
	if data == nil {
		return nil
	}
	if *into, err = s.Decode(data); err != nil {
		return fmt.Errorf("the output %q is not a %s: %w", data, reflect.TypeFor[T](), err)
	}
	return nil
}
