// Package assign shares connectors and tasks among the workers of a group.
//
// # Contract
//
// [Round] is pure, and its result does not depend on the order of its input. It never gives a job to one member
// while another claims it: a job that must move goes to nobody, its owner stops it and joins again, and the next
// round gives it out. After those two rounds the members' numbers of connectors differ by at most one, as do
// their numbers of tasks, and no more jobs have moved than that takes.
package assign

import (
	"cmp"
	"maps"
	"slices"
)

// Itself is the Task of the job that is a connector rather than one of its tasks.
const Itself = -1

// Job is a connector or a task.
type Job struct {
	Connector string `json:"c"`
	Task      int    `json:"t"`
}

// Compare orders jobs by connector, with each ahead of its tasks.
func Compare(a, b Job) int {
	return cmp.Or(cmp.Compare(a.Connector, b.Connector), cmp.Compare(a.Task, b.Task))
}

// share is what one member has of one kind of job.
type share struct {
	member string
	quota  int
	size   int
	jobs   map[string][]Job
}

func (s *share) add(j Job) {
	s.jobs[j.Connector] = append(s.jobs[j.Connector], j)
	s.size++
}

// shed drops a job of the connector of which it has most, so that a connector's tasks spread.
func (s *share) shed() {
	name := slices.MaxFunc(slices.Collect(maps.Keys(s.jobs)), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(s.jobs[a]), len(s.jobs[b])), cmp.Compare(a, b))
	})
	s.jobs[name] = s.jobs[name][:len(s.jobs[name])-1]
	s.size--
}

// Round returns each member's jobs, in order. claims has every member, with the jobs that it may be running.
func Round(jobs []Job, claims map[string][]Job) map[string][]Job {
	claimants := map[Job][]string{}
	for member, claimed := range claims {
		for _, j := range claimed {
			if !slices.Contains(claimants[j], member) {
				claimants[j] = append(claimants[j], member)
			}
		}
	}
	var connectors, tasks []Job
	for _, j := range slices.Compact(slices.SortedFunc(slices.Values(jobs), Compare)) {
		if j.Task == Itself {
			connectors = append(connectors, j)
		} else {
			tasks = append(tasks, j)
		}
	}
	members, result := slices.Sorted(maps.Keys(claims)), map[string][]Job{}
	for _, s := range slices.Concat(balance(connectors, members, claimants), balance(tasks, members, claimants)) {
		all := slices.Concat(append(slices.Collect(maps.Values(s.jobs)), result[s.member])...)
		slices.SortFunc(all, Compare)
		result[s.member] = all
	}
	return result
}

func balance(jobs []Job, members []string, claimants map[Job][]string) []*share {
	if len(members) == 0 {
		return nil
	}
	shares, byMember := make([]*share, len(members)), map[string]*share{}
	for i, member := range members {
		shares[i] = &share{member: member, jobs: map[string][]Job{}}
		byMember[member] = shares[i]
	}
	var free []Job
	for _, j := range jobs {
		// A job that several claim goes to none of them, so that all stop it.
		switch by := claimants[j]; len(by) {
		case 0:
			free = append(free, j)
		case 1:
			byMember[by[0]].add(j)
		}
	}
	// Those who have most get the larger quotas, so that least moves.
	slices.SortStableFunc(shares, func(a, b *share) int { return cmp.Compare(b.size, a.size) })
	for i, s := range shares {
		if s.quota = len(jobs) / len(shares); i < len(jobs)%len(shares) {
			s.quota++
		}
		for s.size > s.quota {
			s.shed()
		}
	}
	for _, j := range free {
		var best *share
		for _, s := range shares {
			if s.size < s.quota && (best == nil ||
				cmp.Or(cmp.Compare(len(s.jobs[j.Connector]), len(best.jobs[j.Connector])), cmp.Compare(s.size, best.size)) < 0) {
				best = s
			}
		}
		// The quotas add up to all the jobs, so one has room.
		best.add(j)
	}
	return shares
}
