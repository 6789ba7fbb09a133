// Package groups has the console's pages of groups and of queues.
//
// A queue is a share group, and is listed, reset and deleted as any other. So the two
// sections share their handlers, and differ in their words and in a queue's settings.
//
// A list asks for the members and lag of only the groups on the page shown. A reset
// is planned by a GET, whose page carries the new offsets to the POST that stores them.
package groups

import (
	"embed"
	"errors"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

//go:embed templates
var files embed.FS

// section is the groups or the queues, with its words for things.
type section struct {
	Queues bool
	// Path is the first segment of its addresses.
	Path, Title, Noun string
	// Offset and Lag head columns.
	Offset, Lag string
}

var (
	groupSection = section{Path: "groups", Title: "Groups", Noun: "group", Offset: "Committed", Lag: "Lag"}
	queueSection = section{Queues: true, Path: "queues", Title: "Queues", Noun: "queue", Offset: "Start", Lag: "Backlog"}
)

// Routes registers the pages under /groups and /queues.
func Routes(site *web.Site) {
	for _, s := range []section{groupSection, queueSection} {
		root := "/" + s.Path
		site.Get(root, s.list)
		site.Get(root+"/{name}", s.show)
		site.Get(root+"/{name}/reset", s.previewReset)
		site.Post(root+"/{name}/reset", s.applyReset)
		site.Post(root+"/{name}/delete", s.delete)
	}
}

func sectionOf(groupType string) section {
	if groupType == admin.ShareGroup {
		return queueSection
	}
	return groupSection
}

// find describes the group that the address names, whichever section it belongs to.
func (s section) find(r *web.Request, c *admin.Cluster) (admin.GroupView, error) {
	name := r.PathValue("name")
	g := c.Groups(r.Context(), name)[0]
	if _, missing := errors.AsType[admin.MissingGroupError](g.Err); missing {
		return g, web.NotFound("There is no %s named %q.", s.Noun, name)
	}
	return g, web.Needs(g.Err, "DESCRIBE on the group %s", name)
}

// findOwn is find for a change, which must not reach a group of the other section.
func (s section) findOwn(r *web.Request, c *admin.Cluster) (admin.GroupView, error) {
	g, err := s.find(r, c)
	if other := sectionOf(g.Type); err == nil && other != s {
		return g, web.NotFound("%q is not a %s. It is listed under %s.", g.Group, s.Noun, other.Title)
	}
	return g, err
}

// refuseLive fails if a group has members, which rules out what done names.
func (s section) refuseLive(g admin.GroupView, done string) error {
	if len(g.Members) == 0 {
		return nil
	}
	return web.Invalid("The %s cannot be %s while it has members, and it has %d. Stop them first. One that was killed stays until its session times out.",
		s.Noun, done, len(g.Members))
}
