// Package console is the web console: the frame in package web, and a package for each family of pages.
//
// It is a client of the cluster. It reaches data only through franz-go, over connections
// that the brokers take for those of the logged-in user, so their ACLs, quotas and audit apply.
package console

import (
	"github.com/klamm-io/klamm/internal/console/acls"
	"github.com/klamm-io/klamm/internal/console/connectors"
	"github.com/klamm-io/klamm/internal/console/groups"
	"github.com/klamm-io/klamm/internal/console/overview"
	"github.com/klamm-io/klamm/internal/console/topics"
	"github.com/klamm-io/klamm/internal/console/txns"
	"github.com/klamm-io/klamm/internal/console/web"
)

// New returns the console, which must be closed.
func New(cfg web.Config) *web.Site {
	site := web.NewSite(cfg)
	overview.Routes(site)
	topics.Routes(site)
	groups.Routes(site)
	txns.Routes(site)
	connectors.Routes(site)
	acls.Routes(site)
	return site
}
