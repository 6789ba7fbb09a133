package balance

import (
	"cmp"
	"slices"
	"sort"
)

// scale is one measure of the open brokers' loads.
type scale struct {
	of func(*broker) int64
	// band is the difference that starts a plan, and aim the one that ends it.
	mean, band, aim int64
}

func (p *planner) newScale(of func(*broker) int64, leastBand, leastAim int64) scale {
	s := scale{of: of}
	for _, b := range p.open {
		s.mean += of(b)
	}
	s.mean /= int64(max(len(p.open), 1))
	s.band = max(int64(float64(s.mean)*p.goal.Tolerance), leastBand)
	s.aim = max(s.band/2, leastAim)
	return s
}

func (p *planner) byteScale() scale {
	return p.newScale(func(b *broker) int64 { return b.bytes }, p.goal.ToleratedBytes, 0)
}

type pair struct{ from, to *broker }

// even shifts load from the fullest brokers to the emptiest. It goes by the differences
// between pairs and not by the mean, which racks may put out of a broker's reach.
func (p *planner) even(s scale, shift func(pair) bool) (moved bool) {
	ranked, spent := slices.Clone(p.open), map[pair]bool{}
	shiftOne := func(over int64) bool {
		slices.SortFunc(ranked, func(a, b *broker) int { return cmp.Or(cmp.Compare(s.of(a), s.of(b)), cmp.Compare(a.ID, b.ID)) })
		for _, from := range slices.Backward(ranked) {
			for _, to := range ranked {
				if s.of(from)-s.of(to) <= over {
					break
				}
				if way := (pair{from, to}); !spent[way] {
					if shift(way) {
						return true
					}
					spent[way] = true
				}
			}
		}
		return false
	}
	for over := s.band; shiftOne(over); over = s.aim {
		moved = true
	}
	return moved
}

// stock lists, for each pair of brokers, the partitions that could go from one to the other.
type stock struct {
	held  map[*broker][]*partition
	lists map[pair][]*partition
	may   func(*partition, pair) bool
	fill  func()
}

// newStock orders equal partitions by a hash, which spreads the moves over the topics.
func (p *planner) newStock(may func(*partition, pair) bool, rank func(*partition) int64) *stock {
	s := &stock{held: map[*broker][]*partition{}, lists: map[pair][]*partition{}, may: may}
	s.fill = func() {
		type ranked struct {
			*partition
			rank int64
			hash uint32
		}
		all := make([]ranked, len(p.heaviestFirst))
		for i, part := range p.heaviestFirst {
			all[i] = ranked{part, rank(part), uint32(i) * 2654435761}
		}
		slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.hash, b.hash)) })
		for _, r := range all {
			for _, b := range r.on {
				s.held[b] = append(s.held[b], r.partition)
			}
		}
	}
	return s
}

// take returns the partition that choose picks from a list in order of rank, or nil if it picks -1.
func (s *stock) take(way pair, choose func([]*partition) int) *partition {
	if s.fill != nil {
		s.fill()
		s.fill = nil
	}
	list, listed := s.lists[way]
	if !listed {
		list = slices.DeleteFunc(slices.Clone(s.held[way.from]), func(part *partition) bool { return !s.may(part, way) })
	}
	defer func() { s.lists[way] = list }()
	for i := choose(list); i >= 0; i = choose(list) {
		part := list[i]
		if list = slices.Delete(list, i, i+1); s.may(part, way) { // The list is older than some moves.
			return part
		}
	}
	return nil
}

func mayMove(part *partition, way pair) bool {
	return slices.Contains(part.on, way.from) && part.fits(way.to) && part.neighbours(way.to, way.from) <= part.neighbours(way.from, way.from)
}

func (p *planner) evenBytes() bool {
	s := p.byteScale()
	stock := p.newStock(func(part *partition, way pair) bool { return part.weight > 0 && mayMove(part, way) }, func(part *partition) int64 { return part.weight })
	return p.even(s, func(way pair) bool {
		gap := way.from.bytes - way.to.bytes
		ideal := min(way.from.bytes-s.mean, s.mean-way.to.bytes)
		if ideal <= 0 {
			ideal = gap / 2
		}
		part := stock.take(way, func(list []*partition) int {
			// One that nearly fills the gap would only swap the brokers' places, and a little growth would bring it back.
			list = list[:sort.Search(len(list), func(i int) bool { return list[i].weight+list[i].weight/4 >= gap })]
			above := sort.Search(len(list), func(i int) bool { return list[i].weight > ideal })
			if above < len(list) && (above == 0 || list[above].weight-ideal < ideal-list[above-1].weight) {
				return above
			}
			return above - 1
		})
		if part != nil {
			part.move(way.from, way.to)
		}
		return part != nil
	})
}

func (p *planner) evenReplicas() bool {
	aim := p.byteScale().aim
	stock := p.newStock(mayMove, func(part *partition) int64 { return -part.Bytes })
	return p.even(p.newScale(func(b *broker) int64 { return b.replicas }, 1, 1), func(way pair) bool {
		part := stock.take(way, last)
		if part == nil || part.weight > max(way.from.bytes-way.to.bytes, 0) && p.spreadAfter(way, part.weight) > aim {
			return false
		}
		part.move(way.from, way.to)
		return true
	})
}

func last(list []*partition) int { return len(list) - 1 }

// spreadAfter returns by how much the fullest broker would exceed the emptiest.
func (p *planner) spreadAfter(way pair, bytes int64) int64 {
	low, high := way.from.bytes-bytes, way.to.bytes+bytes
	for _, b := range p.open {
		if b != way.from && b != way.to {
			low, high = min(low, b.bytes), max(high, b.bytes)
		}
	}
	return high - low
}

// evenLeaders copies nothing. It takes the partitions that move anyway first.
func (p *planner) evenLeaders() bool {
	stock := p.newStock(func(part *partition, way pair) bool {
		return part.on[0] == way.from && slices.Contains(part.on, way.to) && !part.mustLeave(way.to)
	}, func(part *partition) int64 {
		if slices.Equal(part.on, part.began) {
			return 0
		}
		return 1
	})
	return p.even(p.newScale(func(b *broker) int64 { return b.leaders }, 1, 1), func(way pair) bool {
		part := stock.take(way, last)
		if part != nil {
			part.on[slices.Index(part.on, way.to)], part.on[0] = way.from, way.to
			way.from.leaders--
			way.to.leaders++
		}
		return part != nil
	})
}
