package metadata

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestASnapshotRebuildsItsImage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawHistory(t, func(m *Image) {
			data, err := m.EncodeSnapshot()
			if err != nil {
				t.Fatal(err)
			}
			rebuilt, err := DecodeSnapshot(data)
			if err != nil {
				t.Fatal(err)
			}
			if got, want := describe(rebuilt), describe(m); got != want {
				t.Fatalf("rebuilt\n%s\nwant\n%s", got, want)
			}
			if again, _ := rebuilt.EncodeSnapshot(); !bytes.Equal(again, data) {
				t.Fatal("equal images gave different bytes")
			}
		})
	})
}

func TestApplyLeavesOldImagesAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		was := map[*Image]string{}
		drawHistory(t, func(m *Image) { was[m] = describe(m) })
		for m, want := range was {
			if got := describe(m); got != want {
				t.Fatalf("an image became\n%s\nfrom\n%s", got, want)
			}
		}
	})
}

func TestTopicsFromStartsAtAnyName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawHistory(t, func(m *Image) {
			first := rapid.StringMatching(`[-ab._c]{0,5}`).Draw(t, "first")
			var got, want []string
			for topic := range m.TopicsFrom(first) {
				got = append(got, topic.Name)
			}
			m.byID.Root().Walk(func(_ []byte, topic *Topic) (stop bool) {
				if topic.Name >= first {
					want = append(want, topic.Name)
				}
				return false
			})
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Fatalf("from %q: got %q, want %q", first, got, want)
			}
		})
	})
}

func TestIDsRoundTripAndAvoidReservedForms(t *testing.T) {
	reserved, likeAFlag, good := ID{15: 1}, ID{0xf8}, ID{1, 2, 3}
	id, err := NewID(bytes.NewReader(slices.Concat(reserved[:], likeAFlag[:], good[:])))
	if parsed, parseErr := ParseID(id.String()); err != nil || parseErr != nil || parsed != good {
		t.Errorf("drew %s (%v), and parsed %s (%v), want %s", id, err, parsed, parseErr, good)
	}
	if _, err := NewID(bytes.NewReader(nil)); err == nil {
		t.Error("drew an id from no randomness")
	}
	for _, bad := range []string{"", "AAAA", good.String() + "AA", "!" + good.String()[1:]} {
		if _, err := ParseID(bad); err == nil {
			t.Errorf("parsed %q", bad)
		}
	}
}
