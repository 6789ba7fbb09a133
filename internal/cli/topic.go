package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

func newTopicCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "topic",
		SuggestFor: []string{"topics"},
		Short:      "Create, list, describe, alter, trim and delete topics",
		Example: `  klamm topic create orders -p 3 -c retention.ms=86400000
  klamm topic list
  klamm topic describe orders`,
	}
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.AddCommand(
		newTopicCreateCommand(flags),
		newTopicListCommand(flags),
		newTopicDescribeCommand(flags),
		newTopicAlterCommand(flags),
		newTopicTrimCommand(flags),
		newTopicDeleteCommand(flags),
	)
	return cmd
}

// topicStatus is what became of one topic that a command set out to change.
type topicStatus string

const (
	topicCreated topicStatus = "created"
	topicAltered topicStatus = "altered"
	topicDeleted topicStatus = "deleted"
	topicExists  topicStatus = "exists"
	topicMissing topicStatus = "missing"
	topicFailed  topicStatus = "failed"
)

type topicOutcome struct {
	Topic  string      `json:"topic"`
	Status topicStatus `json:"status"`
	Error  string      `json:"error,omitempty"`
}

// topicOutcomes collects one outcome a topic, so that a failure neither stops
// nor hides the work on the others.
type topicOutcomes struct {
	outcomes []topicOutcome
	errs     []error
}

// add records status for the topic, unless err says that it failed.
func (o *topicOutcomes) add(topic string, status topicStatus, err error) {
	outcome := topicOutcome{Topic: topic, Status: status}
	if err != nil {
		outcome.Status, outcome.Error = topicFailed, err.Error()
		o.errs = append(o.errs, err)
	}
	o.outcomes = append(o.outcomes, outcome)
}

// addChange is add for a change that needs the topic, which ifExists excuses.
func (o *topicOutcomes) addChange(topic string, status topicStatus, err error, ifExists bool) {
	if _, missing := errors.AsType[admin.MissingTopicError](err); missing && ifExists {
		status, err = topicMissing, nil
	}
	o.add(topic, status, err)
}

// report prints the outcomes and returns the failures.
func (o *topicOutcomes) report(w io.Writer, asJSON bool) error {
	err := o.write(w, asJSON)
	if len(o.errs) > 0 {
		return errors.Join(o.errs...)
	}
	return err
}

func (o *topicOutcomes) write(w io.Writer, asJSON bool) error {
	if asJSON {
		return writeJSON(w, o.outcomes)
	}
	sentences := map[topicStatus]string{
		topicCreated: "Created topic %s.\n",
		topicAltered: "Altered topic %s.\n",
		topicDeleted: "Deleted topic %s.\n",
		topicExists:  "Topic %s already exists.\n",
		topicMissing: "Topic %s does not exist.\n",
	}
	for _, outcome := range o.outcomes {
		if outcome.Status == topicFailed {
			continue
		}
		if _, err := fmt.Fprintf(w, sentences[outcome.Status], escape(outcome.Topic)); err != nil {
			return err
		}
	}
	return nil
}
