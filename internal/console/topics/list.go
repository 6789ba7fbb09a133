package topics

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

var listPage = newPage[listView]("list.html")

type listView struct {
	List web.List[summary]
	// Internal counts the cluster's own topics, shown or not.
	Internal                  int
	ShowInternal, SizesDenied bool
}

func showList(r *web.Request) error {
	if r.FormValue("create") != "" {
		return createPage.Render(r, createTitle, struct{}{})
	}
	topics, err := admin.Layout(r.Context(), r.Client)
	if err != nil {
		return err
	}
	view := listView{ShowInternal: r.FormValue("internal") != ""}
	topics = slices.DeleteFunc(topics, func(t kmsg.MetadataResponseTopic) bool {
		if t.IsInternal {
			view.Internal++
		}
		return t.IsInternal && !view.ShowInternal
	})
	name := func(t kmsg.MetadataResponseTopic) string { return admin.TextOf(t.Topic) }
	slices.SortFunc(topics, func(a, b kmsg.MetadataResponseTopic) int { return cmp.Compare(name(a), name(b)) })
	page := web.Paginate(r, topics, name)
	u := measure(r, page.Items)
	rows := make([]summary, len(page.Items))
	for i, t := range page.Items {
		rows[i] = u.summarize(t)
	}
	view.List, view.SizesDenied = web.WithItems(page, rows), u.sizesDenied
	return listPage.Render(r, "Topics", view)
}
