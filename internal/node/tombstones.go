package node

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	// maxTombstones is how many deleted topics gather before the node reports them dealt with.
	maxTombstones = 1000
	// reportPause spaces the reports after one that failed.
	reportPause = time.Second
)

// reportDeletions lets the controller forget deleted topics, whose tombstones would otherwise pile up.
func (n *Node) reportDeletions(ctx context.Context) {
	// While another broker is down the count stays high, and only more deletions are news.
	for dealtWith := 0; ; {
		image, err := n.Await(ctx, func(image *metadata.Image) bool {
			dealtWith = min(dealtWith, image.TombstoneCount())
			return image.TombstoneCount() >= dealtWith+maxTombstones
		})
		// The deletions have been carried out by now, or have failed.
		if err != nil || n.dirs.Err() != nil || n.dirs.FirstOffline() != nil {
			return
		}
		version, err := n.link.Report(ctx, controller.Report{Broker: n.self.NodeID, Epoch: n.member.epoch, CleanedThrough: image.Version})
		if err == nil {
			dealtWith = image.TombstoneCount()
			err = n.replicas.Await(ctx, version)
		}
		if err != nil {
			if !sleep.For(ctx, reportPause) {
				return
			}
		}
	}
}
