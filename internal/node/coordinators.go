package node

import (
	"context"

	"github.com/klamm-io/klamm/internal/metadata"
)

// coordinated is how far the coordinators have followed the metadata.
type coordinated struct {
	version uint64
	// next is closed once they have got further.
	next chan struct{}
}

// applyToCoordinators comes after the replicas, whose leaderships the coordinators take up.
func (n *Node) applyToCoordinators(change metadata.Change) {
	n.groups.Apply(change)
	if last := n.coordinated.Swap(&coordinated{version: change.Image.Version, next: make(chan struct{})}); last != nil {
		close(last.next)
	}
}

// awaitCoordinators is for requests, none of which is served before the first change.
func (n *Node) awaitCoordinators(ctx context.Context, version uint64) {
	for at := n.coordinated.Load(); at.version < version; at = n.coordinated.Load() {
		select {
		case <-at.next:
		case <-ctx.Done():
			return
		}
	}
}
