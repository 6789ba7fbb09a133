package quorum

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

// harms returns what single faults make of a file. Nil stands for its removal.
func harms(sound []byte) map[string][]byte {
	const sector = 512
	harmed := map[string][]byte{"removal": nil}
	for pos := range sound {
		flipped := slices.Clone(sound)
		flipped[pos] ^= 1 << (pos % 8)
		harmed[fmt.Sprint("flip at ", pos)] = flipped
		harmed[fmt.Sprint("cut at ", pos)] = sound[:pos]
		if pos%sector == 0 {
			zeroed := slices.Clone(sound)
			clear(zeroed[pos:min(pos+sector, len(sound))])
			harmed[fmt.Sprint("zeros at ", pos)] = zeroed
		}
	}
	return harmed
}

// withStoppedLog runs a test on logs of two lives, with and without snapshots.
func withStoppedLog(t *testing.T, test func(r *rig, sound []byte, entries []string)) {
	t.Helper()
	for _, snapshotBytes := range []int64{1, math.MaxInt64} {
		withQuorum(t, snapshotBytes, func(_ *testing.T, r *rig) {
			entries := []string{"a", strings.Repeat("b", 300), "c"}
			r.commit(entries[:2]...)
			r.reopensWith(entries[:2]...)
			r.commit(entries[2])
			r.close()
			r.disk.PowerCut()
			test(r, r.file(), entries)
		})
	}
}

func TestAnyFaultInOneCopyLosesNothing(t *testing.T) {
	withStoppedLog(t, func(r *rig, sound []byte, entries []string) {
		starts := frameStarts(sound)
		for name, harmed := range harms(sound) {
			for _, paths := range [][2]string{{testWAL, testCopy}, {testCopy, testWAL}} {
				r.set(paths[0], harmed)
				r.set(paths[1], sound)
				r.reopensWith(entries...)
				// A crash too can keep the hard states after the last entry from the second copy.
				likeCrash := paths[0] == testCopy && strings.HasPrefix(string(harmed), string(sound[:starts[len(starts)-2]]))
				if !likeCrash && !strings.Contains(r.logged.String(), "file="+paths[0]+" position=") {
					r.t.Fatalf("%s of %s logged %q", name, paths[0], &r.logged)
				}
				r.set(paths[1], nil)
				r.reopensWith(entries...)
			}
		}
	})
}

func (r *rig) refuses(name string, first, second []byte) {
	r.t.Helper()
	r.set(testWAL, first)
	r.set(testCopy, second)
	before := r.files()
	if err := r.open(); err == nil || !strings.Contains(err.Error(), "restore the whole data directory") || !maps.Equal(r.files(), before) {
		r.t.Fatalf("%s: got %v, or a file was changed", name, err)
	}
}

func TestTheSameFaultInBothCopiesIsRefused(t *testing.T) {
	withStoppedLog(t, func(r *rig, sound []byte, _ []string) {
		harmed := harms(sound)
		// These leave what the directory once was, so only its other files can tell.
		delete(harmed, "removal")
		for _, start := range frameStarts(sound)[4:] {
			delete(harmed, fmt.Sprint("cut at ", start))
		}
		for name, data := range harmed {
			r.refuses(name, data, data)
		}
	})
}

func TestADamagedCopyExposesAShortenedOne(t *testing.T) {
	withQuorum(t, math.MaxInt64, func(_ *testing.T, r *rig) {
		short := r.file()
		r.commit("a")
		r.close()
		damaged := r.file()
		damaged[0]++
		r.refuses("first", short, damaged)
		r.refuses("second", damaged, short)
	})
}

func TestATornTailIsCutQuietly(t *testing.T) {
	withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
		r.commit("kept")
		before := r.file()
		r.commit("torn")
		whole := r.file()
		entryEnd := int(frameStarts(whole)[len(frameStarts(before))+1])
		check := func(first, second []byte, want ...string) {
			r.set(testWAL, first)
			r.set(testCopy, second)
			r.reopensWith(want...)
			if r.logged.Len() > 0 {
				t.Fatalf("copies of %d and %d bytes logged %q", len(first), len(second), &r.logged)
			}
			r.commit("next")
			r.set(testWAL, nil)
			r.reopensWith(append(want, "next")...)
		}
		for size := len(before); size < entryEnd-1; size++ {
			// The file may have grown further than its contents reached.
			for _, zeros := range []int{0, 600} {
				torn := slices.Concat(whole[:size], make([]byte, zeros))
				check(torn, before, "kept")
				check(whole, torn, "kept", "torn")
			}
		}
		// A crash has torn the first, and the second has lost its end.
		r.set(testWAL, whole[:len(before)+5])
		r.set(testCopy, before[:len(before)-5])
		r.reopensWith("kept")
	})
}

func TestALostCopyDoesNotStopAStartOnAFullDisk(t *testing.T) {
	for _, paths := range [][2]string{{testWAL, testCopy}, {testCopy, testWAL}} {
		withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
			r.commit("a")
			r.close()
			must(t, r.disk.FlipBit(paths[0], 30, 0))
			r.disk.SetCapacity(r.disk.Used())
			r.reopensWith("a")
			if strings.Contains(r.logged.String(), "only one copy") {
				t.Errorf("the damaged copy's space was not used: %s", &r.logged)
			}

			r.set(paths[0], nil)
			r.disk.SetCapacity(r.disk.Used())
			r.reopensWith("a")
			r.commit("b")
			if !strings.Contains(r.logged.String(), "only one copy") {
				t.Errorf("logged %q", &r.logged)
			}
			r.disk.SetCapacity(simdisk.DefaultCapacity)
			r.commit("c")
			r.set(paths[1], nil)
			r.reopensWith("a", "b", "c")
		})
	}
}

func TestAFileThatMakesNoSenseIsRefused(t *testing.T) {
	withQuorum(t, math.MaxInt64, func(_ *testing.T, r *rig) {
		r.commit("a", "b")
		r.close()
		sound := r.file()
		starts := frameStarts(sound)
		for name, data := range map[string][]byte{
			"a newer kind of frame":  frame{kind: 99}.appendTo(slices.Clone(sound)),
			"a commit with no entry": frame{kind: kindHardState, payload: sound[starts[len(starts)-1]+frameHeaderBytes:]}.appendTo(slices.Clone(sound[:starts[4]])),
		} {
			r.refuses(name, data, data)
		}
		foreign := append(frame{kind: kindIdentity, payload: []byte("stranger")}.appendTo(nil), sound[starts[1]:]...)
		r.refuses("another node's copy", sound, foreign)
	})
}
