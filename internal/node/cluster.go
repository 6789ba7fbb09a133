package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
)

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
	n.noteTombstones(change.Image)
}
