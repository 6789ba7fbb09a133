package assign

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// group plays the members: they do as they are told, and their standbys catch up.
type group struct {
	*testing.T
	rng     *rand.Rand
	options Options
	tasks   []Task
	backlog map[TaskID]int64
	members []Member
	joined  int
}

func newGroup(t *testing.T, seed uint64, o Options) *group {
	return &group{T: t, rng: rand.New(rand.NewPCG(seed, 1)), options: o, backlog: map[TaskID]int64{}}
}

func (g *group) addPart(partitions int, stateful bool, backlog int64) {
	part := len(g.tasks)
	for p := range int32(partitions) {
		g.tasks = append(g.tasks, Task{TaskID{part, p}, stateful})
		if stateful {
			g.backlog[TaskID{part, p}] = backlog
		}
	}
}

func (g *group) join(capacity int) *Member {
	g.joined++
	g.members = append(g.members, Member{ID: fmt.Sprint(g.rng.IntN(100), "-", g.joined), Capacity: capacity, Lag: map[TaskID]int64{}})
	return &g.members[len(g.members)-1]
}

func (g *group) lag(m Member, id TaskID) int64 {
	if lag, ok := m.Lag[id]; ok {
		return min(lag, g.backlog[id])
	}
	return g.backlog[id]
}

// round checks what must hold of any round, and returns how many tasks have got a new owner.
func (g *group) round() (r Result, started int) {
	r = Assign(g.tasks, g.backlog, g.members, g.options)
	extra := 0
	for _, t := range g.tasks {
		owners, copies, least := 0, 0, g.backlog[t.ID]
		for _, m := range g.members {
			least = min(least, g.lag(m, t.ID))
		}
		for i, m := range g.members {
			active, standby := slices.Contains(r.Shares[m.ID].Active, t.ID), slices.Contains(r.Shares[m.ID].Standby, t.ID)
			if standby {
				copies++
			}
			if standby && (active || !t.Stateful) {
				g.Fatalf("%s has a needless standby of %v", m.ID, t)
			}
			if !active {
				continue
			}
			owners++
			if slices.ContainsFunc(slices.Concat(g.members[:i], g.members[i+1:]), func(o Member) bool { return slices.Contains(o.Active, t.ID) }) {
				g.Fatalf("%s gets %v while another holds it", m.ID, t)
			}
			if !slices.Contains(m.Active, t.ID) {
				if started++; g.lag(m, t.ID) > max(least, g.options.AcceptableLag) {
					g.Fatalf("%s gets %v while it is %d behind, and another %d", m.ID, t, g.lag(m, t.ID), least)
				}
			}
		}
		wanted := min(g.options.Standbys, len(g.members)-1)
		if owners > 1 || owners == 0 && !r.Again || t.Stateful && copies < wanted {
			g.Fatalf("%v has %d owners and %d standbys", t, owners, copies)
		}
		extra += max(owners+copies-1-wanted, 0)
	}
	if extra > max(g.options.MaxWarmups, 1) || extra > 0 && !r.Probe {
		g.Fatalf("there are %d warm-ups, and Probe is %v", extra, r.Probe)
	}
	g.adopt(r)
	return r, started
}

// adopt has the members take up their shares, and most standbys catch up.
func (g *group) adopt(r Result) {
	for i := range g.members {
		m := &g.members[i]
		m.Active, m.Standby = r.Shares[m.ID].Active, r.Shares[m.ID].Standby
		for _, id := range slices.Concat(m.Active, m.Standby) {
			if g.rng.IntN(4) > 0 || slices.Contains(m.Active, id) {
				m.Lag[id] = 0
			}
		}
	}
}

// settle runs rounds until none is asked for, checks the outcome, and returns how many tasks were started.
func (g *group) settle() (started int) {
	for rounds := 0; ; rounds++ {
		r, n := g.round()
		if started += n; !r.Again && !r.Probe {
			g.rng.Shuffle(len(g.members), reflect.Swapper(g.members))
			if next, _ := g.round(); !reflect.DeepEqual(r, next) {
				g.Fatalf("a settled group has changed from %v to %v", r, next)
			}
			break
		}
		if rounds > 4*len(g.tasks)+20 {
			g.Fatal("the group does not settle")
		}
	}
	const allParts = -1
	capacity, sizes := 0, map[int]int{allParts: len(g.tasks)}
	for _, m := range g.members {
		capacity += m.Capacity
	}
	for _, t := range g.tasks {
		sizes[t.ID.Part]++
	}
	for _, m := range g.members {
		counts := map[int]int{allParts: len(m.Active)}
		for _, id := range m.Active {
			counts[id.Part]++
		}
		for part, size := range sizes {
			if off := counts[part]*capacity - size*m.Capacity; off <= -capacity || off >= capacity {
				g.Fatalf("%s, with %d of %d capacity, has %d of the %d tasks of part %d", m.ID, m.Capacity, capacity, counts[part], size, part)
			}
		}
	}
	return started
}

func TestAnyGroupSettlesSafelyInBalance(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGroup(t, seed, Options{Standbys: int(seed % 3), AcceptableLag: 100, MaxWarmups: int(seed % 4)})
			for range 1 + g.rng.IntN(4) {
				g.addPart(1+g.rng.IntN(10), g.rng.IntN(3) > 0, []int64{0, 50, 1000, 1000}[g.rng.IntN(4)])
			}
			for range 10 {
				if len(g.members) > 1 && g.rng.IntN(3) == 0 {
					g.members = g.members[1:]
				} else if m := g.join(1 + g.rng.IntN(4)); g.rng.IntN(2) == 0 {
					// It is back from a long pause, with old state and old claims.
					for range 4 {
						m.Lag[g.tasks[g.rng.IntN(len(g.tasks))].ID] = g.rng.Int64N(1200)
					}
					m.Active = slices.Concat(slices.SortedFunc(maps.Keys(m.Lag), TaskID.Compare)[1:], []TaskID{{Part: -7}})
				}
				if g.rng.IntN(3) == 0 {
					g.round()
				} else {
					g.settle()
				}
			}
		})
	}
}

func TestOnlyTheNewcomersShareMoves(t *testing.T) {
	for _, stateful := range []bool{false, true} {
		g := newGroup(t, 1, Options{AcceptableLag: 10, MaxWarmups: 2})
		g.addPart(60, stateful, 1000)
		g.join(1)
		g.settle()
		for members := 2; members <= 6; members++ {
			g.join(1)
			if moved := g.settle(); moved != 60/members {
				t.Fatalf("member %d has made %d tasks move, want %d", members, moved, 60/members)
			}
		}
		g.members = g.members[1:]
		// Those that others have old state of may first go there.
		if moved := g.settle(); moved < 10 || moved > 20 || !stateful && moved != 10 {
			t.Fatalf("a member with 10 tasks has made %d move by leaving", moved)
		}
	}
}

func TestRestartedGroupReturnsToItsState(t *testing.T) {
	g := newGroup(t, 1, Options{AcceptableLag: 10})
	g.addPart(7, true, 1000)
	g.addPart(5, true, 5)
	for range 3 {
		g.join(2)
	}
	before, _ := g.round()
	for i := range g.members {
		g.members[i].Active, g.members[i].ID = nil, fmt.Sprint(9-i, " ", g.members[i].ID)
	}
	g.round()
	for _, m := range g.members {
		if want := before.Shares[m.ID[2:]].Active; !slices.Equal(m.Active, want) {
			t.Errorf("%s has %v, want %v", m.ID, m.Active, want)
		}
	}
}

func TestThousandTasks(t *testing.T) {
	g := newGroup(t, 1, Options{Standbys: 1, AcceptableLag: 10, MaxWarmups: 100})
	for part := range 10 {
		g.addPart(100, part%2 == 0, 1000)
	}
	for range 19 {
		g.join(1)
	}
	g.settle()
	g.join(1)
	if moved := g.settle(); moved != 50 {
		t.Errorf("%d tasks have moved, want 50", moved)
	}
	for _, m := range g.members {
		if len(m.Standby) < 24 || len(m.Standby) > 26 {
			t.Errorf("%s has %d standbys, want about 25", m.ID, len(m.Standby))
		}
	}
}
