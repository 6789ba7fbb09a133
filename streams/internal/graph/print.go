package graph

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// String lists each part's nodes, a line each, with their parents and stores. Internal topics lack the application's id.
func (p *Plan) String() string {
	var b strings.Builder
	for _, part := range p.Parts {
		fmt.Fprintf(&b, "sub-topology %d\n", part.Index)
		for _, n := range part.Nodes {
			b.WriteString(n.line())
		}
		for _, group := range part.Copartitioned {
			fmt.Fprintf(&b, "  co-partitioned for #%d: %s\n", group.For.ID, list(group.Topics, func(t *Topic) string { return plain(t.Name) }))
		}
	}
	if len(p.Globals) > 0 {
		b.WriteString("global\n")
	}
	for _, n := range p.Globals {
		b.WriteString(n.line())
	}
	return b.String()
}

func (n *Node) line() string {
	line := fmt.Sprintf("  #%d %s", n.ID, n.Kind)
	switch {
	case n.Reads != nil:
		line += " " + plain(n.Reads.Name) + n.Reads.remark()
	case n.Writes != nil:
		line += " " + plain(n.Writes.Name) + n.Writes.remark()
	case n.Name != "":
		line += " " + plain(n.Name)
	}
	if len(n.Parents) > 0 {
		line += " <- " + list(n.Parents, func(parent *Node) string { return "#" + strconv.Itoa(parent.ID) })
	}
	if len(n.Stores) > 0 {
		line += " [" + list(n.Stores, func(s *Store) string { return "store " + s.Name + s.remark() }) + "]"
	}
	return line + "\n"
}

func (t *Topic) remark() string {
	switch {
	case t.Partitions > 0:
		return fmt.Sprintf(" (internal, partitions: %d)", t.Partitions)
	case t.Internal:
		return " (internal)"
	}
	return ""
}

func (s *Store) remark() string {
	switch {
	case s.Global:
		return " (global)"
	case s.Retention > 0:
		return fmt.Sprintf(" (kept %v)", s.Retention)
	}
	return ""
}

func list[T any](items []T, show func(T) string) string {
	shown := make([]string, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return strings.Join(shown, ", ")
}

// plain quotes a name that could be taken for part of the listing.
func plain(name string) string {
	if legalName.MatchString(name) {
		return name
	}
	return strconv.Quote(name)
}

// Mermaid draws a flowchart with a box for each part, and the topics and stores between them.
// Its ids are made up, so users' names appear only in labels.
func (p *Plan) Mermaid() string {
	c := chart{ids: map[any]string{}}
	c.WriteString("flowchart TD\n")
	nodes := slices.Clone(p.Globals)
	for _, part := range p.Parts {
		c.box(fmt.Sprintf("p%d", part.Index), fmt.Sprintf("sub-topology %d", part.Index), part.Nodes)
		nodes = append(nodes, part.Nodes...)
	}
	if len(p.Globals) > 0 {
		c.box("globals", "global", p.Globals)
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return a.ID - b.ID })
	for _, n := range nodes {
		if n.Reads != nil {
			c.printf("  %s --> n%d\n", c.topic(n.Reads), n.ID)
		}
		for _, parent := range n.Parents {
			c.printf("  n%d --> n%d\n", parent.ID, n.ID)
		}
		for _, s := range n.Stores {
			c.printf("  n%d -.- %s\n", n.ID, c.shape(s, `[("%s")]`, s.Name+s.remark()))
		}
		if n.Writes != nil {
			c.printf("  n%d --> %s\n", n.ID, c.topic(n.Writes))
		}
	}
	return c.String()
}

type chart struct {
	strings.Builder
	// ids has the topics and stores that are drawn.
	ids map[any]string
}

func (c *chart) printf(format string, args ...any) { fmt.Fprintf(&c.Builder, format, args...) }

func (c *chart) box(id, title string, nodes []*Node) {
	c.printf("  subgraph %s[\"%s\"]\n", id, title)
	for _, n := range nodes {
		c.printf("    n%d(\"%s\")\n", n.ID, escape(strings.TrimSpace(n.Kind+" "+n.Name)))
	}
	c.WriteString("  end\n")
}

// topic goes by value, since a user's topic that is both written and read is declared twice.
func (c *chart) topic(t *Topic) string { return c.shape(*t, `[/"%s"/]`, t.Name+t.remark()) }

// shape returns an id, with its outline and label the first time.
func (c *chart) shape(key any, outline, label string) string {
	if id, drawn := c.ids[key]; drawn {
		return id
	}
	c.ids[key] = "d" + strconv.Itoa(len(c.ids))
	return c.ids[key] + fmt.Sprintf(outline, escape(label))
}

// escape writes as an entity whatever Mermaid, Markdown or HTML might act on.
func escape(label string) string {
	var b strings.Builder
	for _, r := range label {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,-()", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}

// MermaidFault draws the faults of a graph that has no plan.
func MermaidFault(err error) string {
	return "flowchart TD\n  fault[\"" + escape("faulty topology: "+err.Error()) + "\"]\n"
}
