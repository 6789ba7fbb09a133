package assign

import (
	"cmp"
	"slices"
)

// chooseStandbys leaves copies where they are, adds the missing ones, and then moves
// one only if that makes the stores of members more even. So a settled group stays as it is.
func (r *round) chooseStandbys() {
	loads := make([]int, len(r.capacities))
	for _, p := range r.tasks {
		if !p.Stateful {
			continue
		}
		loads[p.owner]++
		for _, m := range slices.SortedStableFunc(slices.Values(p.followers), func(a, b int) int { return cmp.Compare(p.lag(a), p.lag(b)) }) {
			if len(p.standbys) < r.Standbys && !p.placedAt(m) {
				p.standbys = append(p.standbys, m)
				loads[m]++
			}
		}
	}
	for _, p := range r.tasks {
		for p.Stateful && len(p.standbys) < r.Standbys {
			m := r.bestStandby(p, loads, func(int) bool { return true })
			if m == nobody {
				break
			}
			p.standbys = append(p.standbys, m)
			loads[m]++
		}
	}
	// Copies that are yet to be made are the cheapest to move, so they go first.
	for r.evenOut(loads, false) || r.evenOut(loads, true) {
		continue
	}
}

// evenOut makes one pass over the copies that exist or those that do not, and reports whether it moved any.
func (r *round) evenOut(loads []int, existing bool) (moved bool) {
	for _, p := range r.tasks {
		for i, from := range p.standbys {
			if slices.Contains(p.followers, from) != existing {
				continue
			}
			to := r.bestStandby(p, loads, func(to int) bool { return r.compareLoads(to, loads[to]+1, from, loads[from]) < 0 })
			if to != nobody {
				p.standbys[i], moved = to, true
				loads[from]--
				loads[to]++
			}
		}
	}
	return moved
}

// bestStandby returns the member that is least behind, and then least loaded, of those that are allowed and have no copy.
func (r *round) bestStandby(p *placement, loads []int, allowed func(member int) bool) int {
	best := nobody
	for m := range loads {
		if !allowed(m) || p.placedAt(m) {
			continue
		}
		if best == nobody || cmp.Or(cmp.Compare(p.lag(m), p.lag(best)), r.compareLoads(m, loads[m]+1, best, loads[best]+1)) < 0 {
			best = m
		}
	}
	return best
}

func (p *placement) placedAt(member int) bool {
	return member == p.owner || member == p.warming || slices.Contains(p.standbys, member)
}
