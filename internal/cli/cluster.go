package cli

import (
	"github.com/spf13/cobra"
)

func newClusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "cluster",
		SuggestFor: []string{"status", "broker", "brokers"},
		Short:      "Check a cluster's health, configure and balance it, retire its nodes and raise its feature level",
		Example: `  klamm cluster status
  klamm cluster config -c log.retention.ms=86400000
  klamm cluster rebalance
  klamm cluster drain 4
  klamm cluster unregister 4
  klamm cluster upgrade --dry-run`,
	}
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.AddCommand(newClusterStatusCommand(flags), newClusterConfigCommand(flags), newRebalanceCommand(flags), newDrainCommand(flags),
		newClusterUnregisterCommand(flags), newClusterUpgradeCommand(flags))
	return cmd
}
