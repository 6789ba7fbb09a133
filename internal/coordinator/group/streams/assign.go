package streams

import (
	"cmp"
	"container/heap"
	"slices"
)

// job is a task to be assigned.
type job struct {
	task
	stateful bool
}

// seat is a member in an assignment that is being computed.
type seat struct {
	host *host
	// rank is its place in its process, and order that in the group.
	rank, order int
	share       holding
}

// host is a process.
type host struct {
	seats       queue[*seat]
	order, load int
}

// assigner computes one target. Members get equal numbers of active tasks, give
// or take one, and within that bound a task stays where its state is.
type assigner struct {
	seats []*seat
	hosts []*host
	// before has the seats that had each duty in the last target, and placed the hosts of each task in this one.
	before map[duty][]*seat
	placed map[task][]*host
}

// assignTasks returns each member's share. It depends only on its arguments and their order.
func assignTasks(jobs []job, members []*member, standbys int) []holding {
	if len(members) == 0 {
		return nil
	}
	a, hosts, shares := assigner{before: map[duty][]*seat{}, placed: map[task][]*host{}}, map[string]*host{}, make([]holding, len(members))
	for i, m := range members {
		h := hosts[m.process()]
		if h == nil {
			h = &host{order: i, seats: queue[*seat]{compare: compareSeats}}
			hosts[m.process()], a.hosts = h, append(a.hosts, h)
		}
		shares[i] = holding{}
		st := &seat{host: h, rank: len(h.seats.items), order: i, share: shares[i]}
		a.seats, h.seats.items = append(a.seats, st), append(h.seats.items, st)
		for d := range m.target {
			a.before[d] = append(a.before[d], st)
		}
	}
	a.placeActive(jobs)
	a.placeStandbys(slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return !j.stateful }), len(jobs), min(standbys, len(a.hosts)-1))
	return shares
}

// compareSeats takes processes in turn among seats of equal load.
func compareSeats(a, b *seat) int {
	return cmp.Or(cmp.Compare(len(a.share), len(b.share)), cmp.Compare(a.rank, b.rank), cmp.Compare(a.order, b.order))
}

func compareHosts(a, b *host) int {
	return cmp.Or(cmp.Compare(a.load*b.seats.Len(), b.load*a.seats.Len()), cmp.Compare(a.order, b.order))
}

func (a *assigner) give(st *seat, t task, r role) {
	st.share[duty{t, r}] = 0
	st.host.load++
	a.placed[t] = append(a.placed[t], st.host)
}

func (a *assigner) placeActive(jobs []job) {
	quota, spare := len(jobs)/len(a.seats), len(jobs)%len(a.seats)
	offer := func(st *seat, t task) {
		if len(a.placed[t]) > 0 || len(st.share) > quota || len(st.share) == quota && spare == 0 {
			return
		}
		if len(st.share) == quota {
			spare--
		}
		a.give(st, t, active)
	}
	// In order of partition, a member that has too many gives up some of every subtopology.
	across := slices.Clone(jobs)
	slices.SortStableFunc(across, func(x, y job) int { return cmp.Compare(x.partition, y.partition) })
	for _, r := range []role{active, standby} {
		for _, j := range across {
			for _, st := range a.before[duty{j.task, r}] {
				offer(st, j.task)
			}
		}
	}
	idle := queue[*seat]{slices.Clone(a.seats), compareSeats}
	heap.Init(&idle)
	for _, j := range jobs {
		if len(a.placed[j.task]) == 0 {
			a.give(idle.items[0], j.task, active)
			heap.Fix(&idle, 0)
		}
	}
}

func (a *assigner) placeStandbys(jobs []job, activeTasks, copies int) {
	quota := (activeTasks + copies*len(jobs) + len(a.seats) - 1) / len(a.seats)
	for _, r := range []role{standby, active} {
		for _, j := range jobs {
			for _, st := range a.before[duty{j.task, r}] {
				if hosts := a.placed[j.task]; len(hosts) <= copies && len(st.share) < quota && !slices.Contains(hosts, st.host) {
					a.give(st, j.task, standby)
				}
			}
		}
	}
	idle := queue[*host]{a.hosts, compareHosts}
	heap.Init(&idle)
	for _, h := range a.hosts {
		heap.Init(&h.seats)
	}
	for _, j := range jobs {
		var tried []*host
		for len(a.placed[j.task]) <= copies {
			h, _ := heap.Pop(&idle).(*host)
			if tried = append(tried, h); !slices.Contains(a.placed[j.task], h) {
				a.give(h.seats.items[0], j.task, standby)
				heap.Fix(&h.seats, 0)
			}
		}
		for _, h := range tried {
			heap.Push(&idle, h)
		}
	}
}

// queue is a heap with the least item first.
type queue[T any] struct {
	items   []T
	compare func(T, T) int
}

func (q *queue[T]) Len() int           { return len(q.items) }
func (q *queue[T]) Less(i, j int) bool { return q.compare(q.items[i], q.items[j]) < 0 }
func (q *queue[T]) Swap(i, j int)      { q.items[i], q.items[j] = q.items[j], q.items[i] }

func (q *queue[T]) Push(item any) {
	typed, _ := item.(T)
	q.items = append(q.items, typed)
}

func (q *queue[T]) Pop() any {
	last := q.items[len(q.items)-1]
	q.items = q.items[:len(q.items)-1]
	return last
}
