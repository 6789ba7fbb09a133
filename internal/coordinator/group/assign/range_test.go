package assign

import (
	"cmp"
	"maps"
	"slices"
	"testing"
)

func TestRangeCutsRunsInOrder(t *testing.T) {
	for seed := range uint64(500) {
		in, _ := arbitrary(seed, 10, 5, 25)
		for m := range in.members {
			in.members[m].Rack = ""
		}
		owners := in.owners(t, ranges(in.topics, in.members))
		for i, topic := range in.topics {
			subscribers := in.subscribers(i)
			key := func(m int) string { return cmp.Or(in.members[m].Instance, in.members[m].ID) } // "i" is before "m"
			slices.SortFunc(subscribers, func(a, b int) int { return cmp.Compare(key(a), key(b)) })
			next := int32(0)
			for place, m := range subscribers {
				size := int(topic.Partitions) / len(subscribers)
				if place < int(topic.Partitions)%len(subscribers) {
					size++
				}
				for range size {
					if got := owners[partition{i, next}]; got != m {
						t.Fatalf("seed %d: partition %d of topic %d went to %d, want %d", seed, next, i, got, m)
					}
					next++
				}
			}
		}
	}
}

func TestRangeGivesAStaticMemberItsPartitionsBack(t *testing.T) {
	for seed := range uint64(300) {
		in, _ := arbitrary(seed, 10, 5, 25)
		want := ranges(in.topics, in.members)
		for m := range in.members {
			if in.members[m].Instance != "" {
				in.members[m].ID, in.members[m].Current = newMember(99-m, nil).ID, nil
			}
		}
		if got := ranges(in.topics, in.members); !slices.EqualFunc(got, want, Assignment.Equal) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestRangeIsAsLocalAsEvenMatchingSharesAllow(t *testing.T) {
	for seed := range uint64(1500) {
		in, _ := arbitrary(seed, 4, 4, 5)
		owners := in.owners(t, ranges(in.topics, in.members))
		rackless := in.after(nil)
		for m := range rackless.members {
			rackless.members[m].Rack = ""
		}
		plain := in.owners(t, ranges(in.topics, rackless.members))
		for i, topic := range in.topics {
			subscribers := in.subscribers(i)
			if len(subscribers) == 0 {
				continue
			}
			cohort := slices.DeleteFunc(upTo(len(in.topics)), func(j int) bool {
				return in.topics[j].Partitions != topic.Partitions || !slices.Equal(in.subscribers(j), subscribers)
			})
			var partitions []partition
			for n := range topic.Partitions {
				partitions = append(partitions, partition{i, n})
				if owners[partition{i, n}] != owners[partition{cohort[0], n}] {
					t.Fatalf("seed %d: topics %d and %d differ at %d", seed, i, cohort[0], n)
				}
			}
			got, best, other := in.locality(cohort, partitions, owners), 0, maps.Clone(owners)
			in.everyWay(partitions, other, func() { best = max(best, in.locality(cohort, partitions, other)) })
			if got != best {
				t.Fatalf("seed %d: topic %d has %d local numbers, want %d", seed, i, got, best)
			}
			if in.locality(cohort, partitions, plain) == best &&
				slices.ContainsFunc(partitions, func(p partition) bool { return owners[p] != plain[p] }) {
				t.Fatalf("seed %d: topic %d gave up its runs for nothing", seed, i)
			}
		}
	}
}

// locality counts the numbers that are local in the whole cohort, or is -1 if the shares are uneven.
func (in input) locality(cohort []int, partitions []partition, owners map[partition]int) int {
	local, load := 0, make([]int, len(in.members))
	for _, p := range partitions {
		load[owners[p]]++
		if !slices.ContainsFunc(cohort, func(t int) bool { return !in.local(partition{t, p.number}, owners[p]) }) {
			local++
		}
	}
	subscribers := in.subscribers(cohort[0])
	for _, m := range subscribers {
		if extra := load[m] - len(partitions)/len(subscribers); extra < 0 || extra > 1 {
			return -1
		}
	}
	return local
}
