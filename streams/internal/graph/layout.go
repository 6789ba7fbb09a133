package graph

import (
	"fmt"
	"slices"
)

// Layout is how many partitions everything has.
type Layout struct {
	// Tasks is indexed as Plan.Parts is. A part's changelogs have as many partitions.
	Tasks []int32
	// Partitions has every source of a part, the internal ones too.
	Partitions map[*Topic]int32
}

// Lay sizes the internal topics by the user's topics, of which count gives the
// partitions, and checks that what must be co-partitioned is.
func (p *Plan) Lay(count func(topic string) int32) (Layout, error) {
	l := Layout{Tasks: make([]int32, len(p.Parts)), Partitions: map[*Topic]int32{}}
	var open []*Topic
	var groups []Copartition
	for _, part := range p.Parts {
		groups = append(groups, part.Copartitioned...)
		for _, t := range part.Sources {
			switch {
			case !t.Internal:
				if l.Partitions[t] = count(t.Name); l.Partitions[t] <= 0 {
					return Layout{}, fmt.Errorf("the input topic %s does not exist", t.Name)
				}
			case t.Partitions > 0:
				l.Partitions[t] = t.Partitions
			case !t.Follows:
				open = append(open, t)
			}
		}
	}
	// A topic follows those that it is joined with, and failing that the part which writes it.
	// The widest goes first, so that of two which are joined neither narrows the other.
	for {
		l.spread(groups)
		if open = slices.DeleteFunc(open, func(t *Topic) bool { return l.Partitions[t] > 0 }); len(open) == 0 {
			break
		}
		t := slices.MaxFunc(open, func(a, b *Topic) int { return int(l.ofWriters(p, a) - l.ofWriters(p, b)) })
		if l.Partitions[t] = l.ofWriters(p, t); l.Partitions[t] == 0 {
			return Layout{}, fmt.Errorf("nothing decides the partitions of %s", t.Name)
		}
	}
	for i, part := range p.Parts {
		l.Tasks[i] = l.widest(part.Sources)
	}
	return l, l.check(groups)
}

func (l Layout) widest(topics []*Topic) (partitions int32) {
	for _, t := range topics {
		partitions = max(partitions, l.Partitions[t])
	}
	return partitions
}

func (l Layout) spread(groups []Copartition) {
	for changed := true; changed; {
		changed = false
		for _, group := range groups {
			for _, t := range group.Topics {
				if n := l.widest(group.Topics); l.Partitions[t] == 0 && n > 0 {
					l.Partitions[t], changed = n, true
				}
			}
		}
	}
}

func (l Layout) ofWriters(p *Plan, t *Topic) (partitions int32) {
	for _, part := range p.Parts {
		if slices.Contains(part.Sinks, t) {
			partitions = max(partitions, l.widest(part.Sources))
		}
	}
	return partitions
}

func (l Layout) check(groups []Copartition) error {
	for _, group := range groups {
		first := group.Topics[0]
		for _, t := range group.Topics[1:] {
			if l.Partitions[t] != l.Partitions[first] {
				return fmt.Errorf("%s needs its inputs co-partitioned, but %s has %d partitions and %s has %d; make them equal, or Repartition one input (a table's before Stream.Table)",
					group.For, first.Name, l.Partitions[first], t.Name, l.Partitions[t])
			}
		}
	}
	return nil
}
