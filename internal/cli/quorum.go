package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

type voterChange struct {
	ID      int32   `json:"id"`
	Changed bool    `json:"changed"`
	Voters  []int32 `json:"voters"`
}

func newQuorumCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "quorum",
		SuggestFor: []string{"controller", "voter"},
		Short:      "Add and remove the controllers that vote",
		Long:       `Add and remove the controllers that vote. 'klamm cluster status' shows the quorum.`,
		Example: `  klamm quorum add 4
  klamm quorum remove 1`,
	}
	cmd.AddCommand(
		newVoterCommand(addVoter, "Node %d is a voter now. The voters are %s.", "Node %d is a voter already. The voters are %s.", &cobra.Command{
			Use:   "add NODE",
			Short: "Give a controller a vote",
			Long: `Give a controller a vote. Start it first, with controller.quorum.bootstrap.servers
naming the running quorum: it then shows as an observer in 'klamm cluster status'.`,
			Example: `  klamm quorum add 4`,
		}),
		newVoterCommand(removeVoter, "Node %d is no longer a voter. The voters are %s.", "Node %d is an observer already. The voters are %s.", &cobra.Command{
			Use:     "remove NODE",
			Short:   "Take a controller's vote away",
			Long:    `Take a controller's vote away. It may be running or down. To replace a voter that runs, add the new one first.`,
			Example: `  klamm quorum remove 1`,
		}),
		newQuorumRecoverCommand(),
	)
	return cmd
}

// voterEdit changes one node's vote, and returns the voters that there are then.
type voterEdit func(ctx context.Context, c *cluster, q *admin.Quorum, id int32) ([]int32, error)

func newVoterCommand(edit voterEdit, changed, unchanged string, cmd *cobra.Command) *cobra.Command {
	flags := &adminFlags{}
	flags.register(cmd)
	cmd.Args = nodeIDArg
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, _ := parseNodeID(args[0]) // Checked already.
		return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
			q, err := c.quorum(ctx)
			if err != nil {
				return err
			}
			voters, err := edit(ctx, c, q, id)
			if err != nil {
				return err
			}
			result, sentence := voterChange{id, len(voters) != len(q.Voters), voters}, unchanged
			if result.Changed {
				sentence = changed
			}
			return flags.report(cmd, result, sentence, id, brokersCell(voters))
		})
	}
	return cmd
}

func addVoter(ctx context.Context, c *cluster, q *admin.Quorum, id int32) ([]int32, error) {
	voters := memberIDs(q.Voters)
	if slices.Contains(voters, id) {
		return voters, nil
	}
	observers := membersWithID(q.Observers, id)
	if len(observers) == 0 {
		return nil, fmt.Errorf("node %d does not follow the quorum; start it with the controller role and controller.quorum.bootstrap.servers", id)
	}
	// A node that was wiped may be listed with its old directory too.
	i := slices.IndexFunc(observers, func(m admin.QuorumMember) bool { return !m.Silent() })
	if i < 0 {
		return nil, fmt.Errorf("node %d is silent, and a voter that is down would weaken the quorum; start it first", id)
	}
	req := kmsg.NewPtrAddRaftVoterRequest()
	req.TimeoutMillis, req.VoterID, req.VoterDirectoryID = timeoutMillis(ctx), id, observers[i].Directory
	for _, l := range observers[i].Listeners {
		req.Listeners = append(req.Listeners, kmsg.AddRaftVoterRequestListener{Name: l.Name, Host: l.Host, Port: l.Port})
	}
	resp, err := req.RequestWith(ctx, c.contact)
	if err == nil {
		err = admin.Refused(resp.ErrorCode, resp.ErrorMessage)
	}
	if errors.Is(err, kerr.RequestTimedOut) {
		return nil, fmt.Errorf("cannot make node %d a voter: %w; it must have controller in process.roles, and have caught up", id, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot make node %d a voter: %w", id, c.explainControl(err))
	}
	return slices.Sorted(slices.Values(append(voters, id))), nil
}

func removeVoter(ctx context.Context, c *cluster, q *admin.Quorum, id int32) ([]int32, error) {
	voters := memberIDs(q.Voters)
	i := slices.Index(voters, id)
	switch {
	case i < 0 && slices.Contains(memberIDs(q.Observers), id):
		return voters, nil
	case i < 0:
		return nil, fmt.Errorf("node %d is not in the quorum, whose voters are %s", id, brokersCell(voters))
	case len(voters) == 1:
		return nil, fmt.Errorf("node %d is the only voter; add another first", id)
	}
	rest := slices.Delete(slices.Clone(q.Voters), i, i+1)
	if silent := slices.DeleteFunc(slices.Clone(rest), func(m admin.QuorumMember) bool { return !m.Silent() }); 2*len(silent) >= len(rest) {
		return nil, fmt.Errorf("without node %d the quorum would have no majority: of the voters %s, it does not hear from %s; start or remove those first",
			id, brokersCell(memberIDs(rest)), brokersCell(memberIDs(silent)))
	}
	req := kmsg.NewPtrRemoveRaftVoterRequest()
	req.VoterID, req.VoterDirectoryID = id, q.Voters[i].Directory
	resp, err := req.RequestWith(ctx, c.contact)
	if err == nil {
		err = admin.Refused(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot remove voter %d: %w", id, c.explainControl(err))
	}
	return memberIDs(rest), nil
}
