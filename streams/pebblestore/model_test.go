package pebblestore

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/klamm-io/klamm/streams/internal/state"
)

type contents map[string][]byte

// modelled is a store with what it must hold: now, and at each offset that it has committed.
type modelled struct {
	id      state.ID
	table   state.Table
	store   *state.Store
	now     contents
	commits map[int64]contents
}

type simulation struct {
	*testing.T
	rng *rand.Rand
	// fs is nil for the engine in memory.
	fs     *vfs.MemFS
	db     state.DB
	stores []*modelled
	offset int64
	// lent has what Get has returned, each with a copy.
	lent [][2][]byte
}

func TestStoreFollowsItsModel(t *testing.T) {
	for _, engine := range []string{"memory", "pebble"} {
		for seed := range uint64(8) {
			t.Run(fmt.Sprint(engine, seed), func(t *testing.T) {
				s := &simulation{T: t, rng: rand.New(rand.NewPCG(seed, 1)), db: state.NewMemory()}
				if engine == "pebble" {
					s.fs = vfs.NewCrashableMem()
					s.open()
				}
				for _, id := range []state.ID{{Store: "a"}, {Store: "a", Partition: 1}, {Store: "ab"}} {
					s.stores = append(s.stores, &modelled{id: id, commits: map[int64]contents{0: {}}})
				}
				s.attach(s.stores...)
				for range 4000 {
					s.step(s.stores[s.rng.IntN(len(s.stores))])
				}
				for _, pair := range s.lent {
					if !bytes.Equal(pair[0], pair[1]) {
						t.Fatalf("a value from Get has changed from %q to %q", pair[1], pair[0])
					}
				}
				must(t, s.db.Close())
			})
		}
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (s *simulation) open() {
	d, err := open("state", settings{fs: s.fs, cacheBytes: []int64{0, 16 << 10, 1 << 20}[s.rng.IntN(3)]})
	must(s, err)
	s.db = d
}

// attach makes new stores, whose tables must be just what their checkpoints say.
func (s *simulation) attach(stores ...*modelled) {
	for _, m := range stores {
		var err error
		m.table, err = s.db.Table(m.id)
		must(s, err)
		at := m.table.Checkpoint()
		if at != checkpoint(at.Offset) || m.commits[at.Offset] == nil || s.db.Checkpoints()[m.id] != at {
			s.Fatalf("%v is at %v, which it never committed", m.id, at)
		}
		m.store, m.now = state.NewStore(m.table), maps.Clone(m.commits[at.Offset])
		s.scan(m.table, m.now, state.Range{}, func() bool { return true })
	}
}

func checkpoint(offset int64) state.Checkpoint {
	return state.Checkpoint{TopicID: [16]byte{15: byte(offset)}, Offset: offset, WholeMs: 1000 * offset}
}

func (s *simulation) key() []byte {
	key := make([]byte, min(s.rng.IntN(8), 3))
	for i := range key {
		key[i] = "\x00abc\xff"[s.rng.IntN(5)]
	}
	return key
}

func (s *simulation) span() (r state.Range) {
	if s.rng.IntN(3) > 0 {
		r.From = s.key()
	}
	switch s.rng.IntN(3) {
	case 0:
		r.To = s.key()
	case 1:
		r = state.Prefix(r.From)
	}
	r.Reverse = s.rng.IntN(3) == 0
	return r
}

func (s *simulation) step(m *modelled) {
	switch n := s.rng.IntN(1000); {
	case n < 450:
		s.put(m)
	case n < 650:
		key := s.key()
		got, err := m.store.Get(key)
		must(s, err)
		if want := m.now[string(key)]; !bytes.Equal(got, want) || (got == nil) != (want == nil) {
			s.Fatalf("Get(%q) = %#v, want %#v", key, got, want)
		}
		s.lent = append(s.lent, [2][]byte{got, bytes.Clone(got)})
	case n < 930:
		s.scanAndWrite(m, 2)
	case n < 970:
		s.commit(m)
	case n < 990:
		// A commit in the middle of a table's scan is not seen.
		s.scan(m.table, m.commits[m.table.Checkpoint().Offset], s.span(), func() bool {
			if s.rng.IntN(20) == 0 {
				s.commit(m)
			}
			return true
		})
	case n < 992:
		must(s, s.db.Drop(m.id))
		if s.attach(m); len(m.now) > 0 {
			s.Fatal("a dropped table has come back")
		}
	case n < 994 || s.fs == nil:
		s.attach(m)
	default:
		s.disturb()
	}
}

func (s *simulation) put(m *modelled) {
	key := s.key()
	if s.rng.IntN(3) == 0 {
		m.store.Put(key, nil)
		delete(m.now, string(key))
		return
	}
	value := bytes.Repeat([]byte{byte(s.rng.Uint32())}, []int{0, 1, 8, 128, 129, 3000}[s.rng.IntN(6)])
	m.store.Put(key, value)
	m.now[string(key)] = bytes.Clone(value)
	clear(key)
	clear(value)
}

func (s *simulation) commit(m *modelled) {
	logged := maps.Clone(m.commits[m.table.Checkpoint().Offset])
	for key, value := range m.store.Changes() {
		if logged[string(key)] = value; value == nil {
			delete(logged, string(key))
		}
	}
	if !maps.EqualFunc(logged, m.now, bytes.Equal) {
		s.Fatal("the changes do not lead to what the store holds")
	}
	s.offset++
	m.commits[s.offset] = logged
	must(s, m.store.Commit(checkpoint(s.offset)))
}

func (s *simulation) scanAndWrite(m *modelled, depth int) {
	limit := 1 << s.rng.IntN(8)
	s.scan(m.store, m.now, s.span(), func() bool {
		if n := s.rng.IntN(40); n < 8 {
			s.put(m)
		} else if n == 8 && depth > 0 {
			s.scanAndWrite(m, depth-1)
		}
		limit--
		return limit > 0
	})
}

func (s *simulation) scan(from state.Reader, model contents, r state.Range, each func() bool) {
	model = maps.Clone(model)
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool {
		return key < string(r.From) || r.To != nil && key >= string(r.To)
	})
	if r.Reverse {
		slices.Reverse(want)
	}
	going := true
	must(s, from.Scan(r, func(key, value []byte) bool {
		if !going || len(want) == 0 {
			s.Fatalf("the scan of %v goes on with %q", r, key)
		}
		going = each()
		if string(key) != want[0] || value == nil || !bytes.Equal(value, model[want[0]]) {
			s.Fatalf("the scan of %v yields %q=%.8q, want %q=%.8q", r, key, value, want[0], model[want[0]])
		}
		want = want[1:]
		return going
	}))
	if going && len(want) > 0 {
		s.Fatalf("the scan of %v misses %q", r, want)
	}
}

// disturb flushes, restarts or crashes the database. Only a crash may lose commits, and none that was synced.
func (s *simulation) disturb() {
	d, _ := s.db.(*db)
	before, next, lossless := d.Checkpoints(), s.fs, true
	switch s.rng.IntN(4) {
	case 0:
		must(s, d.pebble.Flush())
		return
	case 1:
		d.sync()
		next = s.fs.CrashClone(vfs.CrashCloneCfg{})
	case 2:
		// The clone draws a number for each block that a background write has reached, so it has its own source.
		rng := rand.New(rand.NewPCG(s.rng.Uint64(), 2))
		next, lossless = s.fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * s.rng.IntN(3), RNG: rng}), false
	}
	must(s, d.Close())
	s.fs = next
	s.open()
	s.attach(s.stores...)
	if after := s.db.Checkpoints(); s.db.Instance() != d.Instance() || lossless && !maps.Equal(before, after) {
		s.Fatalf("instance %s at %v has come back as %s at %v", d.Instance(), before, s.db.Instance(), after)
	}
}
