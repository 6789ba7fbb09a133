// Package objectstest has an object store in memory, with the faults of a real
// one, and the test of the contract that every store must pass.
package objectstest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

// ErrFault is the cause of every failure that Faults brings about.
var ErrFault = errors.New("the object store is out of order")

// Faults says how the store misbehaves. Shares are from 0 to 1.
type Faults struct {
	// Down fails every call at once.
	Down bool
	// Hang holds every call until its context ends or the faults change.
	Hang bool
	// Delay is added to every call, and up to Jitter more.
	Delay, Jitter time.Duration
	// Refused is the share of calls that fail without effect.
	Refused float64
	// Unanswered is the share of puts and deletes that take effect and then fail.
	Unanswered float64
	// Late is the share of puts that fail, and take effect up to LateBy afterwards.
	Late   float64
	LateBy time.Duration
	// Damaged is the share of gets that return a flipped bit.
	Damaged float64
}

// Calls counts the calls made of a store, and the bytes that they read.
type Calls struct {
	Puts, Gets, Stats, Deletes, Lists int
	GotBytes                          int64
}

// Store is an objects.Store in memory. It starts no goroutine.
type Store struct {
	mu      sync.Mutex
	objects map[string][]byte
	late    []latePut
	faults  Faults
	changed chan struct{} // Closed when faults is replaced.
	random  *rand.Rand
	calls   Calls
}

type latePut struct {
	name string
	data []byte
	at   time.Time
}

// New returns an empty store without faults. Call it inside the synctest bubble that uses it.
func New() *Store { return NewSeeded(0) }

// NewSeeded is New with a seed for the faults.
func NewSeeded(seed uint64) *Store {
	return &Store{objects: map[string][]byte{}, changed: make(chan struct{}), random: rand.New(rand.NewPCG(seed, 0))}
}

// SetFaults replaces the faults. The zero value heals the store.
func (s *Store) SetFaults(f Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = f
	close(s.changed)
	s.changed = make(chan struct{})
}

// Calls returns the counts so far.
func (s *Store) Calls() Calls {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

// Names returns the names of all objects, sorted, whatever the faults.
func (s *Store) Names() []string {
	s.lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.objects))
}

// Bytes returns a copy of an object, or nil, whatever the faults.
func (s *Store) Bytes(name string) []byte {
	s.lock()
	defer s.mu.Unlock()
	return slices.Clone(s.objects[name])
}

// Set replaces an object, or with nil removes it, whatever the faults.
func (s *Store) Set(name string, data []byte) {
	s.lock()
	defer s.mu.Unlock()
	if s.objects[name] = slices.Clone(data); data == nil {
		delete(s.objects, name)
	}
}

// lock also lands the late puts that are due.
func (s *Store) lock() {
	s.mu.Lock()
	s.late = slices.DeleteFunc(s.late, func(p latePut) bool {
		due := !p.at.After(time.Now())
		if due {
			s.objects[p.name] = p.data
		}
		return due
	})
}

func (s *Store) chance(share float64) bool { return share > 0 && s.random.Float64() < share }

func (s *Store) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit) + 1))
}

// call counts a call, waits as the faults say, and runs effect under the lock.
func (s *Store) call(ctx context.Context, count *int, effect func() error) error {
	s.mu.Lock()
	*count++
	for s.faults.Hang && ctx.Err() == nil {
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
	delay := s.faults.Delay + s.upTo(s.faults.Jitter)
	s.mu.Unlock()
	if delay > 0 {
		sleep.For(ctx, delay)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.lock()
	defer s.mu.Unlock()
	if s.faults.Down || s.chance(s.faults.Refused) {
		return ErrFault
	}
	return effect()
}

func (s *Store) answer() error {
	if s.chance(s.faults.Unanswered) {
		return ErrFault
	}
	return nil
}

func (s *Store) find(name string) ([]byte, error) {
	data, ok := s.objects[name]
	if !ok {
		return nil, fmt.Errorf("object %s: %w", name, fs.ErrNotExist)
	}
	return data, nil
}

// Put implements objects.Store.
func (s *Store) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := objects.CheckName(name); err != nil {
		return err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(body, 0, size), data); err != nil {
		return err
	}
	return s.call(ctx, &s.calls.Puts, func() error {
		if s.chance(s.faults.Late) {
			s.late = append(s.late, latePut{name, data, time.Now().Add(s.upTo(s.faults.LateBy))})
			return ErrFault
		}
		s.objects[name] = data
		return s.answer()
	})
}

// Get implements objects.Store.
func (s *Store) Get(ctx context.Context, name string, offset int64, dst []byte) error {
	if len(dst) == 0 {
		return nil
	}
	return s.call(ctx, &s.calls.Gets, func() error {
		data, err := s.find(name)
		if err != nil {
			return err
		}
		if offset < 0 || offset > int64(len(data)-len(dst)) {
			return objects.RangeError(name, offset, len(dst))
		}
		s.calls.GotBytes += int64(copy(dst, data[offset:]))
		if s.chance(s.faults.Damaged) {
			dst[s.random.IntN(len(dst))] ^= 1 << s.random.IntN(8)
		}
		return nil
	})
}

// Stat implements objects.Store.
func (s *Store) Stat(ctx context.Context, name string) (size int64, err error) {
	err = s.call(ctx, &s.calls.Stats, func() error {
		data, err := s.find(name)
		size = int64(len(data))
		return err
	})
	return size, err
}

// Delete implements objects.Store.
func (s *Store) Delete(ctx context.Context, names ...string) error {
	return s.call(ctx, &s.calls.Deletes, func() error {
		for _, name := range names {
			delete(s.objects, name)
		}
		return s.answer()
	})
}

// List implements objects.Store.
func (s *Store) List(ctx context.Context, prefix string, each func(name string) error) error {
	if err := s.call(ctx, &s.calls.Lists, func() error { return nil }); err != nil {
		return err
	}
	for _, name := range s.Names() {
		if strings.HasPrefix(name, prefix) {
			if err := each(name); err != nil {
				return err
			}
		}
	}
	return nil
}
