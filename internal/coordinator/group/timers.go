package group

import (
	"container/heap"
	"slices"
	"time"
)

// timers is a heap of the groups that have a deadline.
type timers []*group

func (t *timers) set(g *group, due time.Time) {
	old := g.due
	switch g.due = due; {
	case old.Equal(due):
	case old.IsZero():
		heap.Push(t, g)
	case due.IsZero():
		heap.Remove(t, g.index)
	default:
		heap.Fix(t, g.index)
	}
}

func (t *timers) Len() int           { return len(*t) }
func (t *timers) Less(i, j int) bool { return (*t)[i].due.Before((*t)[j].due) }

func (t *timers) Swap(i, j int) {
	(*t)[i], (*t)[j] = (*t)[j], (*t)[i]
	(*t)[i].index, (*t)[j].index = i, j
}

func (t *timers) Push(item any) {
	g, _ := item.(*group)
	g.index, *t = len(*t), append(*t, g)
}

func (t *timers) Pop() any {
	g := (*t)[len(*t)-1]
	*t = slices.Delete(*t, len(*t)-1, len(*t))
	return g
}
