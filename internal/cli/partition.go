package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

func newPartitionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "partition",
		SuggestFor: []string{"partitions", "reassign", "elect"},
		Short:      "Move replicas between brokers, and elect leaders",
		Example: `  klamm partition reassign orders -p 0 --to 2,3,4 --wait
  klamm partition reassign --drain 1 --throttle 50MB
  klamm partition elect --all`,
	}
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.AddCommand(newReassignCommand(flags), newElectCommand(flags))
	return cmd
}

// numbersFlag adds a flag for a list of ids, whose help does not call the empty list a default.
func numbersFlag(cmd *cobra.Command, list *[]int32, name, shorthand, usage string) {
	cmd.Flags().Int32SliceVarP(list, name, shorthand, nil, usage)
	cmd.Flags().Lookup(name).DefValue = ""
}

func optionalTopicArg(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("name at most one topic; %q is a second, and partitions go in -p", args[1])
	}
	if len(args) == 0 {
		return nil
	}
	return topicArgs(cmd, args)
}

// placements says where partitions are.
type placements = map[admin.TopicPartition]kmsg.MetadataResponseTopicPartition

// describePlacements asks one broker, past any cache, about some topics or, given nil, all.
func describePlacements(ctx context.Context, broker kmsg.Requestor, topics []string) (placements, error) {
	layout, err := admin.Layout(ctx, broker, topics...)
	if err != nil {
		return nil, err
	}
	found := placements{}
	var errs []error
	for _, topic := range layout {
		errs = append(errs, admin.TopicError("look up", admin.TextOf(topic.Topic), kerr.ErrorForCode(topic.ErrorCode), ""))
		for _, p := range topic.Partitions {
			found[admin.TopicPartition{Topic: admin.TextOf(topic.Topic), Partition: p.Partition}] = p
		}
	}
	return found, errors.Join(errs...)
}

// placementsOf looks up partitions, all of which must exist.
func (c *cluster) placementsOf(ctx context.Context, wanted []admin.TopicPartition) (placements, error) {
	all, err := c.placements(ctx, topicsOf(wanted))
	if err != nil {
		return nil, err
	}
	found := make(placements, len(wanted))
	for _, tp := range wanted {
		p, ok := all[tp]
		if !ok {
			maps.DeleteFunc(all, func(other admin.TopicPartition, _ kmsg.MetadataResponseTopicPartition) bool {
				return other.Topic != tp.Topic
			})
			return nil, cmp.Or(admin.CheckPartition(tp, len(all)), fmt.Errorf("the broker does not describe %s", tp))
		}
		found[tp] = p
	}
	return found, nil
}

// placements is describePlacements with errors in words.
func (c *cluster) placements(ctx context.Context, topics []string) (placements, error) {
	found, err := describePlacements(ctx, c.client, topics)
	if found == nil {
		return nil, c.Explain(err)
	}
	return found, err
}

// selected looks up what [TOPIC] and -p name: without them, every partition.
func (c *cluster) selected(ctx context.Context, args []string, partitions []int32) (placements, error) {
	if len(partitions) == 0 {
		return c.placements(ctx, args)
	}
	wanted := make([]admin.TopicPartition, len(partitions))
	for i, partition := range partitions {
		wanted[i] = admin.TopicPartition{Topic: args[0], Partition: partition}
	}
	return c.placementsOf(ctx, wanted)
}

func topicsOf(partitions []admin.TopicPartition) []string {
	topics := make([]string, len(partitions))
	for i, tp := range partitions {
		topics[i] = tp.Topic
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// maxListedFaults keeps one cause that fails a thousand partitions from filling the screen.
const maxListedFaults = 10

func joinFaults(errs []error) error {
	if more := len(errs) - maxListedFaults; more > 0 {
		errs = append(errs[:maxListedFaults:maxListedFaults], fmt.Errorf("and %d more", more))
	}
	return errors.Join(errs...)
}
