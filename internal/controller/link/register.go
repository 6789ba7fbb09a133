package link

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// Register registers this node's broker, and returns its epoch.
func (l *Link) Register(ctx context.Context, r controller.RegisterBroker) (epoch int64, err error) {
	epoch, err = route[int64]{
		lane:  l.control,
		local: func(ctx context.Context) (int64, error) { return l.cfg.Local.Register(ctx, r) },
		remote: func(ctx context.Context, client *wire.Client) (int64, error) {
			resp, err := do[*kmsg.BrokerRegistrationResponse](ctx, client, encodeRegistration(r))
			if err != nil {
				return -1, err
			}
			return resp.BrokerEpoch, decodeError(&resp.UnknownTags, resp.ErrorCode)
		},
	}.call(ctx, l)
	if err != nil {
		return -1, err
	}
	l.epoch.Store(epoch)
	return epoch, nil
}

// ServeRegistration answers Register, and returns the error that it put in resp.
func ServeRegistration(ctx context.Context, c *controller.Controller, req *kmsg.BrokerRegistrationRequest, resp *kmsg.BrokerRegistrationResponse) error {
	r, err := decodeRegistration(req)
	if err == nil {
		resp.BrokerEpoch, err = c.Register(ctx, r)
	}
	if resp.ErrorCode = encodeError(&resp.UnknownTags, err); err != nil {
		resp.BrokerEpoch = -1
	}
	return err
}

func encodeRegistration(r controller.RegisterBroker) *kmsg.BrokerRegistrationRequest {
	b := &r.Broker
	req := &kmsg.BrokerRegistrationRequest{
		Version: 4, BrokerID: b.ID, ClusterID: r.ClusterID, IncarnationID: b.Incarnation,
		LogDirs: [][16]byte{b.DirectoryID}, PreviousBrokerEpoch: r.CleanEpoch,
		Features: []kmsg.BrokerRegistrationRequestFeature{
			{Name: metadata.LevelFeature, MinSupportedVersion: int16(metadata.LevelSingleBroker), MaxSupportedVersion: int16(b.MaxLevel)},
		},
	}
	if b.Rack != "" {
		req.Rack = &b.Rack
	}
	for _, e := range b.Endpoints {
		req.Listeners = append(req.Listeners, kmsg.BrokerRegistrationRequestListener{Name: e.Listener, Host: e.Host, Port: uint16(e.Port)})
	}
	setNumber(&req.UnknownTags, replacesTag, r.Replaces)
	setNumber(&req.UnknownTags, cleanedThroughTag, int64(b.CleanedThrough))
	setNumber(&req.UnknownTags, minInSyncTag, int64(b.Defaults.MinInSyncReplicas))
	req.UnknownTags.Set(durabilityTag, []byte(b.Defaults.Durability))
	encodeRegisteredDirs(&req.UnknownTags, r)
	return req
}

func decodeRegistration(req *kmsg.BrokerRegistrationRequest) (controller.RegisterBroker, error) {
	tags := &req.UnknownTags
	b := metadata.Broker{
		ID: req.BrokerID, Incarnation: req.IncarnationID, CleanedThrough: uint64(number(tags, cleanedThroughTag)),
		Defaults: metadata.Defaults{MinInSyncReplicas: int(number(tags, minInSyncTag)), Durability: string(tag(tags, durabilityTag))},
	}
	if req.Rack != nil {
		b.Rack = *req.Rack
	}
	for _, l := range req.Listeners {
		b.Endpoints = append(b.Endpoints, metadata.Endpoint{Listener: l.Name, Host: l.Host, Port: int32(l.Port)})
	}
	for _, f := range req.Features {
		if f.Name == metadata.LevelFeature {
			b.MaxLevel = metadata.Level(f.MaxSupportedVersion)
		}
	}
	var err error
	switch {
	case b.MaxLevel < metadata.LevelSingleBroker:
		err = kafkaerr.New(kerr.UnsupportedVersion, "broker %d does not support the feature %s: only Klamm's brokers can join", b.ID, metadata.LevelFeature)
	case b.ID < 0 || len(b.Endpoints) == 0 || len(req.LogDirs) != 1:
		err = kafkaerr.New(kerr.InvalidRegistration, "a broker needs an id that is not negative, a listener, and the id of its metadata directory")
	default:
		b.DirectoryID = req.LogDirs[0]
	}
	r := controller.RegisterBroker{Broker: b, ClusterID: req.ClusterID, CleanEpoch: req.PreviousBrokerEpoch, Replaces: number(tags, replacesTag)}
	decodeRegisteredDirs(tags, &r)
	return r, err
}
