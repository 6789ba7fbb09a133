package streams

import (
	"fmt"
	"slices"
)

// Combiner is the part of a cogroup that its inputs share.
type Combiner[A any] struct {
	// Init gives the aggregate of no values. Without it, that is the zero value.
	Init func() A
	// Merge joins the aggregates of two sessions, the earlier first. Only session windows need it.
	Merge func(A, A) A
}

func (c Combiner[A]) orInit(sum maybe[A]) A {
	if sum.ok || c.Init == nil {
		return sum.v
	}
	return c.Init()
}

func (c Combiner[A]) merger() merger[A] {
	if c.Merge == nil {
		return nil
	}
	lift := lifter[A]()
	return func(sum, next maybe[A]) maybe[A] { return lift(c.Merge(c.orInit(sum), next.v)) }
}

// CogroupInput is one of the streams of a Cogroup. Input makes it.
type CogroupInput[K, A any] struct {
	grouping[K]
	open func(route[K], Combiner[A]) foldInput[K, A]
}

// Input pairs a grouped stream with the function that adds its values to a cogroup's aggregate.
func Input[K, V, A any](g Grouped[K, V], add func(A, V) A) CogroupInput[K, A] {
	if add == nil {
		g.topology.shape().Failf("a cogroup's Input needs a function")
	}
	lift := lifter[A]()
	return CogroupInput[K, A]{g.grouping, func(r route[K], a Combiner[A]) foldInput[K, A] {
		return foldSource(g.open(r), func(sum maybe[A], c *change[K, V]) maybe[A] { return lift(add(a.orInit(sum), c.after.v)) })
	}}
}

// Cogroup aggregates several streams, whose values may differ in type, into one table,
// in a store of this name. The inputs must all have the same windows, or none. They share
// one stream time, and those that are not repartitioned must be co-partitioned.
//
// An input's repartition topic is named after its place in the list, so add new inputs at the end.
// Cogroup panics without any, since it then has no topology to report the fault to.
func Cogroup[K, A any](name string, a Combiner[A], inputs ...CogroupInput[K, A]) Table[K, A] {
	if len(inputs) == 0 {
		panic("streams: Cogroup " + name + " has no input")
	}
	// Those that are repartitioned must hash the same bytes as one that is not.
	g := inputs[max(0, slices.IndexFunc(inputs, func(in CogroupInput[K, A]) bool { return in.inPlace }))].grouping
	for _, in := range inputs {
		g.keys = g.keys.or(in.keys)
	}
	sources := make([]foldInput[K, A], len(inputs))
	for i, in := range inputs {
		r := g.route(fmt.Sprintf("%s-%d", name, i))
		switch {
		case in.ofTable:
			g.topology.shape().Failf("cogroup %s takes grouped streams, but input %d is a grouped table", name, i)
		case (in.windows == nil) != (g.windows == nil) || g.windows != nil && *in.windows != *g.windows:
			g.topology.shape().Failf("the inputs of cogroup %s must all have the same windows, grace and retention", name)
			r = in.route(r.name)
		}
		sources[i] = in.open(r, a)
	}
	return foldTable(g, "cogroup", name, nil, a.merger(), sources...)
}
