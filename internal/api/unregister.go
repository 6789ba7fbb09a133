package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/quorum"
)

var unregisterLayout = layout{fixed(4)}

func handleUnregisterBroker(ctx context.Context, c *call, req *kmsg.UnregisterBrokerRequest, resp *kmsg.UnregisterBrokerResponse) {
	err := decideWhole(ctx, c, controller.UnregisterBroker{ID: req.BrokerID})
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err == nil {
		c.Logger.Info("unregistered a broker", "broker", req.BrokerID)
	}
}

func handleUnregisterController(ctx context.Context, c *call, req *kmsg.UnregisterControllerRequest, resp *kmsg.UnregisterControllerResponse) {
	err := c.actOnQuorum(func() error {
		err := c.Quorum.Unregister(ctx, req.ControllerID)
		if errors.Is(err, quorum.ErrUnknownMember) {
			return kafkaerr.New(kerr.ControllerIDNotRegistered, "controller %d is not registered", req.ControllerID)
		}
		return err
	})
	if resp.ErrorCode, resp.ErrorMessage = c.explain(err); err == nil {
		c.Logger.Info("unregistered a controller", "node", req.ControllerID)
	}
}
