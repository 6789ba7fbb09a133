package node

import (
	"context"
	"fmt"

	"github.com/klamm-io/klamm/internal/controller"
)

// register gives this process its epoch, and its partitions their leader.
func (n *Node) register(ctx context.Context) error {
	identity, _ := n.dir.Identity()
	_, err := controller.Run(ctx, n.controller, controller.RegisterBroker{
		ID: identity.NodeID, DirectoryID: identity.DirectoryID, Rack: n.broker().Rack, Endpoints: n.endpoints,
		// Recovery has just finished every deletion.
		CleanedThrough: n.replicas.Image().Version,
	})
	if err != nil {
		return fmt.Errorf("registering the broker: %w", err)
	}
	n.startReportingDeletions(ctx)
	return nil
}
