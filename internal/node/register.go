package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

// join recovers a broker's logs and makes this process a member of its cluster.
func (n *Node) join(ctx context.Context) error {
	if n.replicas == nil {
		return nil
	}
	image, err := n.awaitLevel(ctx)
	if err != nil {
		return err
	}
	n.resolveSettings(image.Dynamic(n.self.NodeID))
	if err := n.replicas.Recover(ctx, image, n.Settings()); err != nil {
		return err
	}
	// Recovery has just finished every deletion.
	epoch, err := n.register(ctx, image.Version)
	if err != nil {
		return fmt.Errorf("registering broker %d: %w", n.self.NodeID, err)
	}
	n.member = newMember(n, epoch)
	n.background(n.member.answerCensus)
	n.background(n.member.beat)
	// The registration is in the first version that reaches its epoch, though a later one may have dropped it.
	_, err = n.feed.Await(ctx, func(image *metadata.Image) bool { return int64(image.Version) >= epoch })
	return err
}

// awaitLevel holds a second broker back until the cluster can have one. To exit
// instead might take a voter away, without which the level could never be raised.
func (n *Node) awaitLevel(ctx context.Context) (*metadata.Image, error) {
	admits := func(image *metadata.Image) bool {
		return image.Level >= metadata.LevelReplicated || !image.HasOtherBroker(n.self.NodeID)
	}
	if !admits(n.Image()) {
		n.cfg.Logger.Warn("the cluster's feature level allows only one broker; waiting for `klamm cluster upgrade`")
	}
	image, err := n.feed.Await(ctx, admits)
	if err != nil {
		return nil, fmt.Errorf("waiting for `klamm cluster upgrade` to allow a second broker: %w", err)
	}
	return image, nil
}

// register goes on while another process holds the id, since its session may be about to end.
func (n *Node) register(ctx context.Context, cleanedThrough uint64) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, n.broker().RegistrationTimeout)
	defer cancel()
	defaults := n.cfg.Settings.Defaults()
	request := controller.RegisterBroker{
		Broker: metadata.Broker{
			ID: n.self.NodeID, Incarnation: n.self.Incarnation, DirectoryID: n.self.DirectoryID, Rack: n.broker().Rack,
			Endpoints: n.advertisedOn(false), CleanedThrough: cleanedThrough, MaxLevel: metadata.MaxLevel,
			Defaults: metadata.Defaults{MinInSyncReplicas: defaults.MinInSyncReplicas, Durability: string(defaults.Durability)},
		},
		ClusterID: n.ClusterID(), CleanEpoch: n.dirs.CleanEpoch(),
	}
	n.describeDirs(&request)
	var refusal error
	for {
		image, changed := n.feed.Watch()
		if request.Replaces = -1; image.Broker(n.self.NodeID) != nil {
			request.Replaces = image.Broker(n.self.NodeID).Epoch
		}
		epoch, err := n.link.Register(ctx, request)
		switch {
		case err == nil:
			return epoch, nil
		case ctx.Err() != nil:
			return -1, errors.Join(refusal, err)
		case errors.Is(err, kerr.DuplicateBrokerRegistration):
			if refusal == nil {
				n.cfg.Logger.Warn("another process holds this node.id; waiting for it to end", "address", image.Broker(n.self.NodeID).PeerAddress())
			}
			refusal = fmt.Errorf("another process, at %s, has this node.id: %w", image.Broker(n.self.NodeID).PeerAddress(), err)
		case errors.Is(err, kerr.KafkaStorageError) && !n.isAlone():
			// The active controller's disk has failed it, and another controller may take over.
			refusal = err
		case !errors.Is(err, kerr.StaleBrokerEpoch) && !errors.Is(err, kerr.RequestTimedOut):
			return -1, err
		}
		select {
		case <-changed:
		case <-time.After(n.broker().HeartbeatInterval):
		case <-ctx.Done():
		}
	}
}
