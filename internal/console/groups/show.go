package groups

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

var groupPage = web.NewPage[groupView](files, "templates/group.html", "templates/settings.html", "templates/parts.html")

type groupView struct {
	Section section
	admin.GroupDescription
	// Tab is "members", "settings", or empty for the offsets. Only its list is filled in.
	Tab        string
	Offsets    web.List[offsetRow]
	MemberList web.List[memberRow]
	// Settings is nil unless the group is a queue.
	Settings *queueSettings
	// Trouble is why some lags are missing.
	Trouble error
}

type offsetRow struct {
	admin.PartitionLag
	// Reader is nil if the partition is not assigned.
	Reader *admin.Member
}

type memberRow struct {
	admin.Member
	Reads []topicShare
	// Moving is set while the member has yet to reach its target, which is Next.
	Moving bool
	Next   []topicShare
}

// topicShare is some partitions of a topic, written as in "0–3, 7".
type topicShare struct{ Topic, Partitions string }

func (s section) show(r *web.Request) error {
	c := admin.New(r.Client, admin.Options{})
	g, err := s.find(r, c)
	if err != nil {
		return err
	}
	if other := sectionOf(g.Type); other != s {
		return r.Redirect(web.Path(other.Path, g.Group), "")
	}
	for i, m := range g.Members {
		g.Members[i].Host = strings.TrimPrefix(m.Host, "/") // The protocol has it as Java prints an address.
	}
	described, trouble := c.MeasureLag(r.Context(), []admin.GroupView{g})
	view := groupView{Section: s, GroupDescription: described[0], Trouble: trouble}
	if view.Err != nil {
		view.Trouble = view.Err
	}
	if s.Queues {
		view.Settings = settingsOf(r.Context(), c, g.Group)
	}
	switch tab := r.FormValue("tab"); {
	case tab == "members":
		view.Tab, view.MemberList = tab, memberRows(r, g.Members)
	case tab == "settings" && s.Queues:
		view.Tab = tab
	default:
		view.Offsets = offsetRows(r, view.GroupDescription)
	}
	return groupPage.Render(r, g.Group, view)
}

func offsetRows(r *web.Request, d admin.GroupDescription) web.List[offsetRow] {
	members := map[string]*admin.Member{}
	for i, m := range d.Members {
		members[m.Member] = &d.Members[i]
	}
	rows := make([]offsetRow, len(d.Partitions))
	for i, p := range d.Partitions {
		if rows[i].PartitionLag = p; p.Owner != nil {
			rows[i].Reader = members[*p.Owner]
		}
	}
	return web.Paginate(r, rows, func(row offsetRow) string { return row.Topic })
}

func memberRows(r *web.Request, members []admin.Member) web.List[memberRow] {
	sorted := slices.SortedFunc(slices.Values(members), func(a, b admin.Member) int { return strings.Compare(a.Member, b.Member) })
	page := web.Paginate(r, sorted, func(m admin.Member) string {
		return strings.Join([]string{m.Member, admin.TextOf(m.Instance), m.Client, m.Host}, " ")
	})
	rows := make([]memberRow, len(page.Items))
	for i, m := range page.Items {
		rows[i] = memberRow{Member: m, Reads: sharesOf(m.Assignment), Moving: m.IsMoving(), Next: sharesOf(m.Target)}
	}
	return web.WithItems(page, rows)
}

func sharesOf(assignment map[string][]int32) (shares []topicShare) {
	for _, topic := range slices.Sorted(maps.Keys(assignment)) {
		shares = append(shares, topicShare{topic, ranges(assignment[topic])})
	}
	return shares
}

// ranges shortens the runs in sorted numbers.
func ranges(numbers []int32) string {
	var parts []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[n-1]+1 {
			n++
		}
		if n == 1 {
			parts = append(parts, strconv.Itoa(int(numbers[0])))
		} else {
			parts = append(parts, fmt.Sprintf("%d–%d", numbers[0], numbers[n-1]))
		}
		numbers = numbers[n:]
	}
	return strings.Join(parts, ", ")
}
