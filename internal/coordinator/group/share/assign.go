package share

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/internal/coordinator/group/assign"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	assignorName = "simple"
	nobody       = -1
)

// assignSimply returns an assignment for each member, given their current ones and the positions of each topic's readers.
//
// A topic with more readers than partitions gives each reader one, and any other
// gives each partition one reader. Either way the shares differ by at most one,
// and only what must move for that does. The odd partitions of different topics go to different members.
func assignSimply(partitions assign.Assignment, readers map[metadata.ID][]int, current []assign.Assignment) []assign.Assignment {
	out, odd := make([]assign.Assignment, len(current)), make([]int, len(current))
	for i := range out {
		out[i] = assign.Assignment{}
	}
	for _, id := range partitions.Topics() {
		indexes, members := partitions[id], readers[id]
		if len(members) == 0 {
			continue
		}
		holder, held := heldBefore(id, indexes, members, current)
		if len(members) > len(indexes) {
			for m, p := range deal(held, make([]int, len(indexes))) {
				out[members[m]][id] = []int32{indexes[p]}
			}
			continue
		}
		favours := make([]int, len(members))
		for m, member := range members {
			favours[m] = odd[member]
		}
		for p, m := range deal(holder, favours) {
			out[members[m]][id] = append(out[members[m]][id], indexes[p])
		}
		for m, member := range members {
			odd[member] = favours[m]
		}
	}
	return out
}

// heldBefore returns one member that had each partition, and one partition that each member had, by their positions.
func heldBefore(id metadata.ID, indexes []int32, members []int, current []assign.Assignment) (holder, held []int) {
	holder, held = slices.Repeat([]int{nobody}, len(indexes)), slices.Repeat([]int{nobody}, len(members))
	for m, member := range members {
		for _, index := range current[member][id] {
			if p, found := slices.BinarySearch(indexes, index); found {
				holder[p], held[m] = m, p
			}
		}
	}
	return holder, held
}

// deal shares items evenly among owners, and leaves each with the one it had if that has room.
// favours counts, for each owner, the times that it got one more than others. Those with the fewest do now.
func deal(had, favours []int) (owners []int) {
	room, counts, order := slices.Repeat([]int{len(had) / len(favours)}, len(favours)), make([]int, len(favours)), make([]int, len(favours))
	for _, owner := range had {
		if owner != nobody {
			counts[owner]++
		}
	}
	for owner := range order {
		order[owner] = owner
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(favours[a]-favours[b], counts[b]-counts[a]) })
	for _, owner := range order[:len(had)%len(favours)] {
		room[owner]++
		favours[owner]++
	}
	owners = slices.Repeat([]int{nobody}, len(had))
	for item, owner := range had {
		if owner != nobody && room[owner] > 0 {
			owners[item] = owner
			room[owner]--
		}
	}
	next := 0
	for item, owner := range owners {
		if owner != nobody {
			continue
		}
		for room[next] == 0 {
			next++
		}
		owners[item] = next
		room[next]--
	}
	return owners
}
