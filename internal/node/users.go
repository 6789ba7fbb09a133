package node

import "github.com/klamm-io/klamm/internal/auth/sasl"

// users takes the feed's image, which a controller listener has before anything else has started.
func (n *Node) users() sasl.Users { return sasl.Users{Image: n.feed.Image, Settings: n.broker().Users} }
