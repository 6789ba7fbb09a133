package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/connect/internal/topiclog"
	"github.com/klamm-io/klamm/internal/partitioner"
)

// store holds source offsets as Kafka does: ["connector",{partition}] is the key, and the offset the value.
type store struct {
	// Either log or path is set.
	log   *topiclog.Log
	topic string
	path  string
	// writing keeps the file's versions in order, and guards its lock.
	writing  sync.Mutex
	lock     io.Closer
	released bool

	mu      sync.Mutex
	entries map[storeKey]entry
}

// storeKey is the meaning of a key, whose partition is canonical JSON.
type storeKey struct{ connector, partition string }

type entry struct {
	// key is spelled as its writer had it. A nil value is a tombstone.
	key, value []byte
	at         time.Time
}

func keyOf(connector string, partition connect.Fields) storeKey {
	return storeKey{connector, string(convert.MarshalFields(partition))}
}

func parseKey(key []byte) (storeKey, error) {
	var parts []json.RawMessage
	var connector string
	if json.Unmarshal(key, &parts) != nil || len(parts) != 2 || json.Unmarshal(parts[0], &connector) != nil {
		return storeKey{}, fmt.Errorf(`the key %.100q is not ["connector",{partition}]`, key)
	}
	partition, err := convert.UnmarshalFields(parts[1])
	return keyOf(connector, partition), err
}

func (r *Runner) openTopicStore(ctx context.Context, name string, role settings.Role, cfg connect.Config) (*store, error) {
	options, err := r.worker.ClientOptions(role, cfg)
	if err != nil {
		return nil, err
	}
	s, spec := &store{topic: name, entries: map[storeKey]entry{}}, topiclog.Spec(r.worker.OffsetTopic)
	if spec.Name = name; r.worker.GroupID == "" {
		spec.Partitions, spec.Replicas = -1, -1
	}
	s.log, err = topiclog.Open(ctx, topiclog.Config{Topic: spec, Options: options, Logger: r.logger, Apply: func(record *kgo.Record) {
		if err := s.apply(record); err != nil {
			r.logger.Warn("passing over a record that is no offset", "topic", name, "partition", record.Partition, "offset", record.Offset, "error", err)
		}
	}})
	return s, err
}

func (s *store) apply(r *kgo.Record) error {
	key, err := parseKey(r.Key)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// Two spellings of a key may lie in different partitions, and then only their times give their order.
	if old, ok := s.entries[key]; !ok || bytes.Equal(old.key, r.Key) || !r.Timestamp.Before(old.at) {
		s.entries[key] = entry{bytes.Clone(r.Key), bytes.Clone(r.Value), r.Timestamp}
	}
	return nil
}

// records keeps to the spelling that a key already has, so that the new value lands after the old and compacts it away.
func (s *store) records(connector string, positions []connect.Position) []*kgo.Record {
	name, _ := json.Marshal(connector)
	records := make([]*kgo.Record, len(positions))
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, p := range positions {
		key := keyOf(connector, p.Partition)
		r := &kgo.Record{Topic: s.topic, Partition: partitioner.Any, Key: s.entries[key].key}
		if r.Key == nil {
			r.Key = fmt.Appendf(nil, "[%s,%s]", name, key.partition)
		}
		if p.Offset != nil {
			r.Value = convert.MarshalFields(p.Offset)
		}
		records[i] = r
	}
	return records
}

func (s *store) write(ctx context.Context, connector string, positions []connect.Position) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.log == nil {
		return s.writeFile(s.records(connector, positions))
	}
	return s.log.Write(ctx, s.records(connector, positions)...)
}

func (s *store) refresh(ctx context.Context) error {
	if s.log == nil {
		return nil
	}
	return s.log.ReadToEnd(ctx)
}

func (s *store) close() {
	if s.log != nil {
		s.log.Close()
		return
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	s.released = true
	_ = s.lock.Close() // It holds no data.
}

// offsets is where one connector's offsets are: in own, or failing that in the worker's store, which may be the same.
type offsets struct {
	connector   string
	own, shared *store
}

// openOffsets returns them as they are now. They must be closed.
func (r *Runner) openOffsets(ctx context.Context, connector string, cfg connect.Config) (_ *offsets, err error) {
	o := &offsets{connector, r.store, r.store}
	name := cfg["offsets.storage.topic"]
	elsewhere := cfg["producer.override.bootstrap.servers"] != "" || r.worker.Raw["producer.bootstrap.servers"] != ""
	if name == "" && elsewhere && r.worker.ExactlyOnce {
		name = r.store.topic // A transaction cannot span clusters.
	}
	if name != "" && (elsewhere || name != r.store.topic) {
		if o.own, err = r.openTopicStore(ctx, name, settings.Producer, cfg); err != nil {
			return nil, err
		}
		err = o.own.refresh(ctx)
	}
	if err == nil {
		err = o.shared.refresh(ctx)
	}
	if err != nil {
		o.close()
		return nil, err
	}
	return o, nil
}

func (o *offsets) close() {
	if o.own != o.shared {
		o.own.close()
	}
}

// snapshot returns the connector's values, by canonical partition.
func (o *offsets) snapshot() map[string][]byte {
	values := map[string][]byte{}
	for _, s := range []*store{o.shared, o.own} {
		s.mu.Lock()
		for key, e := range s.entries {
			if key.connector == o.connector && e.value != nil {
				values[key.partition] = e.value
			}
		}
		s.mu.Unlock()
	}
	return values
}

func parseOffset(partition string, value []byte) (connect.Fields, error) {
	if value == nil {
		return nil, nil
	}
	offset, err := convert.UnmarshalFields(value)
	if err != nil {
		return nil, fmt.Errorf("the stored offset of %s cannot be read, so alter or reset it: %w", partition, err)
	}
	return offset, nil
}

func (o *offsets) list() ([]Offset, error) {
	values, all := o.snapshot(), []Offset{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		partition, err := convert.UnmarshalFields([]byte(key))
		if err != nil {
			return nil, err
		}
		offset, err := parseOffset(key, values[key])
		if err != nil {
			return nil, err
		}
		all = append(all, Offset{partition, offset})
	}
	return all, nil
}

// alter writes to the shared store first, since an offset that stayed there would show through a tombstone in the other.
func (o *offsets) alter(ctx context.Context, positions []connect.Position) error {
	for _, s := range slices.Compact([]*store{o.shared, o.own}) {
		if err := s.write(ctx, o.connector, positions); err != nil {
			return err
		}
	}
	return nil
}
