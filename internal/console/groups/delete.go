package groups

import (
	"fmt"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

func (s section) delete(r *web.Request) error {
	c := admin.New(r.Client, admin.Options{})
	g, err := s.findOwn(r, c)
	if err != nil {
		return err
	}
	if err := s.refuseLive(g, "deleted"); err != nil {
		return err
	}
	warning := "Its offsets will be lost. A consumer that joins it later begins where its auto.offset.reset says. The records stay in their topics."
	if s.Queues {
		warning = "It will forget which records are settled. A member that joins it later begins where share.auto.offset.reset says. The records and the queue's settings stay."
	}
	confirmed, err := r.Confirm(web.Confirmation{
		Title: fmt.Sprintf("Delete the %s %s?", s.Noun, g.Group), Warning: warning, Button: "Delete " + s.Noun, Cancel: web.Path(s.Path, g.Group),
	})
	if !confirmed {
		return err
	}
	if err := c.DeleteGroup(r.Context(), g.Group); err != nil {
		return web.Needs(err, "DELETE on the group %s", g.Group)
	}
	return r.Redirect(web.Path(s.Path), fmt.Sprintf("Deleted the %s %s.", s.Noun, g.Group))
}
