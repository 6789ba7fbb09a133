package node

import (
	"fmt"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/storage"
)

// foundIfNew writes the metadata log before the identity, so that a crash
// between the two can be told from the loss of the log.
func (n *Node) foundIfNew(logDir string) error {
	hasLog, err := quorum.Exists(n.cfg.FS, logDir)
	if err != nil {
		return err
	}
	identity, claimed := n.dir.Identity()
	switch want := n.broker(); {
	case claimed && identity.NodeID != want.NodeID:
		return fmt.Errorf("%s belongs to node %d, and node.id is %d", n.dir.Path(), identity.NodeID, want.NodeID)
	case claimed && !hasLog:
		return fmt.Errorf("the metadata log in %s is missing: restore the whole data directory from one backup; the partitions' data is untouched", logDir)
	case claimed:
		return nil
	}
	if partition, err := n.dir.FirstPartition(); err != nil {
		return err
	} else if partition != "" {
		return fmt.Errorf("%s holds the partition %s but no klamm.properties: restore that file, or choose another directory", n.dir.Path(), partition)
	}
	if hasLog {
		return nil
	}
	clusterID := n.broker().ClusterID
	if clusterID == "" {
		id, err := metadata.NewID(n.cfg.Random)
		if err != nil {
			return err
		}
		clusterID = id.String()
	}
	genesis, err := controller.Genesis(clusterID)
	if err != nil {
		return err
	}
	return quorum.Found(n.cfg.FS, logDir, n.cfg.Random, genesis)
}

func (n *Node) checkCluster() error {
	identity, claimed := n.dir.Identity()
	switch cluster, want := n.ClusterID(), n.broker().ClusterID; {
	case want != "" && want != cluster:
		return fmt.Errorf("%s belongs to cluster %s, and cluster.id is %s", n.dir.Path(), cluster, want)
	case claimed && identity.ClusterID != cluster:
		return fmt.Errorf("%s belongs to cluster %s, and its metadata log to cluster %s", n.dir.Path(), identity.ClusterID, cluster)
	}
	return nil
}

func (n *Node) claimDir() error {
	if _, claimed := n.dir.Identity(); claimed {
		return nil
	}
	id, err := metadata.NewID(n.cfg.Random)
	if err != nil {
		return err
	}
	return n.dir.Claim(storage.Identity{ClusterID: n.ClusterID(), NodeID: n.broker().NodeID, DirectoryID: id})
}
