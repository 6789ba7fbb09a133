package assign

import "slices"

// racks says which partitions are local to which members. It knows only the racks
// that members are in.
type racks struct {
	count    int
	ofMember []int   // a rack, or none
	setOf    []int   // by partition: an index into sets
	sets     [][]int // each sorted; the first is empty
	rackless bool    // whether some member has no rack
	known    lists
}

func newRacks(g *group) racks {
	r := racks{ofMember: make([]int, len(g.members)), setOf: make([]int, len(g.owner))}
	r.intern(nil)
	numbers := map[string]int{}
	for m, member := range g.members {
		if member.Rack == "" {
			r.ofMember[m], r.rackless = none, true
			continue
		}
		if _, ok := numbers[member.Rack]; !ok {
			numbers[member.Rack] = len(numbers)
		}
		r.ofMember[m] = numbers[member.Rack]
	}
	r.count = len(numbers)
	var set []int
	for t, topic := range g.topics {
		if r.count == 0 || topic.Racks == nil {
			continue
		}
		for i := range topic.Partitions {
			set = set[:0]
			for _, name := range topic.Racks(i) {
				if rack, ok := numbers[name]; ok {
					set = append(set, rack)
				}
			}
			slices.Sort(set)
			r.setOf[g.first[t]+int(i)] = r.intern(slices.Compact(set))
		}
	}
	return r
}

func (r *racks) intern(set []int) int {
	n := r.known.number(set)
	if n == len(r.sets) {
		r.sets = append(r.sets, slices.Clone(set))
	}
	return n
}

// preferred returns the racks of a set, or none if it is local to every member alike.
func (r *racks) preferred(set int) []int {
	if !r.rackless && len(r.sets[set]) == r.count {
		return nil
	}
	return r.sets[set]
}

// miss is 0 if the member is in a preferred rack of the set, and otherwise 1.
func (r *racks) miss(set, member int) int {
	if slices.Contains(r.preferred(set), r.ofMember[member]) {
		return 0
	}
	return 1
}
