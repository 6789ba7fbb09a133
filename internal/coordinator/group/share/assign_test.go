package share

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/metadata"
)

func upTo[T int | int32](n int) (out []T) {
	for i := range n {
		out = append(out, T(i))
	}
	return out
}

func isEven(counts []int) bool {
	return slices.Min(counts) > 0 && slices.Max(counts)-slices.Min(counts) <= 1
}

func TestAssignmentsAreEvenAndStayPut(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	var current []assign.Assignment
	for round := range 500 {
		size, partitions, readers := 1+dice.IntN(9), assign.Assignment{}, map[metadata.ID][]int{}
		for topic := range 1 + dice.IntN(4) {
			id := metadata.ID{byte(topic)}
			partitions[id], readers[id] = upTo[int32](1+dice.IntN(12)), upTo[int](size)
		}
		current = assignSimply(partitions, readers, append(current, make([]assign.Assignment, size)...)[:size])
		totals := make([]int, size)
		for id, indexes := range partitions {
			perMember, perPartition := make([]int, size), make([]int, len(indexes))
			for m, a := range current {
				perMember[m], totals[m] = len(a[id]), totals[m]+len(a[id])
				for _, index := range a[id] {
					perPartition[index]++
				}
			}
			if !isEven(perMember) || !isEven(perPartition) {
				t.Fatalf("round %d: members have %v partitions, and partitions %v members", round, perMember, perPartition)
			}
		}
		if again := assignSimply(partitions, readers, current); !isEven(totals) || !slices.EqualFunc(again, current, assign.Assignment.Equal) {
			t.Fatalf("round %d: totals of %v, and %v became %v", round, totals, current, again)
		}
	}
}

func TestANewMemberTakesOnlyItsShare(t *testing.T) {
	id := metadata.ID{1}
	var before []assign.Assignment
	for size := 1; size < 20; size++ {
		after := assignSimply(assign.Assignment{id: upTo[int32](7)}, map[metadata.ID][]int{id: upTo[int](size)}, append(before, nil))
		for m := range before {
			if gained := without(after[m], before[m]); len(gained) > 0 {
				t.Fatalf("with %d members, member %d moved to %v", size, m, gained[id])
			}
		}
		before = after
	}
}
