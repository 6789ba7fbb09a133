package quorum

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestEachProposerHearsOfItsOwnEntry(t *testing.T) {
	withQuorum(t, 200, func(t *testing.T, r *rig) {
		var proposing sync.WaitGroup
		for i := range 60 {
			proposing.Go(func() {
				entry := []string{fmt.Sprint(i), "skip"}[i%2]
				if applied, err := r.quorum.Propose(t.Context(), []byte(entry)); err != nil || applied != (entry != "skip") {
					t.Errorf("proposing %q: %v, %v", entry, applied, err)
				}
			})
		}
		proposing.Wait()
		if len(r.state.entries) != 30 {
			t.Errorf("%d entries were applied, want 30", len(r.state.entries))
		}
		r.reopensWith(r.state.entries...)
	})
}

func TestSnapshotsBoundTheFile(t *testing.T) {
	withQuorum(t, 500, func(t *testing.T, r *rig) {
		r.commit("first")
		for range 200 {
			_, err := r.quorum.Propose(t.Context(), []byte("skip"))
			must(t, err)
		}
		r.close()
		if size := len(r.file()); size > 700 {
			t.Errorf("the file has %d bytes", size)
		}
		if open := r.disk.OpenFiles(); open != 0 {
			t.Errorf("%d files are still open", open)
		}
		r.reopensWith("first")
	})
}

func TestAnAbandonedProposalMayStillCommit(t *testing.T) {
	withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
		r.disk.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSync {
				time.Sleep(time.Minute)
			}
			return nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := r.quorum.Propose(ctx, []byte("slow")); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want a time-out", err)
		}
		r.commit("next")
		r.disk.SetHook(nil)
		r.reopensWith("slow", "next")
	})
}

func TestAnIdleLeaderStaysAndWritesNothing(t *testing.T) {
	withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
		before := r.file()
		time.Sleep(time.Minute)
		if !slices.Equal(r.file(), before) {
			t.Error("the file changed")
		}
		r.commit("a")
	})
}

func TestTheEndOfAQuorumIsReported(t *testing.T) {
	withQuorum(t, math.MaxInt64, func(t *testing.T, r *rig) {
		must(t, r.quorum.Err())
		r.close()
		if err := r.propose("late"); !errors.Is(err, ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
		r.reopensWith()
		err := r.propose("poison")
		synctest.Wait()
		if !errors.Is(err, errPoison) || !errors.Is(r.quorum.Err(), errPoison) {
			t.Errorf("after a state machine's error: %v and %v", err, r.quorum.Err())
		}
		if err := r.open(); !errors.Is(err, errPoison) {
			t.Errorf("replaying a bad entry: %v", err)
		}
	})
}
