package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/storage"
)

// maxTombstones is how many deleted topics gather before the node reports them dealt with.
const maxTombstones = 1000

// openMetadata founds a cluster in a new directory, and otherwise loads the one that is there.
func (n *Node) openMetadata(ctx context.Context) (err error) {
	logDir := filepath.Join(n.dir.Path(), metadata.LogName)
	if err := n.foundIfNew(logDir); err != nil {
		return err
	}
	n.controller = controller.New(n.Settings, n.cfg.Random)
	n.quorum, err = quorum.Open(quorum.Config{
		FS: n.cfg.FS, Dir: logDir, Machine: checkedMachine{n.controller, n.checkCluster},
		SnapshotBytes: n.broker().MetadataSnapshotBytes, Logger: n.cfg.Logger,
	})
	if err != nil {
		return err
	}
	n.stops = append(n.stops, n.closeQuorum)
	if err := n.quorum.AwaitLeadership(ctx); err != nil {
		return fmt.Errorf("loading the metadata log: %w", err)
	}
	return n.claimDir()
}

// checkedMachine refuses another cluster's log before the quorum has written to it.
type checkedMachine struct {
	*controller.Controller
	check func() error
}

func (m checkedMachine) Restore(snapshot []byte) error {
	if err := m.Controller.Restore(snapshot); err != nil {
		return err
	}
	return m.check()
}

func (n *Node) closeQuorum() error {
	n.quorum.Close()
	if err := n.quorum.Err(); !errors.Is(err, quorum.ErrClosed) {
		return fmt.Errorf("the metadata log had failed: %w", err)
	}
	return nil
}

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
		return fmt.Errorf("the metadata log in %s is missing: restore it from a backup; the partitions' data is untouched", logDir)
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
	reporting, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { n.reportDeletions(reporting) })
	n.onClose(running.Wait)
	n.onClose(stop)
	return nil
}

// CreateTopic creates a topic with the default settings.
func (n *Node) CreateTopic(ctx context.Context, name string, partitions int32) error {
	results, err := controller.Run(ctx, n.controller, controller.CreateTopics{
		Topics: []controller.NewTopic{{Name: name, Partitions: partitions, ReplicationFactor: controller.Default}},
	})
	if err != nil {
		return err
	}
	return results[0].Err
}

// publish hands a change of metadata to the parts that follow it.
func (n *Node) publish(change metadata.Change) {
	if change.NodeConfigs {
		n.resolveSettings(n.dynamicSettings(change.Image))
		n.server.SettingsChanged()
	}
	n.replicas.Apply(change, n.Settings())
	if change.Image.TombstoneCount() >= maxTombstones {
		select {
		case n.deletions <- struct{}{}:
		default:
		}
	}
}

func (n *Node) dynamicSettings(image *metadata.Image) config.Dynamic {
	return config.Dynamic{Cluster: image.NodeConfigs(metadata.AllNodes), Node: image.NodeConfigs(n.broker().NodeID)}
}

func (n *Node) resolveSettings(dynamic config.Dynamic) {
	settings := n.cfg.Settings.Resolve(dynamic)
	n.settings.Store(settings)
	if n.cfg.LogLevel != nil {
		n.cfg.LogLevel.Set(settings.Broker().LogLevel)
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
