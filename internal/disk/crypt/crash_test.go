package crypt_test

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

var seeds = flag.Uint64("seeds", 80, "how many seeds each seeded test runs")

// observer sits under the layer and sees every write, even those that fail or are
// lost. Knowing the plaintext, it recovers the keystream at every position.
type observer struct {
	disk.FS
	t *testing.T
	// plain is being written at pos.
	plain []byte
	pos   int64
	// seen gives the plaintext that each stretch of keystream has encrypted.
	seen map[stretch]stretch
}

type stretch [7]byte

// isUnlike wants most bytes to differ. A write that repeats bytes may span two generations,
// and one time in 256 a byte of the new keystream is that of the old by chance.
func (s stretch) isUnlike(other stretch) bool {
	differing := 0
	for i := range s {
		if s[i] != other[i] {
			differing++
		}
	}
	return differing >= 5
}

type observed struct {
	disk.File
	*observer
}

func (o *observer) Open(name string) (disk.File, error) {
	f, err := o.FS.Open(name)
	return observed{f, o}, err
}

func (o *observer) Create(name string) (disk.File, error) {
	f, err := o.FS.Create(name)
	return observed{f, o}, err
}

func (o observed) WriteAt(stored []byte, at int64) (int, error) {
	for i := 0; at >= crypt.HeaderBytes && i+len(stretch{}) <= len(stored); i++ {
		plain, key := stretch(o.plain[at-crypt.HeaderBytes-o.pos+int64(i):]), stretch(stored[i:])
		for j := range key {
			key[j] ^= plain[j]
		}
		if earlier, used := o.seen[key]; used && earlier.isUnlike(plain) {
			o.t.Fatalf("the keystream at %d is used again for other bytes", at+int64(i))
		}
		o.seen[key] = plain
	}
	return o.File.WriteAt(stored, at)
}

// story does to one file all that storage and the quorum do, and knows what it must hold.
type story struct {
	*observer
	rng  *rand.Rand
	sim  *simdisk.Disk
	fsys disk.FS
	name string
	// want is what the file begins with, of which the first synced bytes are durable.
	want   []byte
	synced int
}

func (s *story) noise() []byte {
	p := make([]byte, 8+s.rng.IntN(1<<s.rng.IntN(11)))
	for i := range p {
		p[i] = byte(s.rng.Uint32())
	}
	return p
}

func (s *story) with(call func(disk.File) error) error {
	f, err := s.fsys.Open(s.name)
	must(s.t, err)
	defer func() { _ = f.Close() }()
	return call(f)
}

func (s *story) write(p []byte, pos int) error {
	s.plain, s.pos = slices.Clone(p), int64(pos)
	err := writeAt(s.fsys, s.name, p, int64(pos))
	if !bytes.Equal(p, s.plain) {
		s.t.Fatal("the caller's buffer was changed")
	}
	return err
}

func (s *story) append() {
	p := s.noise()
	must(s.t, s.write(p, len(s.want)))
	s.want = append(s.want, p...)
}

func (s *story) cut(size int) {
	must(s.t, s.with(func(f disk.File) error { return f.Truncate(int64(size)) }))
	s.want, s.synced = s.want[:size], min(s.synced, size)
}

// failing has one of the next operations of a kind fail.
func (s *story) failing(kind simdisk.OpKind, among int, call func() error) error {
	fuse := 1 + s.rng.IntN(among)
	s.sim.SetHook(func(op simdisk.Op) error {
		if op.Kind == kind {
			if fuse--; fuse == 0 {
				return syscall.EIO
			}
		}
		return nil
	})
	defer s.sim.SetHook(nil)
	return call()
}

// restart keeps the part of the file that is sound, as recovery does.
func (s *story) restart(durable int) {
	s.FS = s.sim.Mount()
	s.fsys = over(s.observer)
	got, err := disk.ReadFile(s.fsys, s.name)
	must(s.t, err)
	sound := 0
	for sound < min(len(got), len(s.want)) && got[sound] == s.want[sound] {
		sound++
	}
	if sound < durable {
		s.t.Fatalf("%d bytes are left of %d", sound, durable)
	}
	if sound < len(s.want) {
		sound = max(sound-8, durable) // A checksum would not be taken in by noise that matches for a byte.
	}
	s.cut(sound)
}

func (s *story) step() {
	switch s.rng.IntN(16) {
	case 0:
		s.cut(s.rng.IntN(len(s.want) + 1))
	case 1:
		must(s.t, disk.WriteFile(s.fsys, s.name, nil))
		s.want, s.synced = nil, 0
	case 2: // The tail is replaced in place.
		p := s.noise()
		pos := max(len(s.want)-s.rng.IntN(len(p)), 0)
		must(s.t, s.write(p, pos))
		s.want, s.synced = append(s.want[:pos], p...), min(s.synced, pos)
	case 3: // A write is torn, in the header or after it, and others take its place.
		p := s.noise()
		if s.failing(simdisk.OpWrite, 2, func() error { return s.write(p, len(s.want)) }) == nil {
			s.want = append(s.want, p...)
		}
		if s.rng.IntN(2) == 0 {
			s.cut(len(s.want))
			return
		}
		p = slices.Concat(s.noise(), p)
		must(s.t, s.write(p, len(s.want)))
		s.want = append(s.want, p...)
	case 4: // The next process mends a failed sync by writing the bytes again.
		wantError(s.t, s.failing(simdisk.OpSync, 1, func() error { return s.with(disk.File.Sync) }), syscall.EIO)
		s.sim.Kill()
		s.restart(len(s.want))
		must(s.t, s.write(s.want[s.synced:], s.synced))
	case 5:
		s.sim.Kill()
		s.restart(len(s.want))
	case 6, 7:
		s.sim.PowerCut()
		s.restart(s.synced)
	case 8, 9, 10:
		must(s.t, s.with(disk.File.Sync))
		s.synced = len(s.want)
	case 11:
		must(s.t, s.fsys.Rename(s.name, s.name+"x"))
		must(s.t, s.fsys.SyncDir("/"))
		s.name += "x"
	default:
		s.append()
	}
}

func TestNoKeystreamIsReusedAndNoSyncedByteLost(t *testing.T) {
	for seed := range *seeds {
		s := &story{observer: &observer{t: t, seen: map[stretch]stretch{}}, rng: rand.New(rand.NewPCG(seed, 0)), sim: simdisk.New(seed), name: "/f"}
		must(t, disk.Replace(s.sim.Mount(), s.name, nil))
		s.restart(0)
		for range 100 {
			s.step()
			holds(t, s.fsys, s.name, s.want)
		}
		if len(s.seen) == 0 {
			t.Fatal("the observer saw nothing")
		}
	}
}

func TestARewrapSurvivesAFaultAtAnyOperation(t *testing.T) {
	text := bytes.Repeat([]byte("contents "), 200)
	for seed := range *seeds {
		sim, rng := simdisk.New(seed), rand.New(rand.NewPCG(seed, 0))
		fsys := over(sim.Mount(), "old")
		must(t, disk.MkdirAll(fsys, "/d/p"))
		_, err := fsys.Adopt("/d", ring("old"))
		must(t, err)
		files := []string{"/d/f", "/d/p/g"}
		for _, name := range files {
			must(t, disk.Replace(fsys, name, text))
		}
		must(t, sim.FlipBit("/d/f", rng.Int64N(2)*crypt.HeaderBytes/2+rng.Int64N(160), 1))
		for range 2 {
			fuse := 1 + rng.IntN(24)
			sim.SetHook(func(op simdisk.Op) error {
				if op.Kind.Mutates() {
					if fuse--; fuse == 0 {
						return syscall.EIO
					}
				}
				return nil
			})
			_, _ = over(sim.Mount(), "old", "new").Rewrap("/d")
			sim.SetHook(nil)
			[]func(){sim.PowerCut, sim.Kill}[rng.IntN(2)]()
			keys := []string{"old", "new"}
			if over(sim.Mount(), "new").Check("/d") == nil {
				keys = keys[1:]
			}
			for _, name := range files {
				holds(t, over(sim.Mount(), keys...), name, text)
			}
		}
		_, err = over(sim.Mount(), "old", "new").Rewrap("/d")
		must(t, err)
		sim.PowerCut()
		must(t, over(sim.Mount(), "new").Check("/d"))
		for _, name := range files {
			// Either copy of the header is enough.
			must(t, sim.FlipBit(name, int64(seed%2)*crypt.HeaderBytes/2, 1))
			holds(t, over(sim.Mount(), "new"), name, text)
		}
	}
}
