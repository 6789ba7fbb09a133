package node

import (
	"context"
	"sync"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

// maxTombstones is how many deleted topics gather before the node reports them dealt with.
const maxTombstones = 1000

func (n *Node) startReportingDeletions(ctx context.Context) {
	reporting, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { n.reportDeletions(reporting) })
	n.onClose(running.Wait)
	n.onClose(stop)
}

// noteTombstones prompts a report once enough have gathered.
func (n *Node) noteTombstones(image *metadata.Image) {
	if image.TombstoneCount() >= maxTombstones {
		select {
		case n.deletions <- struct{}{}:
		default:
		}
	}
}

// reportDeletions lets the controller forget deleted topics, whose tombstones would otherwise pile up.
func (n *Node) reportDeletions(ctx context.Context) {
	for {
		select {
		case <-n.deletions:
		case <-ctx.Done():
			return
		}
		// The controller shows an image only once its deletions have been carried out or have failed.
		report := controller.ReportCleaned{Broker: n.broker().NodeID, Through: n.controller.Image().Version}
		if n.dir.Err() != nil {
			return
		}
		if _, err := controller.Run(ctx, n.controller, report); err != nil && ctx.Err() == nil {
			n.cfg.Logger.Warn("could not report finished deletions", "err", err)
		}
	}
}
