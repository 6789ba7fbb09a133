package graph

import (
	"slices"
	"strings"
	"testing"
)

func reader(g *Graph, topic string) *Node {
	n := g.Add("read", "")
	n.Reads = &Topic{Name: topic}
	return n
}

func repartitioned(g *Graph, from *Node, name string, partitions int32) *Node {
	sink, source := g.Add("write", "", from), g.Add("read", "")
	sink.Writes = &Topic{Name: name, Internal: true, Partitions: partitions}
	source.Reads = sink.Writes
	return source
}

func keyed(g *Graph, store *Store, parents ...*Node) {
	n := g.Add("keyed", "", parents...)
	if n.Keyed = true; store != nil {
		n.Stores = []*Store{store}
	}
}

// Each topic has as many partitions as its name has letters.
func TestPlanAndLay(t *testing.T) {
	for name, c := range map[string]struct {
		build func(*Graph)
		tasks []int32
		fault string
	}{
		"apart":                    {build: func(g *Graph) { reader(g, "a"); reader(g, "bb") }, tasks: []int32{1, 2}},
		"a merge takes the widest": {build: func(g *Graph) { g.Add("merge", "", reader(g, "a"), reader(g, "bbb")) }, tasks: []int32{3}},
		"a chain follows its input": {
			build: func(g *Graph) { repartitioned(g, repartitioned(g, reader(g, "aaa"), "x", 0), "y", 0) }, tasks: []int32{3, 3, 3},
		},
		"a chosen size carries on": {
			build: func(g *Graph) { repartitioned(g, repartitioned(g, reader(g, "a"), "x", 7), "y", 0) }, tasks: []int32{1, 7, 7},
		},
		"a repartition follows its join": {
			build: func(g *Graph) { keyed(g, nil, repartitioned(g, reader(g, "aaaaa"), "x", 0), reader(g, "bb")) }, tasks: []int32{5, 2},
		},
		"joined repartitions take the wider input": {
			build: func(g *Graph) {
				keyed(g, nil, repartitioned(g, reader(g, "a"), "x", 0), repartitioned(g, reader(g, "bbbb"), "y", 0))
			},
			tasks: []int32{1, 4, 4},
		},
		"a shared store joins parts": {
			build: func(g *Graph) {
				s := g.AddStore(Store{Name: "s"})
				keyed(g, s, reader(g, "aa"))
				keyed(g, s, repartitioned(g, reader(g, "bbb"), "x", 0))
			},
			tasks: []int32{2, 3},
		},
		"a global store does not": {
			build: func(g *Graph) {
				s := g.AddStore(Store{Name: "s", Global: true})
				keyed(g, s, reader(g, "a"))
				keyed(g, s, reader(g, "bb"))
			},
			tasks: []int32{1, 2},
		},
		"unequal join": {build: func(g *Graph) { keyed(g, nil, reader(g, "a"), reader(g, "bb")) }, fault: "a has 1 partitions and bb has 2"},
		"unequal sharers": {
			build: func(g *Graph) {
				s := g.AddStore(Store{Name: "s"})
				keyed(g, s, reader(g, "a"))
				keyed(g, s, reader(g, "bb"))
			},
			fault: "a has 1 partitions and bb has 2",
		},
		"unequal choice": {
			build: func(g *Graph) { keyed(g, nil, repartitioned(g, reader(g, "a"), "x", 3), reader(g, "bb")) }, fault: "x has 3 partitions",
		},
		"missing topic": {build: func(g *Graph) { reader(g, "") }, fault: "does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			g := new(Graph)
			c.build(g)
			plan, err := g.Plan()
			if err != nil {
				t.Fatal(err)
			}
			layout, err := plan.Lay(func(topic string) int32 { return int32(len(topic)) })
			if c.fault != "" && (err == nil || !strings.Contains(err.Error(), c.fault)) || c.fault == "" && (err != nil || !slices.Equal(layout.Tasks, c.tasks)) {
				t.Errorf("the tasks are %v (%v) for\n%s", layout.Tasks, err, plan)
			}
		})
	}
}

func TestPrintingEscapesNames(t *testing.T) {
	g := new(Graph)
	g.Add("step", "`end`", reader(g, "a\"]\n<b>#1;"))
	plan, err := g.Plan()
	if err != nil {
		t.Fatal(err)
	}
	if text := plan.String(); !strings.Contains(text, `#0 read "a\"]\n<b>#1;"`) {
		t.Errorf("the text is\n%s", text)
	}
	if chart := plan.Mermaid(); !strings.Contains(chart, `[/"a#34;#93;#10;#60;b#62;#35;1#59;"/]`) || !strings.Contains(chart, `("step #96;end#96;")`) {
		t.Errorf("the chart is\n%s", chart)
	}
}
