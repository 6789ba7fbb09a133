package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
)

// openQuorum loads the node's metadata log. Founding or joining a cluster goes on in the background.
func (n *Node) openQuorum(context.Context) (err error) {
	b := n.broker()
	claimed := n.claimedClusterID()
	refusals := &link.Refusals{Logger: n.cfg.Logger}
	cfg := quorum.Config{
		FS: n.cfg.FS, Dir: n.logDir(), SnapshotBytes: b.MetadataSnapshotBytes, Logger: n.cfg.Logger, Random: n.cfg.Random, Metrics: n.metrics,
		Machine:    checkedFeed{Feed: n.feed, dir: n.dirs.Metadata().Path(), claimed: claimed, configured: b.ClusterID},
		Self:       quorum.Member{NodeID: b.NodeID, DirectoryID: n.self.DirectoryID, MaxLevel: int16(metadata.MaxLevel)},
		Controller: b.IsController, ClusterID: n.knownClusterID(), Seeds: n.seeds(), AutoJoin: b.Quorum.AutoJoin,
		// A directory that has belonged to a cluster must find it again.
		MayFound: claimed == "", Genesis: n.genesis,
		Connect: func(address string) quorum.Conn {
			return refusals.Watch(link.QuorumConn(n.toControllers.dial, address), address)
		},
		ElectionTimeout: b.Quorum.ElectionTimeout, RequestTimeout: b.Quorum.RequestTimeout, RetryBackoff: b.Quorum.RetryBackoff,
		FetchMaxBytes: b.Quorum.FetchMaxBytes, SnapshotChunkBytes: b.Quorum.SnapshotChunkBytes,
	}
	for _, at := range n.advertisedOn(true) {
		cfg.Self.Endpoints = append(cfg.Self.Endpoints, quorum.Endpoint(at))
	}
	if n.quorum, err = quorum.Open(cfg); err != nil {
		return err
	}
	n.stops = append(n.stops, n.closeQuorum)
	n.background(n.watchQuorum)
	return nil
}

func (n *Node) seeds() (seeds []quorum.Peer) {
	if n.isAlone() {
		return nil
	}
	for _, v := range n.broker().Voters {
		seeds = append(seeds, quorum.Peer{NodeID: v.NodeID, Address: v.Address})
	}
	for _, address := range n.broker().BootstrapServers {
		seeds = append(seeds, quorum.Peer{NodeID: -1, Address: address})
	}
	return seeds
}

// watchQuorum stops a node that can no longer follow the metadata. A cluster of
// one goes on serving its partitions, since nothing can change without it.
func (n *Node) watchQuorum(ctx context.Context) {
	select {
	case <-n.quorum.Done():
		if !n.ready.Load() || !n.isAlone() || n.Image().HasOtherBroker(n.self.NodeID) || len(n.quorum.Members()) > 1 {
			n.fail(fmt.Errorf("following the metadata: %w", n.quorum.Err()))
		}
	case <-ctx.Done():
	}
}

func (n *Node) catchUp(ctx context.Context) error {
	if err := n.quorum.CatchUp(ctx); err != nil {
		return fmt.Errorf("waiting for the metadata quorum: %w", err)
	}
	n.authorizer.Loaded()
	n.caughtUp.Store(true)
	return n.claimDirs()
}

func (n *Node) closeQuorum() error {
	n.quorum.Close()
	if err := n.quorum.Err(); !errors.Is(err, quorum.ErrClosed) {
		return fmt.Errorf("the metadata log had failed: %w", err)
	}
	return nil
}
