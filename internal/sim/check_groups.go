package sim

import (
	"maps"
	"slices"
)

// Times in this file are places in the history.

// slot is a partition as one group reads it.
type slot struct {
	group string
	index int32
}

// tenure is a consumer's hold on a partition.
type tenure struct {
	consumer string
	gained   int
	// proven is when the last confirmed commit was sent, or 0, and proof is its offset.
	proven int
	proof  int64
}

// checkOwners holds a group to one owner for each partition.
//
// A consumer's belief does not make it an owner: one that was cut off past its
// session, or fenced, believes on. But its commits must then be refused. So a
// consumer owns a partition for certain from gaining it until it sends the last
// commit for it that is confirmed, and no two such spans may overlap.
func checkOwners(v *verdict, events []Event) {
	type claim struct {
		sent    int
		tenures map[int32]*tenure
	}
	var slots []slot
	tenures, claims := map[slot][]*tenure{}, map[int64]claim{}
	for now, e := range events {
		switch e := e.(type) {
		case Gained:
			for _, index := range e.Partitions {
				s := slot{e.Group, index}
				if tenures[s] == nil {
					slots = append(slots, s)
				}
				tenures[s] = append(tenures[s], &tenure{consumer: e.Consumer, gained: now})
			}
		case Committing:
			c := claim{now, map[int32]*tenure{}}
			for _, index := range e.Partitions {
				for _, t := range tenures[slot{e.Group, index}] {
					if t.consumer == e.Consumer {
						c.tenures[index] = t
					}
				}
			}
			claims[e.Offset] = c
		case Committed:
			c := claims[e.Offset]
			for _, index := range e.Confirmed {
				if t := c.tenures[index]; t == nil {
					v.broke(OneOwner, "commit %d was confirmed for partition %d, which its consumer never gained", e.Offset, index)
				} else if c.sent > t.proven {
					t.proven, t.proof = c.sent, e.Offset
				}
			}
		}
	}
	for _, s := range slots {
		checkOverlaps(v, s, tenures[s])
	}
}

// checkOverlaps takes tenures in the order in which they began.
func checkOverlaps(v *verdict, s slot, tenures []*tenure) {
	var last *tenure
	for _, t := range tenures {
		if t.proven > 0 && last != nil && last.proven > t.gained {
			v.broke(OneOwner, "in group %s, %s made commit %d to partition %d after it went to %s, which made commit %d",
				s.group, last.consumer, last.proof, s.index, t.consumer, t.proof)
		}
		if t.proven > 0 && (last == nil || t.proven > last.proven) {
			last = t
		}
	}
}

// commit is one offset sent for one slot.
type commit struct {
	offset int64
	sent   int
	// known is when it was first confirmed or fetched, or 0.
	known            int
	refused, fetched bool
}

// register is the commits to one slot.
type register struct {
	commits map[int64]*commit
	// newest is the last to be sent of those that are known.
	newest *commit
	// unread is set while no fetch has begun since the last confirmation and been answered.
	unread bool
}

func (r *register) know(c *commit, now int) {
	if c.known == 0 {
		c.known = now
	}
	if r.newest == nil || c.sent > r.newest.sent {
		r.newest = c
	}
}

// checkOffsets holds each fetch to the commits that were known, by a confirmation
// or an earlier fetch, when it began. It may not give one that was known before
// another of those was sent. A commit in doubt may take effect at any later time.
func checkOffsets(v *verdict, events []Event) {
	var slots []slot
	registers, groups, floors := map[slot]*register{}, map[int64]string{}, map[Fetching]map[slot]*commit{}
	of := func(s slot) *register {
		if registers[s] == nil {
			registers[s], slots = &register{commits: map[int64]*commit{}}, append(slots, s)
		}
		return registers[s]
	}
	for now, e := range events {
		switch e := e.(type) {
		case Committing:
			groups[e.Offset] = e.Group
			for _, index := range e.Partitions {
				of(slot{e.Group, index}).commits[e.Offset] = &commit{offset: e.Offset, sent: now}
			}
		case Committed:
			for _, index := range e.Confirmed {
				r := of(slot{groups[e.Offset], index})
				r.know(r.commits[e.Offset], now)
				r.unread = true
			}
			for _, index := range e.Refused {
				c := of(slot{groups[e.Offset], index}).commits[e.Offset]
				if c.refused = true; c.fetched {
					v.broke(RefusalsHold, "commit %d to partition %d was fetched, and then refused", e.Offset, index)
				}
			}
		case Fetching:
			floors[e] = map[slot]*commit{}
			for s, r := range registers {
				floors[e][s] = r.newest
			}
		case Fetched:
			for _, index := range slices.Sorted(maps.Keys(e.Offsets)) {
				s := slot{e.Group, index}
				of(s).judge(v, e, index, floors[Fetching{e.Group, e.Reader}][s], now)
			}
		}
	}
	for _, s := range slots {
		if registers[s].unread {
			v.broke(CommitsStay, "no fetch shows the last commit of group %s to partition %d", s.group, s.index)
		}
	}
}

// judge takes a fetch that began when floor was the newest commit.
func (r *register) judge(v *verdict, f Fetched, index int32, floor *commit, now int) {
	offset := f.Offsets[index]
	r.unread = r.unread && floor != r.newest
	switch c := r.commits[offset]; {
	case offset == NoOffset && floor == nil:
	case offset == NoOffset:
		v.broke(CommitsStay, "%s was told that group %s has no offset for partition %d, after commit %d", f.Reader, f.Group, index, floor.offset)
	case c == nil:
		v.broke(NothingInvented, "%s fetched offset %d for partition %d of group %s", f.Reader, offset, index, f.Group)
	case c.refused:
		v.broke(RefusalsHold, "%s fetched the refused commit %d for partition %d of group %s", f.Reader, offset, index, f.Group)
	case floor != nil && c.known != 0 && c.known < floor.sent:
		v.broke(CommitsStay, "%s fetched commit %d for partition %d of group %s, after commit %d", f.Reader, offset, index, f.Group, floor.offset)
	default:
		c.fetched = true
		r.know(c, now)
	}
}

func checkReplays(v *verdict, events []Event) {
	for _, e := range events {
		if r, ok := e.(Replayed); ok && r.Live != r.Again {
			v.broke(ReplayGivesState, "group %s is\n%s\nand the log of node %d gives\n%s", r.Group, r.Live, r.Node, r.Again)
		}
	}
}
