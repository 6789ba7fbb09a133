package quorum

import (
	"math"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

// exhaust proposes ever smaller entries until none fits, and returns those that did.
func (r *rig) exhaust() (accepted []string) {
	r.t.Helper()
	for size := 2 * reserveBytes; size > 0; {
		entry := strings.Repeat("x", size)
		switch err := r.propose(entry); {
		case err == nil:
			accepted = append(accepted, entry)
		case disk.IsFull(err) && r.quorum.Err() == nil:
			size /= 2
		default:
			r.t.Fatalf("got %v and %v, want a full disk and a live quorum", err, r.quorum.Err())
		}
	}
	return accepted
}

func TestAFullDiskRefusesProposalsAndRecovers(t *testing.T) {
	for _, snapshotBytes := range []int64{1, math.MaxInt64} {
		withQuorum(t, snapshotBytes, func(_ *testing.T, r *rig) {
			r.disk.SetCapacity(r.disk.Used())
			r.commit("small")
			want := []string{"small"}
			for range 3 {
				want = append(want, r.exhaust()...)
				r.disk.PowerCut()
				r.reopensWith(want...)
				r.commit("registration")
				want = append(want, "registration")
			}
			r.disk.SetCapacity(simdisk.DefaultCapacity)
			large := strings.Repeat("x", 2*reserveBytes)
			r.commit(large)
			r.reopensWith(append(want, large)...)
		})
	}
}

func TestASnapshotNeverGivesUpTheReserve(t *testing.T) {
	withQuorum(t, 1, func(_ *testing.T, r *rig) {
		r.commit("a")
		// There is room for a snapshot, and whatever is freed is taken at once.
		r.disk.SetCapacity(r.disk.Used() + 1000)
		r.disk.SetHook(func(simdisk.Op) error {
			r.disk.SetCapacity(r.disk.Used() + 1000)
			return nil
		})
		r.commit("b", strings.Repeat("c", 100_000))
	})
}
