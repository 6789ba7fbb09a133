package node

import (
	"context"

	"github.com/klamm-io/klamm/internal/metadata"
)

// Image returns the latest metadata that the node has.
func (n *Node) Image() *metadata.Image { return n.feed.Image() }

// ClusterID returns the id of the node's cluster.
func (n *Node) ClusterID() string { return n.Image().ClusterID }

// Await returns metadata that meets a condition, once the node acts on it.
func (n *Node) Await(ctx context.Context, met func(*metadata.Image) bool) (*metadata.Image, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(n.life, func() { cancel(context.Cause(n.life)) })()
	image, err := n.feed.Await(ctx, met)
	if err == nil && n.replicas != nil {
		err = n.replicas.Await(ctx, image.Version)
	}
	return image, err
}

// followMetadata hands each change to the parts that act on it, the first before it returns.
func (n *Node) followMetadata(context.Context) error {
	change, more := n.feed.Take()
	change.NodeConfigs = true
	if err := n.admit(change); err != nil {
		return err
	}
	if n.member != nil {
		n.replicas.Activate(change, n.Settings())
		n.applyToCoordinators(change)
		n.dirs.SetCleanEpoch(n.member.epoch)
		n.background(n.reportDeletions)
		n.background(n.reportCordon)
	}
	collect := n.startCollector()
	collect(change)
	n.background(func(ctx context.Context) {
		for {
			select {
			case <-more:
			case <-ctx.Done():
				return
			}
			change, more = n.feed.Take()
			if err := n.admit(change); err != nil {
				n.fail(err)
				return
			}
			if n.member != nil {
				n.replicas.Apply(change, n.Settings())
				n.applyToCoordinators(change)
			}
			collect(change)
		}
	})
	return nil
}

// admit takes on a change's settings. It refuses metadata whose leaderships are meant for another process.
func (n *Node) admit(change metadata.Change) error {
	if n.member != nil {
		if err := n.member.check(change.Image); err != nil {
			return err
		}
	}
	if change.NodeConfigs {
		n.resolveSettings(change.Image.Dynamic(n.self.NodeID))
		n.server.SettingsChanged()
		n.renewSecurity()
	}
	return nil
}
