package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
)

const recoveryRisk = `Recovery makes this controller the only voter, with its own metadata log as the truth.
Whatever only the other voters knew is lost: topics, settings, and changes of
leader or in-sync set, and with those possibly acknowledged records.

  1. Stop every node, and copy the data directories.
  2. Of the controllers that are left, recover only the one whose last entry has
     the highest term, and then the highest index. Recovering two splits the cluster.
  3. Start it. On each other controller, delete the directory ` + metadata.LogName + `
     if it is still there, keep the partitions, and start it. Then start the brokers.`

// recovery is a controller's log as it was found.
type recovery struct {
	ClusterID string  `json:"cluster_id"`
	Voters    []int32 `json:"voters"`
	Term      uint64  `json:"last_term"`
	Index     uint64  `json:"last_index"`
}

func newQuorumRecoverCommand() *cobra.Command {
	var out outputFlags
	var yes bool
	var keys keysFlag
	cmd := &cobra.Command{
		Use:   "recover DATA_DIR",
		Short: "Make a stopped controller the only voter, after a majority is lost for good",
		Long: `A last resort, for when half or more of the voters have lost their disks. Without
--yes, it only describes the log in DATA_DIR.

` + recoveryRisk,
		Example: `  klamm quorum recover /var/lib/klamm
  klamm quorum recover /var/lib/klamm --yes`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name the data directory of one stopped controller")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return recoverQuorum(cmd, args[0], keys, out, yes) },
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "go ahead, accepting the risk")
	out.register(cmd)
	keys.register(cmd.Flags())
	return cmd
}

func recoverQuorum(cmd *cobra.Command, dir string, keys keysFlag, out outputFlags, yes bool) error {
	logDir := filepath.Join(dir, metadata.LogName)
	// Locking would leave a file behind in a directory that was named by mistake.
	if _, err := os.Stat(logDir); err != nil {
		return fmt.Errorf("%s is not the data directory of a controller: %w", dir, err)
	}
	lock, err := lockDataDir(dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }() // Nothing was written to it.

	log, err := keys.readLog(logDir)
	if err != nil {
		return err
	}
	index, term := log.SnapshotIndex, log.SnapshotTerm
	for _, e := range log.Entries {
		index, term = e.Index, e.Term
	}
	var voters []int32
	for _, m := range log.Members {
		if m.Voter {
			voters = append(voters, m.NodeID)
		}
	}
	t := newTable()
	t.row("Cluster:", log.ClusterID)
	t.row("Voters:", brokersCell(voters))
	t.row("Last entry:", fmt.Sprintf("term %d, index %d", term, index))
	_ = out.show(cmd, recovery{log.ClusterID, orEmpty(voters), term, index}, t) // The outcome must not hang on whether this is read.
	if !yes {
		return fmt.Errorf("nothing was changed; read this, and add --yes to go ahead\n\n%s", recoveryRisk)
	}
	fsys, err := keys.writing(dir)
	if err != nil {
		return err
	}
	if err := quorum.ForceSoleVoter(fsys, logDir); err != nil {
		return err
	}
	said := cmd.OutOrStdout()
	if out.json {
		said = cmd.ErrOrStderr()
	}
	notef(said, "\nThis controller is now the only voter. Start it, and then the other controllers without their %s directories.", metadata.LogName)
	return nil
}
