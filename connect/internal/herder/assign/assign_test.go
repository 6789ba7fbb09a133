package assign

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func owners(shares map[string][]Job) map[Job][]string {
	all := map[Job][]string{}
	for member, jobs := range shares {
		for _, j := range jobs {
			all[j] = append(all[j], member)
		}
	}
	return all
}

// round checks what must hold of every round.
func round(t *testing.T, rng *rand.Rand, jobs []Job, claims map[string][]Job) map[string][]Job {
	t.Helper()
	shares, claimed := Round(jobs, claims), owners(claims)
	for j, members := range owners(shares) {
		if len(members) > 1 || !slices.Contains(jobs, j) || len(claimed[j]) > 0 && !slices.Equal(claimed[j], members) {
			t.Fatalf("%v went to %v while %v claimed it", j, members, claimed[j])
		}
	}
	jobs = slices.Clone(jobs)
	rng.Shuffle(len(jobs), reflect.Swapper(jobs))
	if again := Round(jobs, claims); !reflect.DeepEqual(again, shares) {
		t.Fatalf("the order of the jobs turned %v into %v", shares, again)
	}
	return shares
}

// counts returns how many of the chosen jobs each member has, in order.
func counts(shares map[string][]Job, chosen func(Job) bool) (all []int) {
	for _, jobs := range shares {
		all = append(all, len(slices.DeleteFunc(slices.Clone(jobs), func(j Job) bool { return !chosen(j) })))
	}
	slices.Sort(all)
	return all
}

func checkBalance(t *testing.T, jobs []Job, before, after map[string][]Job) {
	t.Helper()
	owner := owners(after)
	for _, connectors := range []bool{true, false} {
		kind := func(j Job) bool { return (j.Task == Itself) == connectors && slices.Contains(jobs, j) }
		had, has := counts(before, kind), counts(after, kind)
		if has[len(has)-1]-has[0] > 1 {
			t.Fatalf("the members have %v", has)
		}
		// Pairing the counts in order gives the least that any balanced result moves.
		needed, moved := 0, 0
		for i := range had {
			needed += max(had[i]-has[i], 0)
		}
		for j, was := range owners(before) {
			if kind(j) && owner[j][0] != was[0] {
				moved++
			}
		}
		if moved != needed {
			t.Fatalf("%d jobs moved to get from %v to %v", moved, had, has)
		}
	}
}

func TestTwoRoundsBalanceWithTheFewestMoves(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng, tasks, claims := rand.New(rand.NewPCG(seed, 0)), map[string]int{}, map[string][]Job{}
			for range 25 {
				for range 1 + rng.IntN(3) {
					tasks[fmt.Sprint("c", rng.IntN(5))] = rng.IntN(9) - 1
				}
				delete(claims, fmt.Sprint("m", rng.IntN(8)))
				if member := fmt.Sprint("m", rng.IntN(5)); claims[member] == nil {
					claims[member] = nil
				}
				var jobs []Job
				for _, name := range slices.Sorted(maps.Keys(tasks)) {
					for task := Itself; task < tasks[name]; task++ {
						jobs = append(jobs, Job{name, task})
					}
				}
				settled := round(t, rng, jobs, round(t, rng, jobs, claims))
				if len(owners(settled)) != len(jobs) || !reflect.DeepEqual(Round(jobs, settled), settled) {
					t.Fatalf("two rounds did not settle %v: %v", jobs, settled)
				}
				checkBalance(t, jobs, claims, settled)
				claims = settled
			}
		})
	}
}

func TestAJobThatTwoClaimGoesToNeither(t *testing.T) {
	jobs := []Job{{"c", 0}}
	if shares := Round(jobs, map[string][]Job{"a": jobs, "b": jobs, "c": nil}); len(owners(shares)) > 0 {
		t.Fatal(shares)
	}
}

func TestEachConnectorSpreads(t *testing.T) {
	jobs := []Job{{"x", 0}, {"x", 1}, {"y", 0}, {"y", 1}}
	shares := Round(jobs, Round(jobs, map[string][]Job{"a": jobs, "b": nil}))
	if got := counts(shares, func(j Job) bool { return j.Connector == "x" }); !slices.Equal(got, []int{1, 1}) {
		t.Fatal(shares)
	}
}
