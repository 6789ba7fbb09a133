package balance

import (
	"cmp"
	"slices"
)

// dustRatio makes a partition weightless if it is that much smaller than the
// mean, so that no plan moves a swarm of them to make up for one giant.
const dustRatio = 64

type broker struct {
	Broker
	bytes, replicas, leaders int64
	ofTopic                  map[string]int
}

type partition struct {
	*Partition
	began, on []*broker
	weight    int64
}

type planner struct {
	goal Goal
	// open is in order of id.
	open  []*broker
	parts []*partition
	// heaviestFirst has the partitions that may move.
	heaviestFirst []*partition
}

func newPlanner(c Cluster, goal Goal) *planner {
	p, byID := &planner{goal: goal}, map[int32]*broker{}
	for _, b := range c.Brokers {
		if byID[b.ID] = (&broker{Broker: b, ofTopic: map[string]int{}}); b.Role == Open {
			p.open = append(p.open, byID[b.ID])
		}
	}
	slices.SortFunc(p.open, func(a, b *broker) int { return cmp.Compare(a.ID, b.ID) })
	var total int64
	for _, given := range c.Partitions {
		total += given.Bytes
	}
	for i := range c.Partitions {
		part := &partition{Partition: &c.Partitions[i]}
		if part.Bytes >= total/int64(len(c.Partitions))/dustRatio {
			part.weight = part.Bytes
		}
		for position, id := range part.Replicas {
			if byID[id] == nil {
				byID[id] = &broker{Broker: Broker{ID: id, Role: Leaving}, ofTopic: map[string]int{}}
			}
			part.on = append(part.on, byID[id])
			part.count(position, 1)
		}
		part.began = slices.Clone(part.on)
		if p.parts = append(p.parts, part); !part.Fixed {
			p.heaviestFirst = append(p.heaviestFirst, part)
		}
	}
	slices.SortStableFunc(p.heaviestFirst, func(a, b *partition) int { return cmp.Compare(b.weight, a.weight) })
	return p
}

// count adds one replica to its broker's load, or with -1 takes it off.
func (part *partition) count(position int, sign int64) {
	b := part.on[position]
	b.bytes += sign * part.weight
	b.replicas += sign
	b.ofTopic[part.Topic] += int(sign)
	if position == 0 {
		b.leaders += sign
	}
	if part.began != nil && !slices.Contains(part.began, b) {
		b.Room -= sign * part.Bytes
	}
}

func (part *partition) move(from, to *broker) {
	position := slices.Index(part.on, from)
	part.count(position, -1)
	part.on[position] = to
	part.count(position, 1)
}

func (part *partition) mustLeave(b *broker) bool {
	return b.Role == Leaving || slices.Contains(part.Lost, b.ID)
}

// lacks reports whether a broker could have a replica if it had the room.
func (part *partition) lacks(b *broker) bool {
	return !slices.Contains(part.on, b) && !part.mustLeave(b)
}

func (part *partition) fits(b *broker) bool {
	return part.lacks(b) && (part.Bytes <= b.Room || slices.Contains(part.began, b))
}

// neighbours counts the replicas that stay in a broker's rack, apart from one.
func (part *partition) neighbours(of, apart *broker) (n int) {
	for _, b := range part.on {
		if b != apart && b.Rack == of.Rack && !part.mustLeave(b) {
			n++
		}
	}
	return n
}

// heir returns the best broker to take a replica over, or nil. It prefers a rack that the
// partition lacks, then the fewest bytes, replicas of the topic, and replicas in all.
func (p *planner) heir(part *partition, from *broker) (best *broker) {
	weighs := min(part.weight, 1)
	for _, b := range p.open {
		if part.fits(b) && (best == nil || cmp.Or(
			cmp.Compare(part.neighbours(b, from), part.neighbours(best, from)), cmp.Compare(weighs*b.bytes, weighs*best.bytes),
			cmp.Compare(b.ofTopic[part.Topic], best.ofTopic[part.Topic]), cmp.Compare(b.replicas, best.replicas)) < 0) {
			best = b
		}
	}
	return best
}

func (p *planner) evacuate() (moved bool) {
	for _, part := range p.heaviestFirst {
		for _, from := range part.on {
			if !part.mustLeave(from) {
				continue
			}
			if to := p.heir(part, from); to != nil {
				part.move(from, to)
				moved = true
			}
		}
	}
	return moved
}

func (p *planner) mendRacks() (moved bool) {
	if !slices.ContainsFunc(p.open, func(b *broker) bool { return b.Rack != p.open[0].Rack }) {
		return false
	}
	for _, part := range p.heaviestFirst {
		var from, to *broker
		for _, b := range part.on {
			crowd := part.neighbours(b, b)
			if b.Role != Open || crowd == 0 || from != nil && cmp.Or(cmp.Compare(b.bytes, from.bytes), cmp.Compare(b.replicas, from.replicas)) <= 0 {
				continue
			}
			if heir := p.heir(part, b); heir != nil && part.neighbours(heir, b) < crowd {
				from, to = b, heir
			}
		}
		if from != nil {
			part.move(from, to)
			moved = true
		}
	}
	return moved
}

func (p *planner) stuck() (all []Stuck) {
	for i, part := range p.parts {
		for _, b := range part.on {
			switch {
			case !part.mustLeave(b):
			case !slices.ContainsFunc(p.open, part.lacks):
				all = append(all, Stuck{i, b.ID, NoBroker})
			case part.Fixed:
				all = append(all, Stuck{i, b.ID, IsFixed})
			default:
				all = append(all, Stuck{i, b.ID, NoRoom})
			}
		}
	}
	return all
}
