package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// The election types of ElectLeaders.
const (
	preferredElection = 0
	uncleanElection   = 1
)

type election struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// From and Leader are nil for no leader.
	From   *int32 `json:"from"`
	Leader *int32 `json:"leader"`
	Error  string `json:"error,omitempty"`
}

func (e election) key() admin.TopicPartition {
	return admin.TopicPartition{Topic: e.Topic, Partition: e.Partition}
}

func newElectCommand(flags *adminFlags) *cobra.Command {
	var (
		partitions   []int32
		all, unclean bool
	)
	cmd := &cobra.Command{
		Use:   "elect [TOPIC]",
		Short: "Hand partitions to their preferred leaders",
		Long: `Hand each partition to its preferred leader, the first of its replicas, if that
is in sync. This loses nothing.

With --unclean, give each partition that has no leader to a replica that runs,
even if it is behind. The records that it lacks are lost for good, acknowledged
or not. Bringing a replica back that has them all is the safe way.`,
		Example: `  klamm partition elect --all
  klamm partition elect orders
  klamm partition elect orders -p 2 --unclean`,
		Args: optionalTopicArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			if all == (len(args) > 0) {
				return usagef("name a topic, or use --all")
			}
			if err := exclusive(cmd, "all", "partition"); err != nil {
				return err
			}
			return flags.change(cmd.Context(), func(ctx context.Context, c *cluster) error {
				before, err := c.selected(ctx, args, partitions)
				if err != nil {
					return err
				}
				elections, faults := elect(ctx, c, before, unclean, cmd.ErrOrStderr())
				if flags.json {
					err = writeJSON(cmd.OutOrStdout(), orEmpty(elections))
				} else if len(elections) > 0 || faults == nil {
					err = writeElections(cmd.OutOrStdout(), elections, unclean)
				}
				return cmp.Or(faults, err)
			})
		},
	}
	numbersFlag(cmd, &partitions, "partition", "p", "only these partitions of the topic, as `0,1,...`")
	cmd.Flags().BoolVar(&all, "all", false, "every partition of every topic")
	cmd.Flags().BoolVar(&unclean, "unclean", false, "elect a replica that may be behind where there is no leader, which can lose records")
	return cmd
}

// elect returns the elections that were needed, with an error if any failed.
func elect(ctx context.Context, c *cluster, before placements, unclean bool, notices io.Writer) ([]election, error) {
	req := kmsg.NewPtrElectLeadersRequest()
	req.TimeoutMillis, req.ElectionType = timeoutMillis(ctx), preferredElection
	if unclean {
		req.ElectionType = uncleanElection
		notef(notices, "Warning: an unclean election can lose records, acknowledged ones too: those that the new leader lacks.")
	}
	for _, tp := range admin.SortedPartitions(before) {
		if len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].Topic != tp.Topic {
			req.Topics = append(req.Topics, kmsg.ElectLeadersRequestTopic{Topic: tp.Topic})
		}
		last := &req.Topics[len(req.Topics)-1]
		last.Partitions = append(last.Partitions, tp.Partition)
	}
	if len(req.Topics) == 0 {
		return nil, nil
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil {
		err = admin.Refused(resp.ErrorCode, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot elect leaders: %w", c.explainControl(err))
	}
	verdicts := map[admin.TopicPartition]error{}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if err := admin.Refused(p.ErrorCode, p.ErrorMessage); !errors.Is(err, kerr.ElectionNotNeeded) {
				verdicts[admin.TopicPartition{Topic: topic.Topic, Partition: p.Partition}] = err
			}
		}
	}
	var elections []election
	var faults []error
	for _, tp := range admin.SortedPartitions(verdicts) {
		e := election{Topic: tp.Topic, Partition: tp.Partition, From: leaderOf(before, tp), Leader: leaderOf(before, tp)}
		if err := c.explainElection(verdicts[tp], before[tp].Replicas); err != nil {
			e.Error, faults = err.Error(), append(faults, fmt.Errorf("%s: %w", tp, err))
		}
		elections = append(elections, e)
	}
	findWinners(ctx, c, elections, before)
	return elections, joinFaults(faults)
}

func (c *cluster) explainElection(err error, replicas []int32) error {
	switch {
	case errors.Is(err, kerr.PreferredLeaderNotAvailable) && len(replicas) > 0:
		return admin.RefusalError{Code: kerr.PreferredLeaderNotAvailable, Message: fmt.Sprintf("its preferred leader, broker %d, is down or not in sync", replicas[0])}
	case errors.Is(err, kerr.EligibleLeadersNotAvailable):
		return admin.RefusalError{Code: kerr.EligibleLeadersNotAvailable, Message: fmt.Sprintf("none of its replicas, on %s, can lead; start one", brokersCell(replicas))}
	}
	return c.explainControl(err)
}

// findWinners looks the new leaders up, since the controller does not name them.
func findWinners(ctx context.Context, c *cluster, elections []election, before placements) {
	won := slices.DeleteFunc(slices.Clone(elections), func(e election) bool { return e.Error != "" })
	if len(won) == 0 {
		return
	}
	var after placements
	settle(ctx, func() bool {
		after, _ = describePlacements(ctx, c.client, topicsOf(admin.SortedPartitions(before)))
		return !slices.ContainsFunc(won, func(e election) bool { return after[e.key()].LeaderEpoch <= before[e.key()].LeaderEpoch })
	})
	for i, e := range elections {
		elections[i].Leader = leaderOf(after, e.key())
	}
}

func leaderOf(all placements, tp admin.TopicPartition) *int32 {
	if p, ok := all[tp]; ok && p.Leader >= 0 {
		return &p.Leader
	}
	return nil
}

func writeElections(w io.Writer, elections []election, unclean bool) error {
	if len(elections) == 0 {
		sentence := "Nothing to do: each partition has its preferred leader."
		if unclean {
			sentence = "Nothing to do: each partition has a leader."
		}
		_, err := fmt.Fprintln(w, sentence)
		return err
	}
	t := newTable("TOPIC", "PARTITION", "OLD-LEADER", "NEW-LEADER")
	for _, e := range elections {
		if e.Error == "" {
			t.row(e.Topic, optionalCell(&e.Partition), optionalCell(e.From), optionalCell(e.Leader))
		}
	}
	if len(t.rows) == 1 {
		return nil
	}
	return t.write(w)
}
