package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

const cordonedKey = "cordoned.log.dirs"

func newDiskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "disk",
		SuggestFor: []string{"disks", "dir", "dirs", "log-dirs"},
		Short:      "List brokers' data directories, and move replicas between them",
		Example: `  klamm disk list
  klamm disk move 1 orders -p 0 --to /mnt/b --wait
  klamm disk drain 1 /mnt/a --throttle 100MB`,
	}
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.AddCommand(newDiskListCommand(flags), newDiskMoveCommand(flags), newDiskDrainCommand(flags), newCordonCommand(flags, true), newCordonCommand(flags, false))
	return cmd
}

const (
	dirOnline   = "online"
	dirCordoned = "cordoned"
	dirOffline  = "offline"
)

// dataDir is one of a broker's log directories.
type dataDir struct {
	Broker int32  `json:"broker"`
	Path   string `json:"path"`
	State  string `json:"state"`
	// SizeBytes is that of the replicas. The other two are the volume's, or -1.
	SizeBytes  int64        `json:"size_bytes"`
	FreeBytes  int64        `json:"free_bytes"`
	TotalBytes int64        `json:"total_bytes"`
	Replicas   []dirReplica `json:"replicas"`
}

type dirReplica struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	SizeBytes int64  `json:"size_bytes"`
	Lag       int64  `json:"lag"`
	// Future is set for the copy that a move is making.
	Future bool `json:"future"`
}

func (r dirReplica) key() admin.TopicPartition {
	return admin.TopicPartition{Topic: r.Topic, Partition: r.Partition}
}

// dataDirs describes a broker's directories, in its order.
func (c *cluster) dataDirs(ctx context.Context, broker int32) ([]dataDir, error) {
	resp, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(ctx, c.client.Broker(int(broker)))
	if err == nil {
		err = admin.Refused(resp.ErrorCode, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list the directories of broker %d: %w", broker, c.Explain(err))
	}
	var dirs []dataDir
	for _, d := range resp.Dirs {
		dir := dataDir{Broker: broker, Path: d.Dir, State: dirOnline, FreeBytes: d.UsableBytes, TotalBytes: d.TotalBytes, Replicas: []dirReplica{}}
		if d.ErrorCode != 0 {
			dir.State = dirOffline
		} else if d.IsCordoned {
			dir.State = dirCordoned
		}
		for _, topic := range d.Topics {
			for _, p := range topic.Partitions {
				dir.Replicas = append(dir.Replicas, dirReplica{topic.Topic, p.Partition, p.Size, p.OffsetLag, p.IsFuture})
				dir.SizeBytes += p.Size
			}
		}
		slices.SortFunc(dir.Replicas, func(a, b dirReplica) int { return admin.ComparePartitions(a.key(), b.key()) })
		dirs = append(dirs, dir)
	}
	return dirs, nil
}

// brokerDirs is dataDirs for a broker that a user has named.
func (c *cluster) brokerDirs(ctx context.Context, broker int32) ([]dataDir, error) {
	r, err := admin.DescribeRoster(ctx, c.client)
	if err != nil {
		return nil, c.Explain(err)
	}
	if !slices.Contains(r.Live(), broker) {
		return nil, fmt.Errorf("broker %d is not running; those that run are %s", broker, brokersCell(r.Live()))
	}
	return c.dataDirs(ctx, broker)
}

// findDir allows for the slash that a shell's completion adds.
func findDir(dirs []dataDir, broker int32, path string) (dataDir, error) {
	var paths []string
	for _, d := range dirs {
		if d.Path == path || d.Path+"/" == path {
			return d, nil
		}
		paths = append(paths, d.Path)
	}
	return dataDir{}, fmt.Errorf("broker %d has no directory %q, only %s", broker, path, strings.Join(paths, ", "))
}

// brokerAndArg checks the arguments BROKER and one more.
func brokerAndArg(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 2 {
			return errors.New("name a broker by its id, and then " + what + "; 'klamm disk list --by-replica' shows both")
		}
		_, err := parseNodeID(args[0])
		return err
	}
}

func newCordonCommand(flags *adminFlags, cordon bool) *cobra.Command {
	verb, short, state := "cordon", "Keep new replicas out of a directory", dirCordoned
	if !cordon {
		verb, short, state = "uncordon", "Let a cordoned directory take new replicas again", dirOnline
	}
	return &cobra.Command{
		Use:     verb + " BROKER DIRECTORY",
		Short:   short,
		Example: "  klamm disk " + verb + " 1 /mnt/a",
		Args:    brokerAndArg("one of its directories"),
		RunE: func(cmd *cobra.Command, args []string) error {
			broker, _ := parseNodeID(args[0]) // Args has checked it.
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				dirs, err := c.brokerDirs(ctx, broker)
				if err != nil {
					return err
				}
				dir, err := findDir(dirs, broker, args[1])
				if err == nil {
					err = c.cordon(ctx, dirs, dir, cordon)
				}
				if err != nil {
					return err
				}
				return flags.report(cmd, map[string]any{"broker": broker, "path": dir.Path, "state": state}, "%s of broker %d is %sed.", dir.Path, broker, verb)
			})
		},
	}
}

// cordon writes the whole list, since the present one may be * or come from the broker's file.
func (c *cluster) cordon(ctx context.Context, dirs []dataDir, dir dataDir, cordoned bool) error {
	if dir.State == dirOffline {
		return fmt.Errorf("%s of broker %d is offline", dir.Path, dir.Broker)
	}
	var paths []string
	for _, d := range dirs {
		if d.Path == dir.Path && cordoned || d.Path != dir.Path && d.State == dirCordoned {
			paths = append(paths, d.Path)
		}
	}
	edit := kadm.AlterConfig{Op: kadm.SetConfig, Name: cordonedKey, Value: new(strings.Join(paths, ","))}
	if err := c.alterError(c.admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{edit}, dir.Broker)); err != nil {
		return fmt.Errorf("cannot change %s of broker %d: %w", cordonedKey, dir.Broker, err)
	}
	return nil
}

// explainDirRefusal words the codes of AlterReplicaLogDirs, which come without a message.
func explainDirRefusal(err error) error {
	switch {
	case errors.Is(err, kerr.LogDirNotFound):
		return errors.New("the broker has no such directory; 'klamm disk list' shows them")
	case errors.Is(err, kerr.InvalidReplicaAssignment):
		return errors.New("the directory is cordoned")
	case errors.Is(err, kerr.KafkaStorageError):
		return errors.New("that directory or the replica's present one is offline")
	}
	return admin.WithMessage(err, "")
}
