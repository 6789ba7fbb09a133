package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/controller/link"
)

// These are the requests between nodes. Package link has both ends of each.
var (
	brokerRegistrationLayout = layout{
		fixed(4), text(), fixed(16), structs(text(), text(), fixed(4)), structs(text(), fixed(4)), text(),
		fixed(1).from(1), values(fixed(16)).from(2), fixed(8).from(3),
	}
	brokerHeartbeatLayout = layout{fixed(22)}
	alterPartitionLayout  = layout{
		fixed(12),
		structs(fixed(16), structs(fixed(8), values(fixed(4)).until(2), structs(fixed(12)).from(3), fixed(5))),
	}
	allocateProducerIDsLayout = layout{fixed(12)}
	reportLayout              = layout{fixed(20), structs(fixed(37)), structs(fixed(20))}
	alterTierLayout           = layout{fixed(36), structs(fixed(32), structs(fixed(76), structs(fixed(12))))}
	quorumLayout              = layout{blob()}
	lettersLayout             = layout{structs(fixed(20), blob())}
)

// forNodesOnly has each endpoint ask for CLUSTER_ACTION before anything else.
func forNodesOnly(endpoints []*endpoint) []*endpoint {
	for _, e := range endpoints {
		handle := e.handle
		e.handle = func(ctx context.Context, c *call, req kmsg.Request) error {
			err := c.needCluster(kmsg.ACLOperationClusterAction)
			if err == nil {
				return handle(ctx, c, req)
			}
			resp := req.ResponseKind()
			link.Refuse(resp, err)
			c.code(err)
			c.respond(resp)
			return nil
		}
	}
	return endpoints
}

// fromBroker adapts the controller's end of a call. Only a node that is a
// controller serves these.
func fromBroker[Req kmsg.Request, Resp kmsg.Response](serve func(context.Context, *controller.Controller, Req, Resp) error) handler {
	return custom(func(ctx context.Context, c *call, req Req) error {
		bounded, cancel := context.WithTimeout(ctx, c.Settings().Broker().ControllerTimeout)
		defer cancel()
		resp, _ := req.ResponseKind().(Resp)
		err := serve(bounded, c.Controller, req, resp)
		if err != nil && ctx.Err() != nil {
			return err // The node is stopping, and hanging up sends the broker to the next controller.
		}
		c.code(err)
		c.respond(resp)
		return nil
	})
}

func handleQuorum(ctx context.Context, c *call, req *link.QuorumRequest, resp *link.PrivateResponse) {
	ctx, stop := c.frame.Watch(ctx)
	defer stop()
	link.ServeQuorum(ctx, c.Quorum, req, resp)
}

func handleLetters(ctx context.Context, c *call, req *link.LettersRequest, resp *link.PrivateResponse) {
	errs := c.DeadLetters.Receive(ctx, req.Parcels)
	for _, err := range errs {
		c.code(err)
	}
	link.AnswerLetters(resp, errs)
}
