package link

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/wire"
)

// heartbeatPatience, in intervals, leaves time for another attempt within a session.
const heartbeatPatience = 3

// Heartbeat keeps this node's broker registered.
func (l *Link) Heartbeat(ctx context.Context, h controller.Heartbeat) (controller.Pulse, error) {
	return route[controller.Pulse]{
		lane: l.heartbeats, patience: heartbeatPatience * l.cfg.Settings().HeartbeatInterval,
		local: func(ctx context.Context) (controller.Pulse, error) { return l.cfg.Local.Heartbeat(ctx, h) },
		remote: func(ctx context.Context, client *wire.Client) (controller.Pulse, error) {
			resp, err := do[*kmsg.BrokerHeartbeatResponse](ctx, client, &kmsg.BrokerHeartbeatRequest{
				Version: 1, BrokerID: h.Broker, BrokerEpoch: h.Epoch, CurrentMetadataOffset: int64(h.Version),
				WantFence: h.WantFence, WantShutdown: h.WantShutdown,
			})
			if err != nil {
				return controller.Pulse{}, err
			}
			return controller.Pulse{
				CaughtUp: resp.IsCaughtUp, Fenced: resp.IsFenced, ShouldShutDown: resp.ShouldShutdown,
				Version: uint64(number(&resp.UnknownTags, versionTag)), Census: uint64(number(&resp.UnknownTags, censusTag)),
			}, decodeError(&resp.UnknownTags, resp.ErrorCode)
		},
	}.call(ctx, l)
}

// ServeHeartbeat answers Heartbeat, and returns the error that it put in resp.
func ServeHeartbeat(ctx context.Context, c *controller.Controller, req *kmsg.BrokerHeartbeatRequest, resp *kmsg.BrokerHeartbeatResponse) error {
	pulse, err := c.Heartbeat(ctx, controller.Heartbeat{
		Broker: req.BrokerID, Epoch: req.BrokerEpoch, Version: uint64(max(req.CurrentMetadataOffset, 0)),
		WantFence: req.WantFence, WantShutdown: req.WantShutdown,
	})
	if resp.ErrorCode = encodeError(&resp.UnknownTags, err); err == nil {
		resp.IsCaughtUp, resp.IsFenced, resp.ShouldShutdown = pulse.CaughtUp, pulse.Fenced, pulse.ShouldShutDown
		setNumber(&resp.UnknownTags, versionTag, int64(pulse.Version))
		if pulse.Census != 0 {
			setNumber(&resp.UnknownTags, censusTag, int64(pulse.Census))
		}
	}
	return err
}
