package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

func newDiskListCommand(flags *adminFlags) *cobra.Command {
	var replicas bool
	cmd := &cobra.Command{
		Use:   "list [BROKER]",
		Short: "List data directories with their usage",
		Example: `  klamm disk list
  klamm disk list 1 --by-replica`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			return nodeIDArg(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				dirs, err := c.listDirs(ctx, args)
				switch out := cmd.OutOrStdout(); {
				case len(dirs) == 0:
					return err
				case flags.json:
					return cmp.Or(err, writeJSON(out, dirs))
				case replicas:
					return cmp.Or(err, dirReplicasTable(dirs).write(out))
				default:
					return cmp.Or(err, dirsTable(dirs).write(out))
				}
			})
		},
	}
	cmd.Flags().BoolVar(&replicas, "by-replica", false, "list the replicas in each directory")
	return cmd
}

// listDirs returns what the brokers that answer have, with an error for the others.
func (c *cluster) listDirs(ctx context.Context, args []string) ([]dataDir, error) {
	if len(args) > 0 {
		broker, _ := parseNodeID(args[0]) // Args has checked it.
		return c.brokerDirs(ctx, broker)
	}
	r, err := admin.DescribeRoster(ctx, c.client)
	if err != nil {
		return nil, c.Explain(err)
	}
	dirs, errs := make([][]dataDir, len(r.Brokers)), make([]error, len(r.Brokers))
	var asking sync.WaitGroup
	for i, b := range r.Brokers {
		if b.Fenced {
			errs[i] = fmt.Errorf("broker %d is fenced, so its directories are not listed", b.ID)
		} else {
			asking.Go(func() { dirs[i], errs[i] = c.dataDirs(ctx, b.ID) })
		}
	}
	asking.Wait()
	return slices.Concat(dirs...), errors.Join(errs...)
}

func dirsTable(dirs []dataDir) *table {
	t := newTable("BROKER", "DIRECTORY", "STATE", "REPLICAS", "SIZE", "FREE", "CAPACITY", "USED", "ARRIVING")
	for _, d := range dirs {
		var replicas, size, free, total, used, arriving string
		present := len(slices.DeleteFunc(slices.Clone(d.Replicas), func(r dirReplica) bool { return r.Future }))
		if d.State != dirOffline {
			replicas, size = strconv.Itoa(present), admin.Bytes(d.SizeBytes)
		}
		if d.TotalBytes > 0 {
			free, total, used = admin.Bytes(d.FreeBytes), admin.Bytes(d.TotalBytes), fmt.Sprintf("%.0f%%", 100-100*float64(d.FreeBytes)/float64(d.TotalBytes))
		}
		if present < len(d.Replicas) {
			arriving = strconv.Itoa(len(d.Replicas) - present)
		}
		t.row(optionalCell(&d.Broker), d.Path, d.State, replicas, size, free, total, used, arriving)
	}
	t.dropIfEmpty("ARRIVING")
	return t
}

func dirReplicasTable(dirs []dataDir) *table {
	t := newTable("BROKER", "DIRECTORY", "TOPIC", "PARTITION", "SIZE", "LAG", "NOTE")
	for _, d := range dirs {
		for _, r := range d.Replicas {
			var note string
			if r.Future {
				note = "arriving"
			}
			t.row(optionalCell(&d.Broker), d.Path, r.Topic, optionalCell(&r.Partition), admin.Bytes(r.SizeBytes), strconv.FormatInt(r.Lag, 10), note)
		}
	}
	t.dropIfEmpty("NOTE")
	return t
}
