package groups

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

// detailTimeout is all that a coordinator or leader in trouble may add to a list.
const detailTimeout = 5 * time.Second

var listPage = web.NewPage[listView](files, "templates/list.html", "templates/parts.html")

type listView struct {
	section
	// All counts the section's groups, and States those in each state.
	All    int
	States map[string]int
	List   web.List[summary]
	// Trouble is why something is missing.
	Trouble error
}

// summary has nil for what the cluster cannot say.
type summary struct {
	Group, Type, ProtocolType, State string
	Members                          *int
	Lag                              *int64
}

func (s section) list(r *web.Request) error {
	c := admin.New(r.Client, admin.Options{})
	listed, listErr := c.ListGroups(r.Context())
	if listErr != nil && len(listed) == 0 {
		return listErr
	}
	view := listView{section: s, States: map[string]int{}}
	state := r.FormValue("state")
	var chosen []kadm.ListedGroup
	for _, g := range listed.Sorted() {
		if sectionOf(g.GroupType) != s {
			continue
		}
		view.All++
		view.States[g.State]++
		if state == "" || g.State == state {
			chosen = append(chosen, g)
		}
	}
	page := web.Paginate(r, chosen, func(g kadm.ListedGroup) string { return g.Group })
	summaries, err := summarize(r.Context(), c, page.Items)
	view.List, view.Trouble = web.WithItems(page, summaries), cmp.Or(listErr, err)
	return listPage.Render(r, s.Title, view)
}

// summarize has a row for each group, beside the error if some lack their figures.
func summarize(ctx context.Context, c *admin.Cluster, listed []kadm.ListedGroup) ([]summary, error) {
	if len(listed) == 0 {
		return nil, nil
	}
	names := make([]string, len(listed))
	for i, g := range listed {
		names[i] = g.Group
	}
	// Each step has its own limit, so that a lost coordinator leaves the other groups their lag.
	describing, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	views := c.Groups(describing, names...)
	measuring, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	described, trouble := c.MeasureLag(measuring, views)

	summaries := make([]summary, len(listed))
	for i, g := range listed {
		summaries[i] = summary{Group: g.Group, Type: g.GroupType, ProtocolType: g.ProtocolType, State: g.State}
		d := described[i]
		if d.Err == nil {
			summaries[i].Members, summaries[i].Lag = new(len(d.Members)), d.Lag
		} else if _, deleted := errors.AsType[admin.MissingGroupError](d.Err); !deleted {
			trouble = cmp.Or(trouble, d.Err)
		}
	}
	return summaries, trouble
}
