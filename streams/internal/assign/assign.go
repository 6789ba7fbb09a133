// Package assign decides which member of a group runs which task. It is pure and deterministic.
//
// # Contract
//
// Each task is wanted at one member, so that every member has its share by
// capacity, to within one task, both of all tasks and of each part's. Among
// such layouts the one with the fewest moves is chosen, and among those the one
// that uses the most state that members already have.
//
// A task gets there in steps, one a round. While the wanted member is too far
// behind, the task stays with its holder, or goes to a member that is caught up
// or least behind, and the wanted one warms up as a standby. Then its holder gives
// it up, and only in the next round does it get its new one. A task that several
// members claim is taken from all of them.
package assign

import (
	"cmp"
	"slices"
)

// TaskID names one partition of one part of a topology.
type TaskID struct {
	Part      int
	Partition int32
}

// Compare orders tasks by part and partition.
func (t TaskID) Compare(u TaskID) int {
	return cmp.Or(cmp.Compare(t.Part, u.Part), cmp.Compare(t.Partition, u.Partition))
}

// Task is what there is to run.
type Task struct {
	ID       TaskID
	Stateful bool
}

// Member is one instance. What it says of unknown tasks is ignored.
type Member struct {
	ID string
	// Capacity is its weight. Less than 1 counts as 1.
	Capacity int
	// Active and Standby are what it holds now.
	Active, Standby []TaskID
	// Lag is how many changelog records it is behind, for the tasks of which it has state.
	Lag map[TaskID]int64
}

// Options tune an assignment.
type Options struct {
	// Standbys is how many other members keep a copy of each stateful task's state.
	Standbys int
	// AcceptableLag is how far a member may be behind and still count as caught up.
	AcceptableLag int64
	// MaxWarmups bounds the further copies that prepare a move. Less than 1 counts as 1.
	MaxWarmups int
}

// Share is one member's tasks, in order.
type Share struct{ Active, Standby []TaskID }

// Result is one round's outcome.
type Result struct {
	// Shares has an entry for each member, by its ID.
	Shares map[string]Share
	// Again says that a task has no owner: rebalance once it is revoked.
	Again bool
	// Probe says that warm-ups are under way: rebalance when one has caught up.
	Probe bool
}

const (
	nobody = -1
	// maxCapacity keeps products of capacities and counts from overflowing.
	maxCapacity = 1 << 20
)

// placement is what is known and decided of one task. Members are named by index.
type placement struct {
	Task
	backlog int64
	// lags has the members with state, and holders and followers those that have it as active and as standby.
	lags               map[int]int64
	holders, followers []int
	// tolerated is the greatest lag with which a member may take the task.
	tolerated int64
	// wanted is where balance puts it, and owner where it runs next.
	wanted, owner int
	// warming is the member with a copy beyond Options.Standbys.
	warming  int
	standbys []int
}

func (p *placement) lag(member int) int64 {
	if lag, ok := p.lags[member]; ok {
		return lag
	}
	return p.backlog
}

func (p *placement) heldBy(member int) bool { return len(p.holders) == 1 && p.holders[0] == member }

type round struct {
	Options
	tasks      []*placement
	capacities []int
}

// Assign makes one round's shares. backlog is the length of each task's
// changelogs, which is the lag of a member without state.
func Assign(tasks []Task, backlog map[TaskID]int64, members []Member, o Options) Result {
	result := Result{Shares: make(map[string]Share, len(members))}
	if len(members) == 0 {
		return result
	}
	members = slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	r := newRound(tasks, backlog, members, o)
	r.balance()
	result.Probe = r.chooseOwners()
	r.chooseStandbys()

	shares := make([]Share, len(members))
	for _, p := range r.tasks {
		owner := &shares[p.owner]
		if len(p.holders) == 0 || p.heldBy(p.owner) {
			owner.Active = append(owner.Active, p.ID)
		} else {
			result.Again = true
			if p.Stateful {
				// The next owner keeps its copy fresh meanwhile.
				owner.Standby = append(owner.Standby, p.ID)
			}
		}
		if p.warming != nobody {
			p.standbys = append(p.standbys, p.warming)
		}
		for _, m := range p.standbys {
			shares[m].Standby = append(shares[m].Standby, p.ID)
		}
	}
	for i, m := range members {
		result.Shares[m.ID] = shares[i]
	}
	return result
}

func newRound(tasks []Task, backlog map[TaskID]int64, members []Member, o Options) *round {
	r := &round{Options: o}
	byID := make(map[TaskID]*placement, len(tasks))
	for _, t := range tasks {
		p := &placement{Task: t, warming: nobody}
		if t.Stateful {
			p.backlog, p.lags = max(backlog[t.ID], 0), map[int]int64{}
		}
		r.tasks, byID[t.ID] = append(r.tasks, p), p
	}
	slices.SortFunc(r.tasks, func(a, b *placement) int { return a.ID.Compare(b.ID) })
	for i, m := range members {
		r.capacities = append(r.capacities, min(max(m.Capacity, 1), maxCapacity))
		for id, lag := range m.Lag {
			if p := byID[id]; p != nil && p.Stateful {
				p.lags[i] = min(max(lag, 0), p.backlog)
			}
		}
		for _, id := range m.Active {
			if p := byID[id]; p != nil && !slices.Contains(p.holders, i) {
				p.holders = append(p.holders, i)
			}
		}
		for _, id := range m.Standby {
			if p := byID[id]; p != nil {
				p.followers = append(p.followers, i)
			}
		}
	}
	for _, p := range r.tasks {
		least := p.backlog
		for _, lag := range p.lags {
			least = min(least, lag)
		}
		if len(p.holders) == 1 {
			// A holder writes the changelog, so the lag that it has reported is only the age of its report.
			least = 0
		}
		p.tolerated = max(least, o.AcceptableLag)
	}
	return r
}

// chooseOwners settles who runs each task next, and reports whether any is not yet where it is wanted.
func (r *round) chooseOwners() (waiting bool) {
	loads := make([]int, len(r.capacities))
	var early []*placement
	for _, p := range r.tasks {
		switch {
		case p.heldBy(p.wanted) || p.lag(p.wanted) <= p.tolerated:
			p.owner = p.wanted
		case len(p.holders) == 1:
			p.owner, early = p.holders[0], append(early, p)
		default:
			p.owner, early = nobody, append(early, p)
			continue
		}
		loads[p.owner]++
	}
	for _, p := range early {
		if p.owner != nobody {
			continue
		}
		for m := range loads {
			if p.lag(m) <= p.tolerated && (p.owner == nobody || r.compareLoads(m, loads[m]+1, p.owner, loads[p.owner]+1) < 0) {
				p.owner = m
			}
		}
		loads[p.owner]++
	}
	// Warm-ups that have begun go on before others begin.
	slices.SortStableFunc(early, func(a, b *placement) int { return cmp.Compare(a.coldness(a.wanted), b.coldness(b.wanted)) })
	for _, p := range early[:min(len(early), max(r.MaxWarmups, 1))] {
		p.warming = p.wanted
	}
	return len(early) > 0
}

// compareLoads compares two members' counts of tasks, each for its capacity.
func (r *round) compareLoads(a, tasksOfA, b, tasksOfB int) int {
	return cmp.Compare(int64(tasksOfA)*int64(r.capacities[b]), int64(tasksOfB)*int64(r.capacities[a]))
}
