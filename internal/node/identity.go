package node

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
)

func (n *Node) logDir() string { return filepath.Join(n.dirs.Metadata().Path(), metadata.LogName) }

// identify holds the directory against the settings. A directory is claimed only
// after its metadata log is written, so that a crash between the two can be told
// from the loss of the log.
func (n *Node) identify() error {
	hasLog, err := quorum.Exists(n.cfg.FS, n.logDir())
	if err != nil {
		return err
	}
	want := n.broker()
	anyClaimed := false
	for _, d := range n.dirs.Online() {
		identity, claimed := d.Identity()
		if anyClaimed = anyClaimed || claimed; claimed && identity.NodeID != want.NodeID {
			return fmt.Errorf("%s belongs to node %d, and node.id is %d", d.Path(), identity.NodeID, want.NodeID)
		}
	}
	identity, claimed := n.dirs.Metadata().Identity()
	switch {
	case claimed && want.ClusterID != "" && want.ClusterID != identity.ClusterID:
		return fmt.Errorf("%s belongs to cluster %s, and cluster.id is %s", n.dirs.Metadata().Path(), identity.ClusterID, want.ClusterID)
	case anyClaimed && !hasLog && n.isAlone():
		return fmt.Errorf("the metadata log in %s is missing: restore the whole data directory from one backup; the partitions' data is untouched", n.logDir())
	case !claimed:
		if identity.DirectoryID, err = metadata.NewID(n.cfg.Random); err != nil {
			return err
		}
	}
	n.self = controller.Self{NodeID: want.NodeID, DirectoryID: identity.DirectoryID}
	n.self.Incarnation, err = metadata.NewID(n.cfg.Random)
	return err
}

// isAlone reports whether the settings name no controller but this node.
func (n *Node) isAlone() bool {
	b := n.broker()
	switch {
	case !b.IsController || len(b.Voters) > 1 || len(b.BootstrapServers) > 1:
		return false
	case len(b.BootstrapServers) == 1:
		return n.isOwnAddress(b.BootstrapServers[0])
	}
	return true
}

// knownClusterID is empty for a new directory, unless the operator chose an id.
func (n *Node) knownClusterID() string {
	return cmp.Or(n.claimedClusterID(), n.broker().ClusterID)
}

// claimedClusterID is empty if all directories are new.
func (n *Node) claimedClusterID() string {
	for _, d := range n.dirs.Online() {
		if identity, claimed := d.Identity(); claimed {
			return identity.ClusterID
		}
	}
	return ""
}

func (n *Node) genesis() (clusterID string, snapshot []byte, err error) {
	if clusterID = n.broker().ClusterID; clusterID == "" {
		id, err := metadata.NewID(n.cfg.Random)
		if err != nil {
			return "", nil, err
		}
		clusterID = id.String()
	}
	snapshot, err = controller.Genesis(clusterID)
	return clusterID, snapshot, err
}

// checkedFeed refuses another cluster's log before the quorum has written to it.
type checkedFeed struct {
	*metadata.Feed
	dir string
	// The ids that the directory and the settings give, either of which may be empty.
	claimed, configured string
}

func (f checkedFeed) Restore(snapshot []byte) error {
	if err := f.Feed.Restore(snapshot); err != nil {
		return err
	}
	switch cluster := f.Image().ClusterID; {
	case f.claimed != "" && f.claimed != cluster:
		return fmt.Errorf("%s belongs to cluster %s, and its metadata log to cluster %s", f.dir, f.claimed, cluster)
	case f.configured != "" && f.configured != cluster:
		return fmt.Errorf("%s belongs to cluster %s, and cluster.id is %s", f.dir, cluster, f.configured)
	}
	return nil
}
