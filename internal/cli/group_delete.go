package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

// groupOutcome is what became of one group, or of its offsets in Topic.
type groupOutcome struct {
	Group  string      `json:"group"`
	Topic  string      `json:"topic,omitempty"`
	Status topicStatus `json:"status"`
	Error  string      `json:"error,omitempty"`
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
					_, noGroup := errors.AsType[admin.MissingGroupError](err)
					_, noOffsets := errors.AsType[admin.MissingOffsetsError](err)
					if ifExists && (noGroup || noOffsets) {
						outcomes[i].Status = topicMissing
					} else if err != nil {
						outcomes[i].Status, outcomes[i].Error = topicFailed, err.Error()
						errs = append(errs, err)
					}
				}
				return cmp.Or(errors.Join(errs...), flags.writeOutcomes(cmd.OutOrStdout(), outcomes))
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
		case view.Err != nil:
			return view.Err
		case topic != "" && view.Type == admin.ShareGroup:
			return c.DeleteQueueOffsets(ctx, group, topic)
		case topic != "":
			return c.DeleteOffsets(ctx, group, topic)
		default:
			return c.DeleteQueue(ctx, group)
		}
	}
	return c.DeleteGroup(ctx, group)
}

func (f *groupFlags) writeOutcomes(w io.Writer, outcomes []groupOutcome) error {
	if f.json {
		return writeJSON(w, outcomes)
	}
	noun, capitalized := "group", "Group"
	if f.queues {
		noun, capitalized = "queue", "Queue"
	}
	for _, o := range outcomes {
		var sentence string
		switch {
		case o.Status == topicFailed:
			continue
		case o.Status == topicDeleted && o.Topic == "":
			sentence = fmt.Sprintf("Deleted %s %s.", noun, o.Group)
		case o.Status == topicDeleted:
			sentence = fmt.Sprintf("Deleted the offsets of %s %s in topic %s.", noun, o.Group, o.Topic)
		case o.Topic == "":
			sentence = fmt.Sprintf("%s %s does not exist.", capitalized, o.Group)
		default:
			sentence = fmt.Sprintf("%s %s has no offsets in topic %s.", capitalized, o.Group, o.Topic)
		}
		if _, err := fmt.Fprintln(w, escape(sentence)); err != nil {
			return err
		}
	}
	return nil
}
