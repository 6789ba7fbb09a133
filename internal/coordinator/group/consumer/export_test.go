package consumer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Dump shows all that follows from a group's records.
func (g *Group) Dump() string {
	var out strings.Builder
	fmt.Fprintln(&out, g.epoch, g.target, g.named, g.regexes, g.votes, g.support, g.classicMembers, g.holders, len(g.subscriptions))
	for _, m := range g.Sorted() {
		fmt.Fprintf(&out, "%s %q %v %v\n", m.id, m.profile.encode(), m.target, m.current)
	}
	for _, instance := range slices.Sorted(maps.Keys(g.byInstance)) {
		fmt.Fprintln(&out, instance, g.byInstance[instance].id)
	}
	for _, regex := range slices.Sorted(maps.Keys(g.patterns)) {
		fmt.Fprintln(&out, regex, g.patterns[regex].topics)
	}
	return out.String()
}
