package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

var bindLayout = layout{text(), blob(), text(), text()}

// handleBind believes the request about its user, as an envelope is believed.
func handleBind(_ context.Context, c *call, req *link.BindRequest, resp *link.PrivateResponse) {
	var err error
	switch between := c.Settings().Broker().InterBrokerListener; {
	case c.listener.Name != between:
		err = kafkaerr.New(kerr.InvalidRequest, "only connections to the inter-broker listener, %s, can be bound to a user", between)
	case req.Who.Principal == "":
		err = kafkaerr.New(kerr.InvalidRequest, "the request names no principal")
	case !c.frame.Bind(new(req.Who)):
		err = kafkaerr.New(kerr.InvalidRequest, "the connection is bound to %s already", c.who.Principal)
	default:
		return
	}
	link.Refuse(resp, err)
	c.code(err)
}
