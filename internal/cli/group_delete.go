package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// groupOutcome is what became of one group, or of its offsets in Topic.
type groupOutcome struct {
	Group  string      `json:"group"`
	Topic  string      `json:"topic,omitempty"`
	Status topicStatus `json:"status"`
	Error  string      `json:"error,omitempty"`
}

type missingOffsetsError struct{ group, topic string }

func (e missingOffsetsError) Error() string {
	return fmt.Sprintf("group %q has no offsets in topic %q; 'klamm group describe %s' shows those that it has", e.group, e.topic, e.group)
}

func newGroupDeleteCommand(flags *groupFlags) *cobra.Command {
	var (
		topic    string
		ifExists bool
	)
	cmd := &cobra.Command{
		Use:        "delete GROUP...",
		SuggestFor: []string{"rm", "remove"},
		Short:      "Delete groups, or their offsets in one topic",
		Long: `Delete groups that have no members, with all their offsets. With --topic, delete
only the offsets in that topic, to which no member may be subscribed.`,
		Example: `  klamm group delete billing
  klamm group delete billing --topic orders --if-exists`,
		Args: groupArgs,
		RunE: func(cmd *cobra.Command, names []string) error {
			// A script's unset variable must not cost the whole group.
			if cmd.Flags().Changed("topic") && topic == "" {
				return usagef("--topic is empty")
			}
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				var errs []error
				outcomes := make([]groupOutcome, len(names))
				for i, name := range names {
					outcomes[i] = groupOutcome{Group: name, Topic: topic, Status: topicDeleted}
					err := flags.delete(ctx, c, name, topic)
					_, noGroup := errors.AsType[missingGroupError](err)
					_, noOffsets := errors.AsType[missingOffsetsError](err)
					if ifExists && (noGroup || noOffsets) {
						outcomes[i].Status = topicMissing
					} else if err != nil {
						outcomes[i].Status, outcomes[i].Error = topicFailed, err.Error()
						errs = append(errs, err)
					}
				}
				return cmp.Or(errors.Join(errs...), writeGroupOutcomes(cmd.OutOrStdout(), outcomes, flags.json))
			})
		},
	}
	cmd.Flags().StringVarP(&topic, "topic", "t", "", "delete only the offsets in this `topic`")
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "succeed even if there is nothing to delete")
	return cmd
}

// delete deletes the group, or only its offsets in topic if that is set.
func (f *groupFlags) delete(ctx context.Context, c *cluster, group, topic string) error {
	if topic != "" || f.queues {
		switch view := f.lookUp(ctx, c, group); {
		case view.err != nil:
			return view.err
		case topic != "" && view.Type == shareGroup:
			return deleteQueueOffsets(ctx, c, group, topic)
		case topic != "":
			return deleteOffsets(ctx, c, group, topic)
		}
	}
	return deleteGroup(ctx, c, group)
}

func deleteGroup(ctx context.Context, c *cluster, group string) error {
	return c.retryCoordinator(ctx, func() error {
		responses, err := c.admin.DeleteGroups(ctx, group)
		response, answered := responses[group]
		if !answered {
			response.Err = unanswered(err)
		}
		if errors.Is(response.Err, kerr.NonEmptyGroup) {
			return liveGroupError("delete", group)
		}
		return c.groupError("delete", group, response.Err, response.ErrMessage)
	})
}

func deleteOffsets(ctx context.Context, c *cluster, group, topic string) error {
	committed, err := c.committed(ctx, group)
	if err != nil {
		return err
	}
	var doomed kadm.TopicsSet
	for tp := range committed {
		if tp.topic == topic {
			doomed.Add(topic, tp.partition)
		}
	}
	if len(doomed) == 0 {
		return missingOffsetsError{group, topic}
	}
	return c.retryCoordinator(ctx, func() error {
		responses, err := c.admin.DeleteOffsets(ctx, group, doomed)
		switch err = cmp.Or(err, responses.Error()); {
		case errors.Is(err, kerr.GroupSubscribedToTopic):
			return fmt.Errorf("cannot delete the offsets of group %q in topic %q while members are subscribed to it; "+
				"stop them first ('klamm group describe %s' lists them)", group, topic, group)
		case errors.Is(err, kerr.NonEmptyGroup):
			return liveGroupError("delete the offsets of", group)
		default:
			return c.groupError("delete the offsets of", group, err, "")
		}
	})
}

func writeGroupOutcomes(w io.Writer, outcomes []groupOutcome, asJSON bool) error {
	if asJSON {
		return writeJSON(w, outcomes)
	}
	for _, o := range outcomes {
		var sentence string
		switch {
		case o.Status == topicFailed:
			continue
		case o.Status == topicDeleted && o.Topic == "":
			sentence = fmt.Sprintf("Deleted group %s.", o.Group)
		case o.Status == topicDeleted:
			sentence = fmt.Sprintf("Deleted the offsets of group %s in topic %s.", o.Group, o.Topic)
		case o.Topic == "":
			sentence = fmt.Sprintf("Group %s does not exist.", o.Group)
		default:
			sentence = fmt.Sprintf("Group %s has no offsets in topic %s.", o.Group, o.Topic)
		}
		if _, err := fmt.Fprintln(w, escape(sentence)); err != nil {
			return err
		}
	}
	return nil
}
