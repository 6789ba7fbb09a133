package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
)

// Dirs returns the node's data directories.
func (n *Node) Dirs() *storage.Dirs { return n.dirs }

// claimDirs comes after the check of the level, since an earlier release cannot open what it writes.
func (n *Node) claimDirs() error {
	if level := n.Image().Level; n.dirs.AreSeveral() && level < metadata.LevelTiered {
		return fmt.Errorf("several data directories need %s %d, and the cluster is at %d: start with one, and run `klamm cluster upgrade`",
			metadata.LevelFeature, metadata.LevelTiered, level)
	}
	identity := storage.Identity{ClusterID: n.ClusterID(), NodeID: n.self.NodeID, DirectoryID: n.self.DirectoryID, Encrypted: n.keys != nil}
	return n.dirs.Claim(identity, n.cfg.Random)
}

// describeDirs completes a registration with what recovery has found.
func (n *Node) describeDirs(r *controller.RegisterBroker) {
	image := n.replicas.Image()
	r.Offline, r.Broker.Cordoned = n.replicas.Offline(), n.isCordoned(image)
	for _, d := range n.dirs.LogDirs() {
		r.Broker.LogDirs = append(r.Broker.LogDirs, strings.ToValidUTF8(d.Path(), "?"))
	}
	// A directory that is offline may still hold deleted topics.
	if n.dirs.FirstOffline() != nil {
		if r.Broker.CleanedThrough = 0; image.Broker(n.self.NodeID) != nil {
			r.Broker.CleanedThrough = image.Broker(n.self.NodeID).CleanedThrough
		}
	}
	var only []storage.PartitionID
	for _, id := range n.dirs.Lost() {
		r.Lost = append(r.Lost, metadata.PartitionKey{Topic: id.TopicID, Index: id.Partition})
		if len(image.TopicByID(id.TopicID).Partition(id.Partition).Replicas) == 1 {
			only = append(only, id)
		}
	}
	if len(only) > 0 {
		n.cfg.Logger.Error("a data directory has been replaced or removed; partitions that had no other replica have lost their records, and start again empty",
			"partitions", len(only), "first", only[0])
	}
}

func (n *Node) isCordoned(image *metadata.Image) bool {
	return image.Level >= metadata.LevelTiered && n.dirs.AreCordoned()
}

// reportCordon keeps the controller's view of whether the broker takes new replicas true.
func (n *Node) reportCordon(ctx context.Context) {
	for {
		image, changed := n.feed.Watch()
		if n.replicas.Await(ctx, image.Version) != nil {
			return
		}
		if b, cordoned := image.Broker(n.self.NodeID), n.isCordoned(image); b != nil && b.Cordoned != cordoned {
			report := controller.Report{Broker: b.ID, Epoch: n.member.epoch, Dirs: controller.DirNews{Cordoned: &cordoned}}
			_, _ = n.link.Report(ctx, report) // The metadata shows whether it arrived.
			changed = nil
		}
		// A directory may fail with no change of the metadata.
		select {
		case <-changed:
		case <-time.After(n.broker().HeartbeatInterval):
		case <-ctx.Done():
			return
		}
	}
}
