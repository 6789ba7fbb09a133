package node

import (
	"context"
	"net"

	"github.com/klamm-io/klamm/internal/auth"
)

// DialForConsole connects to a broker as the console's clients do.
func (n *Node) DialForConsole(ctx context.Context, who auth.Identity, address string) (net.Conn, error) {
	return (&consoleCluster{node: n}).Dial(ctx, who, address)
}
