package assign

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/metadata"
)

// input is what an assignor is given.
type input struct {
	topics  []Topic
	members []Member
}

type partition struct {
	topic  int
	number int32
}

func newTopic(i, partitions int) Topic {
	return Topic{ID: metadata.ID{1, byte(i), byte(i >> 8)}, Name: fmt.Sprint("t", i), Partitions: int32(partitions)}
}

func newMember(i int, topics []int) Member {
	return Member{ID: fmt.Sprintf("m%05d", i), Topics: topics}
}

// even is a group whose members all subscribe to all topics.
func even(members, topics, partitions int) input {
	var in input
	for i := range topics {
		in.topics = append(in.topics, newTopic(i, partitions))
	}
	all := upTo(topics)
	for i := range members {
		in.members = append(in.members, newMember(i, all))
	}
	return in
}

// withRacks puts members in racks at random, and each partition in so many.
func (in input) withRacks(r *rand.Rand, racks []string, replicas int) input {
	for t := range in.topics {
		table := make([][]string, in.topics[t].Partitions)
		for p := range table {
			for range replicas {
				table[p] = append(table[p], racks[r.IntN(len(racks))])
			}
		}
		in.topics[t].Racks = func(p int32) []string { return table[p] }
	}
	for m := range in.members {
		in.members[m].Rack = racks[r.IntN(len(racks))]
	}
	return in
}

// mixed gives the members so many subscriptions, each to about half of the topics.
func (in input) mixed(r *rand.Rand, subscriptions int) input {
	for m := range in.members {
		if m < subscriptions {
			in.members[m].Topics = slices.DeleteFunc(upTo(len(in.topics)), func(int) bool { return r.IntN(2) == 0 })
		} else {
			in.members[m].Topics = in.members[m%subscriptions].Topics
		}
	}
	return in
}

// arbitrary draws a group of at most these sizes. Its members hold partitions at
// random, some of which are gone or not theirs to have; no two hold the same.
func arbitrary(seed uint64, members, topics, partitions int) (input, *rand.Rand) {
	r := rand.New(rand.NewPCG(seed, 1))
	in := even(1+r.IntN(members), 1+r.IntN(topics), 0)
	for t := range in.topics {
		in.topics[t].Partitions = r.Int32N(int32(partitions) + 1)
	}
	if r.IntN(3) > 0 {
		in = in.mixed(r, 1+r.IntN(members))
	}
	if r.IntN(3) > 0 {
		in = in.withRacks(r, []string{"a", "b", "c", ""}[:2+r.IntN(3)], 1+r.IntN(3))
	}
	for m := range in.members {
		in.members[m].Current = Assignment{}
		if r.IntN(4) == 0 {
			in.members[m].Instance = fmt.Sprint("i", members-m)
		}
	}
	holders := r.IntN(len(in.members) + 1)
	for _, t := range append(slices.Clone(in.topics), newTopic(999, 0)) {
		for p := int32(-1); p <= t.Partitions; p++ {
			if holders > 0 && r.IntN(5) > 0 {
				current := in.members[r.IntN(holders)].Current
				current[t.ID] = append(current[t.ID], p)
			}
		}
	}
	return in, r
}

// after returns the group with the result as its members' current assignments.
func (in input) after(result []Assignment) input {
	in.members = slices.Clone(in.members)
	for m := range result {
		in.members[m].Current = result[m]
	}
	return in
}

func (in input) subscribers(topic int) []int {
	return slices.DeleteFunc(upTo(len(in.members)), func(m int) bool { return !slices.Contains(in.members[m].Topics, topic) })
}

func (in input) local(p partition, m int) bool {
	racks, rack := in.topics[p.topic].Racks, in.members[m].Rack
	return racks != nil && rack != "" && slices.Contains(racks(p.number), rack)
}

// owners checks that every subscribed partition has one owner, a subscriber, and returns them.
func (in input) owners(t *testing.T, result []Assignment) map[partition]int {
	t.Helper()
	index, wanted, want := map[metadata.ID]int{}, map[int]bool{}, 0
	for i, topic := range in.topics {
		index[topic.ID] = i
	}
	owners := map[partition]int{}
	for m, member := range in.members {
		for _, topic := range member.Topics {
			if !wanted[topic] {
				wanted[topic], want = true, want+int(in.topics[topic].Partitions)
			}
		}
		for id, numbers := range result[m] {
			topic, ok := index[id]
			if !ok || !slices.Contains(member.Topics, topic) || len(numbers) == 0 || !slices.IsSorted(numbers) {
				t.Fatalf("member %d has %v of topic %v", m, numbers, id)
			}
			for _, n := range numbers {
				if _, taken := owners[partition{topic, n}]; taken || n < 0 || n >= in.topics[topic].Partitions {
					t.Fatalf("member %d has partition %d of topic %d, which is taken or unknown", m, n, topic)
				}
				owners[partition{topic, n}] = m
			}
		}
	}
	if len(owners) != want || len(result) != len(in.members) {
		t.Fatalf("%d partitions went to %d members, want %d to %d", len(owners), len(result), want, len(in.members))
	}
	return owners
}

func TestByName(t *testing.T) {
	for name, want := range map[string]bool{"uniform": true, "range": true, "Range": false, "": false} {
		if a, ok := ByName(name); ok != want || (a != nil) != want {
			t.Errorf("ByName(%q) found = %v", name, ok)
		}
	}
}

func TestEqual(t *testing.T) {
	a := Assignment{{1}: {0, 1}}
	if !a.Equal(Assignment{{1}: {0, 1}}) || !Assignment(nil).Equal(Assignment{}) {
		t.Error("equal assignments differ")
	}
	for _, b := range []Assignment{nil, {{1}: {0}}, {{2}: {0, 1}}, {{1}: {0, 1}, {2}: {0}}} {
		if a.Equal(b) || b.Equal(a) {
			t.Errorf("%v equals %v", a, b)
		}
	}
}

func TestAssignorsArePureAndDoNotFlap(t *testing.T) {
	for _, name := range []string{"uniform", "range"} {
		assign, _ := ByName(name)
		if len(assign(nil, nil))+len(assign(even(0, 2, 2).topics, nil)) != 0 {
			t.Errorf("%s assigned to nobody", name)
		}
		for seed := range uint64(500) {
			in, r := arbitrary(seed, 20, 8, 30)
			in.members[r.IntN(len(in.members))].Current = maps.Clone(in.members[0].Current) // claimed twice
			given := fmt.Sprint(in.members)
			result := assign(in.topics, in.members)
			in.owners(t, result)
			if fmt.Sprint(in.members) != given {
				t.Fatalf("%s, seed %d: the members were changed", name, seed)
			}
			order := r.Perm(len(in.members))
			var shuffled []Member
			for _, m := range order {
				shuffled = append(shuffled, in.members[m])
			}
			for i, a := range assign(in.topics, shuffled) {
				if !a.Equal(result[order[i]]) {
					t.Fatalf("%s, seed %d: the order of the members matters", name, seed)
				}
			}
			for m, a := range assign(in.topics, in.after(result).members) {
				if reflect.ValueOf(a).Pointer() != reflect.ValueOf(result[m]).Pointer() {
					t.Fatalf("%s, seed %d: member %d had %v and got another map, %v", name, seed, m, result[m], a)
				}
			}
		}
	}
}
