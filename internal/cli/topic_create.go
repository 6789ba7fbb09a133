package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
)

// brokerDefault asks the broker to choose a partition or replica count.
const brokerDefault = -1

// topicShape holds the flags that say how to create a topic. A zero count
// leaves the choice to the controller.
type topicShape struct {
	partitions int32
	replicas   int16
	settings   []string
	configs    map[string]*string // Set by parse.
}

func (s *topicShape) register(cmd *cobra.Command, partitions int32) {
	usage := "number of partitions"
	if partitions == 0 {
		usage += " (default: the controller's num.partitions)"
	}
	cmd.Flags().Int32VarP(&s.partitions, "partitions", "p", partitions, usage)
	cmd.Flags().Int16VarP(&s.replicas, "replicas", "r", 0, "copies of each partition (default: the controller's default.replication.factor)")
	cmd.Flags().StringArrayVarP(&s.settings, "config", "c", nil, "topic setting as `key=value`; repeat for more")
}

func (s *topicShape) parse(cmd *cobra.Command) (err error) {
	s.configs, err = parseTopicConfigs(s.settings)
	return cmp.Or(err, positive(cmd, "partitions", s.partitions), positive(cmd, "replicas", s.replicas))
}

// create returns the broker's verdict on each topic, in the order of names.
func (s *topicShape) create(ctx context.Context, c *cluster, names ...string) ([]error, error) {
	responses, err := c.admin.CreateTopics(ctx,
		cmp.Or(s.partitions, brokerDefault), cmp.Or(s.replicas, brokerDefault), s.configs, names...)
	if err != nil {
		return nil, c.Explain(err)
	}
	verdicts := make([]error, len(names))
	for i, name := range names {
		response, err := responses.On(name, nil)
		verdicts[i] = admin.TopicError("create", name, cmp.Or(err, response.Err), response.ErrMessage)
	}
	return verdicts, nil
}

func newTopicCreateCommand(flags *adminFlags) *cobra.Command {
	var (
		shape       topicShape
		ifNotExists bool
	)
	cmd := &cobra.Command{
		Use:   "create TOPIC...",
		Short: "Create topics",
		Example: `  klamm topic create orders
  klamm topic create orders payments -p 6 -r 3
  klamm topic create users -c cleanup.policy=compact,delete --if-not-exists`,
		Args: topicArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			if err := shape.parse(cmd); err != nil {
				return err
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				verdicts, err := shape.create(ctx, c, names...)
				if err != nil {
					return err
				}
				var outcomes topicOutcomes
				for i, name := range names {
					switch {
					case !errors.Is(verdicts[i], kerr.TopicAlreadyExists):
						outcomes.add(name, topicCreated, verdicts[i])
					case ifNotExists:
						outcomes.add(name, topicExists, nil)
					default:
						outcomes.add(name, topicFailed, fmt.Errorf("%w; --if-not-exists accepts that", verdicts[i]))
					}
				}
				return outcomes.report(cmd.OutOrStdout(), flags.json)
			})
		},
	}
	shape.register(cmd, 0)
	cmd.Flags().BoolVar(&ifNotExists, "if-not-exists", false, "leave an existing topic as it is, and succeed")
	return cmd
}
