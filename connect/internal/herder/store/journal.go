// Package store holds the configs and statuses of a Connect cluster, in the records that Kafka Connect uses.
//
// # Contract
//
// [Configs] and [Statuses] are what the records of a [Journal] add up to. They change only through Apply, so a writer
// sees its write after the journal's ReadToEnd. A record that makes no sense is logged and skipped, and one of an unknown
// kind is ignored. All methods are safe for concurrent use. The maps and slices within what they return must not be changed.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Journal is a compacted topic, or its stand-in.
type Journal interface {
	// ReadToEnd returns once all that was written before has been applied.
	ReadToEnd(context.Context) error
	Write(context.Context, ...*kgo.Record) error
	Close()
}

// Memory returns a journal that keeps nothing, and applies each record as it is written.
func Memory(apply func(*kgo.Record)) Journal { return &memory{apply: apply} }

type memory struct {
	apply func(*kgo.Record)
	mu    sync.Mutex
	next  int64
}

func (*memory) ReadToEnd(context.Context) error { return nil }
func (*memory) Close()                          {}

func (m *memory) Write(_ context.Context, records ...*kgo.Record) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range records {
		r.Offset = m.next
		m.next++
		m.apply(r)
	}
	return nil
}

// Signal wakes all who wait for a change. The zero Signal is ready for use.
type Signal struct {
	mu sync.Mutex
	c  chan struct{}
}

// Changed returns a channel that the next Notify closes. Take it before looking at the state.
func (s *Signal) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.c == nil {
		s.c = make(chan struct{})
	}
	return s.c
}

// Notify announces a change.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.c != nil {
		close(s.c)
		s.c = nil
	}
}

var (
	errKey = errors.New("its key is malformed")
	// errValue stands in for the decoder's error, which may quote a secret.
	errValue = errors.New("its value is not the JSON that its key calls for")
)

func record[V any](key string, value V) *kgo.Record {
	encoded, _ := json.Marshal(value) //nolint:errchkjson // The values are strings, numbers, and maps and structs of them.
	return &kgo.Record{Key: []byte(key), Value: encoded}
}

func tombstone(key string) *kgo.Record { return &kgo.Record{Key: []byte(key)} }

func decode[V any](b []byte) (value V, _ error) {
	if json.Unmarshal(b, &value) != nil {
		return value, errValue
	}
	return value, nil
}

func taskKey(connector string, task int) string { return connector + "-" + strconv.Itoa(task) }

func parseTaskKey(key string) (connector string, task int, _ error) {
	i := strings.LastIndexByte(key, '-')
	task, err := strconv.Atoi(key[i+1:])
	if i < 0 || err != nil {
		return "", 0, errKey
	}
	return key[:i], task, nil
}
