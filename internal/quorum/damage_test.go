package quorum

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestATornTailIsCut(t *testing.T) {
	withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
		r.commit("kept")
		before := len(r.file())
		r.commit("torn")
		whole := r.file()
		starts := frameStarts(whole)
		entryEnd := int(starts[len(starts)-1])
		for size := before + 1; size < entryEnd; size++ {
			// The file may have grown further than its contents reached.
			for _, zeros := range []int{0, 600} {
				r.setFile(slices.Concat(whole[:size], make([]byte, zeros)))
				r.reopensWith("kept")
				if !strings.Contains(r.logged.String(), "torn tail") {
					t.Fatalf("cutting at %d logged %q", size, &r.logged)
				}
				r.commit("next")
				r.reopensWith("kept", "next")
			}
		}
	})
}

func TestAFlippedBitRefusesToOpen(t *testing.T) {
	for _, snapshotBytes := range []int64{1, math.MaxInt64} {
		withQuorum(t, snapshotBytes, func(t *testing.T, r *rig) {
			r.commit("a", "b")
			r.reopensWith("a", "b")
			r.commit("c")
			r.close()
			r.disk.PowerCut()
			sound := r.file()
			starts := frameStarts(sound)
			for pos := range int64(len(sound)) {
				for bit := range uint(8) {
					must(t, r.disk.FlipBit(testWAL, pos, bit))
					damaged := r.file()
					switch err := r.open(); {
					case err == nil && pos >= starts[len(starts)-1]:
						// Nothing vouches for the last hard state, and nothing is lost with it.
						r.reopensWith("a", "b", "c")
					case err == nil || !strings.Contains(err.Error(), testWAL+" is damaged at byte"):
						t.Fatalf("bit %d of byte %d: got %v", bit, pos, err)
					case !bytes.Equal(r.file(), damaged):
						t.Fatalf("bit %d of byte %d: the file was changed", bit, pos)
					}
					r.setFile(sound)
				}
			}
		})
	}
}

func TestACleanStopVouchesForTheLastEntry(t *testing.T) {
	withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
		for range 20 {
			r.commit("a")
			r.close()
			before := r.file()
			r.disk.PowerCut()
			if !bytes.Equal(r.file(), before) {
				t.Fatal("a power cut changed the file of a closed quorum")
			}
			must(t, r.open())
		}
	})
}

func TestAFileThatMakesNoSenseIsRefused(t *testing.T) {
	withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
		r.commit("a", "b")
		sound := r.file()
		starts := frameStarts(sound)
		last := len(starts) - 1
		for name, data := range map[string][]byte{
			"empty":                  {},
			"no hard state":          sound[:starts[2]],
			"a newer kind of frame":  frame{kind: 99}.appendTo(slices.Clone(sound)),
			"a commit with no entry": frame{kind: kindHardState, payload: sound[starts[last]+frameHeaderBytes:]}.appendTo(slices.Clone(sound[:starts[last-1]])),
		} {
			r.setFile(data)
			if err := r.open(); err == nil || !strings.Contains(err.Error(), "damaged") || !bytes.Equal(r.file(), data) {
				t.Errorf("%s: got %v, or the file was changed", name, err)
			}
		}
	})
}
