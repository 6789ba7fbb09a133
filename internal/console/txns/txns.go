// Package txns has the console's pages of transactions: the ids that the coordinators
// know, and on request those that hang in partitions, with an abort for each.
package txns

import (
	"embed"
	"time"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

//go:embed templates
var files embed.FS

// Routes registers the pages under /transactions.
func Routes(site *web.Site) {
	site.Get("/transactions", func(r *web.Request) error {
		// An address of its own would hide the id of that name.
		if r.FormValue("tab") == "hanging" {
			return listHanging(r)
		}
		return list(r)
	})
	site.Get("/transactions/{id}", show)
	site.Post("/transactions/{id}/abort", abort)
	site.Post("/transactions/abort-hanging", abortHanging)
}

// clusterOf gives a search of every partition its share of all the time that the page has.
func clusterOf(r *web.Request) *admin.Cluster {
	var options admin.Options
	if deadline, ok := r.Context().Deadline(); ok {
		options.Timeout = time.Until(deadline).Round(time.Second)
	}
	return admin.New(r.Client, options)
}

// timeOf returns the zero time for nil.
func timeOf(unixMilli *int64) time.Time {
	if unixMilli == nil {
		return time.Time{}
	}
	return time.UnixMilli(*unixMilli)
}
