package node

import "context"

// openObjects makes no request, so a node starts while its store is down.
func (n *Node) openObjects(context.Context) error {
	if n.broker().Tier.URL != "" {
		n.objects = n.cfg.Objects
	}
	return nil
}
